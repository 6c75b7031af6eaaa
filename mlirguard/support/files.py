"""Reads text as people save it, and writes files whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mlirguard.support.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TEXT_FILE_LIMIT = 64 << 20


def read_bytes(path: str | Path, limit: int, option: str = "") -> bytes:
    """The contents of a file, or of standard input for `-`. `option` is the one that raises `limit`."""
    chunks: list[bytes] = []
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            size = 0 if path == "-" else os.fstat(file.fileno()).st_size
            read = 0
            while max(size, read) <= limit and (chunk := file.read(1 << 22)):
                chunks.append(chunk)
                read += len(chunk)
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a file") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if max(size, read) > limit:
        hint = f"; raise it with {option}" if option else ""
        raise InputError(f"{path}: is larger than the limit of {limit} bytes{hint}")
    return b"".join(chunks)


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path, _TEXT_FILE_LIMIT), str(path))


def decode(data: bytes, name: str) -> str:
    """Text with plain line ends, from UTF-8, UTF-16, UTF-32 or a Windows code page."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    # A dump that was copied from a terminal has its colours.
    text = re.sub(r"\x1b\[[\d;]*[mK]", "", text).removesuffix("\x1a")
    sample = text[:4096]
    if "\0" in text or sum(c < " " and c not in "\t\n\r\f" for c in sample) * 50 > len(sample):
        raise InputError(f"{name}: is a binary file, or holds NUL characters")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:16]
    if len(head) >= 4 and all(head[0::2]) and not any(head[1::2]):
        return "utf-16-le"
    if len(head) >= 4 and all(head[1::2]) and not any(head[0::2]):
        return "utf-16-be"
    return "utf-8-sig"


def require_writable(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of `inputs`."""
    if path == "-":
        raise InputError("this output needs a file's name, not '-'")
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: is a folder, not a file")
    if target.is_file() and any(p and os.path.exists(p) and target.samefile(p) for p in inputs):
        raise InputError(f"{path}: is also an input, and will not be overwritten")
    if _is_stream(target):
        return
    try:
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def write_whole(path: str | Path, content: str | bytes) -> None:
    """Replace the file in one step, so that no reader ever sees half of it."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(data)
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which renaming would destroy."""
    return path.exists() and not path.is_file() and not path.is_dir()
