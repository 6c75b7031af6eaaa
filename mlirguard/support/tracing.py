"""Notes what a check reads, in its worker and in every process below, and tells the top process."""

from __future__ import annotations

import contextlib
import enum
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from stat import S_ISREG
from typing import Any, NamedTuple

from mlirguard.support import worker


class Way(enum.Enum):
    # Opened, or asked about: its contents count, or else whether it is a folder or is absent.
    FILE = "file"
    # Native code, which brings the libraries that it is linked to.
    LIBRARY = "library"
    LISTING = "listing"
    # A folder that an import searched.
    MODULES = "modules"
    VARIABLE = "variable"
    # Created by the check, so no input to it.
    WRITTEN = "written"
    # Something that cannot be followed; the name says what.
    UNKNOWN = "unknown"


class Read(NamedTuple):
    way: Way
    name: str
    # The path's `stamp_of` at the time.
    stamp: tuple[int, ...] = ()


_ESCAPES = (
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.chdir",
    "socket.connect",
    "sqlite3.connect",
)
_SYSTEM_LIBRARY = re.compile(r"lib[cm]\.so\.\d+")
# The dynamic loader starts each line with the process's number, ten columns wide.
_LOADER_LINE = re.compile(r"(?=[ \d]{10}:\t) *\d+:\t(.*)\n")
_LOADER_FILE = re.compile(r"(?:trying file=|calling init: )(.+)")
_INTERPRETER = re.compile(r"/lib(python|perl|lua|ruby|tcl|node|jvm)[^/]*$")

# They say where scratch files go, and which tool runs, whose contents count by themselves.
_HARMLESS_VARIABLES = ("PATH", "TMPDIR", "TEMP", "TMP")
_plain_stat = os.stat

_is_on = False
_noted: set[tuple[Way, str]] = set()


def start() -> None:
    """From now until this process ends."""
    global _is_on
    _is_on = True
    # Else an import would go by what the parent saw in a folder.
    importlib.invalidate_caches()
    sys.addaudithook(_hear)

    def stat(path: Any, **more: Any) -> os.stat_result:
        _note_path(Way.FILE, path)
        return _plain_stat(path, **more)

    # Python announces neither of these.
    os.stat = stat
    os.environ.__class__ = _Environment


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, key: str) -> Any:
        if isinstance(key, str) and key not in _HARMLESS_VARIABLES:
            _note(Way.VARIABLE, key)
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        _note(Way.UNKNOWN, "it reads the whole environment")
        return super().__iter__()


def stamp_of(path: str) -> tuple[int, ...]:
    """What any change to a file changes; empty if there is none."""
    try:
        status = _plain_stat(path)
    except OSError:
        return ()
    is_file = S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else (0,)


def tool_environment() -> dict[bytes, bytes] | None:
    """In it, the dynamic loader reports on standard error what it maps."""
    return {**os.environb, b"LD_DEBUG": b"libs"} if _is_on else None


def after_tool(stderr: str) -> str:
    """Note what the loader reported, and give what the tool itself wrote."""
    if not _is_on:
        return stderr
    lines = [line.strip() for line in _LOADER_LINE.findall(stderr)]
    if sum(line.startswith("initialize program:") for line in lines) != 1:
        _note(Way.UNKNOWN, "the tool is linked statically, or starts another program")
    for found in filter(None, map(_LOADER_FILE.match, lines)):
        _note_path(Way.FILE, found[1])
        if found[0].startswith("calling") and _INTERPRETER.search(found[1]):
            _note(Way.UNKNOWN, "the tool holds an interpreter")
    return _LOADER_LINE.sub("", stderr)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        is_new = arguments[2] & (os.O_TRUNC | os.O_EXCL)
        _note_path(Way.WRITTEN if is_new else Way.FILE, arguments[0])
    elif event in ("os.listdir", "os.scandir"):
        is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
        _note_path(Way.MODULES if is_import else Way.LISTING, arguments[0] or os.curdir)
    elif event == "import" and arguments[1]:
        _note_path(Way.LIBRARY, arguments[1])
    elif event == "ctypes.dlopen" and arguments[0]:
        name = os.fsdecode(arguments[0])
        if "/" in name:
            _note_path(Way.LIBRARY, name)
        elif not _SYSTEM_LIBRARY.fullmatch(name):
            _note(Way.UNKNOWN, f"{name} is found by a search")
    elif event == "subprocess.Popen":
        if b"LD_DEBUG" not in (arguments[3] or ()):
            _note(Way.UNKNOWN, f"it runs {arguments[0]}")
    elif event in _ESCAPES:
        _note(Way.UNKNOWN, f"it calls {event}")


def _note_path(way: Way, path: Any) -> None:
    if isinstance(path, str | bytes | os.PathLike) and "\0" not in (name := os.fsdecode(path)):
        if name.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                name = importlib.util.source_from_cache(name)
        if "__pycache__" not in name:
            _note(way, name, stamp_of(name))


def _note(way: Way, name: str, stamp: tuple[int, ...] = ()) -> None:
    if (way, name) not in _noted:
        _noted.add((way, name))
        worker.tell_top(Read(way, name, stamp))
