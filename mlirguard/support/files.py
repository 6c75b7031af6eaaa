"""Reads text, and writes files whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import io
import json
import os
import stat
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mlirguard.support.errors import InputError

# An error handler for decoding, which writes a byte that is no character as MLIR does: `caf\E9`.
ESCAPE_STRAY_BYTES = "mlirguard.escape"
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
    """Text with plain line ends, from UTF-8, UTF-16 or UTF-32."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), ESCAPE_STRAY_BYTES).read()
    if "\0" in text:
        raise InputError(f"{name}: is a binary file, or holds NUL characters")
    return text


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"\\{byte:02X}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error(ESCAPE_STRAY_BYTES, _escaped)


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
            with contextlib.suppress(BrokenPipeError):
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
