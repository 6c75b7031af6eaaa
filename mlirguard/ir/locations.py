"""Leads from an op back to the user's file, line and SSA name, which the parser drops."""

from __future__ import annotations

import functools
import linecache
import re
from collections.abc import Iterator

from mlirguard.ir.bindings import Op, Value, context, ir
from mlirguard.results import Location
from mlirguard.support.records import dataclass

_LONGEST_LINE_SHOWN = 400
_NAME = r"%[\w$.-]+"
_RESULTS = re.compile(rf"((?:{_NAME}(?::\d+)?\s*,\s*)*{_NAME}(?::\d+)?)\s*=\s*$")
_CURRENT_OP = re.compile(r'see current operation:\s*[^"\n]*"([\w$.]+)"')


@dataclass
class _Source:
    name: str
    text: str

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


# By the file name that MLIR's locations hold.
_sources: dict[str, _Source] = {}


def register_source(key: str, name: str, text: str) -> None:
    """Locations in the file `key` are to be shown as lines of `text`, in the file `name`."""
    _sources[key] = _Source(name, text)


def with_user_names(message: str) -> str:
    """Put the user's file names into a message from MLIR."""
    for key, source in _sources.items():
        message = re.sub(re.escape(key) + r"(?!\d)", source.name.replace("\\", r"\\"), message)
    return message


def with_op_named(message: str, notes: str) -> str:
    """Some of MLIR's messages, such as "op was not bufferized", leave the op to the notes that follow."""
    current = _CURRENT_OP.search(notes)
    if current is None or current[1] in message:
        return message
    if message.startswith("op "):
        return current[1] + message.removeprefix("op")
    return f"{message}: {current[1]}" if message.startswith("ops ") else message


def locate(entity: Op | Value) -> Location | None:
    """Where an op or a value was written; failing that, the op around it."""
    while entity is not None:
        found = from_mlir(entity.location)
        if found is not None or isinstance(entity, ir.Value):
            return found
        entity = entity.operation.parent
    return None


def from_mlir(location: ir.Location) -> Location | None:
    place = next(_file_locations(location), None)
    if place is None:
        return None
    line = _line(place)
    source = _sources.get(place.filename)
    text = line if len(line) <= _LONGEST_LINE_SHOWN else line[:_LONGEST_LINE_SHOWN] + " ..."
    return Location(source.name if source else place.filename, place.start_line, place.start_col, text)


def locate_line(key: str, line: int, column: int) -> Location | None:
    """The place that another process named in a diagnostic."""
    return from_mlir(ir.Location.file(key, line, column, context()))


def name_of(entity: Op | Value) -> str | None:
    """The user's name for a value, or for the first result of the op written at an op's location."""
    place = next((p for p in _file_locations(entity.location) if p.filename in _sources), None)
    if place is None:
        return None
    # Columns count bytes.
    line = _line(place).encode()
    before, after = line[: place.start_col - 1], line[place.start_col - 1 :]
    if isinstance(entity, ir.BlockArgument):
        found = re.match(_NAME, after[:200].decode(errors="ignore"))
        return found[0] if found else None
    results = _RESULTS.search(before[-400:].decode(errors="ignore"))
    if results is None:
        return None
    names: list[str] = []
    for group in results[1].split(","):
        name, _, count = group.strip().partition(":")
        names += [f"{name}#{i}" for i in range(int(count))] if count else [name]
    position = entity.result_number if isinstance(entity, ir.OpResult) else 0
    return names[position if position < len(names) else 0]


def scope_of(op: Op) -> str | None:
    """What a front end named the op's location after, such as the path of a PyTorch module."""
    return next(_names(op.location), None)


def describe(op: Op) -> str:
    """`linalg.matmul at m.mlir:7:11`, for a reason or a note."""
    place = locate(op)
    return f"{op.operation.name} at {place}" if place else op.operation.name


def _line(place: ir.FileLineColLoc) -> str:
    source = _sources.get(place.filename)
    if source is None:
        # A front end's location, such as a line of the PyTorch model.
        is_python = place.filename.endswith(".py")
        return linecache.getline(place.filename, place.start_line).rstrip("\n") if is_python else ""
    return source.lines[place.start_line - 1] if 0 < place.start_line <= len(source.lines) else ""


def _file_locations(location: ir.Location) -> Iterator[ir.FileLineColLoc]:
    return (part for part in _parts(location) if isinstance(part, ir.FileLineColLoc))


def _names(location: ir.Location) -> Iterator[str]:
    return (part.name_str for part in _parts(location) if isinstance(part, ir.NameLoc))


def _parts(location: ir.Location) -> Iterator[ir.Location]:
    if type(location) is ir.Location:
        # Diagnostics hand out the base class.
        location = ir.Location.from_attr(location.attr, location.context)
    yield location
    if isinstance(location, ir.NameLoc):
        yield from _parts(location.child_loc)
    elif isinstance(location, ir.CallSiteLoc):
        yield from _parts(location.callee)
        yield from _parts(location.caller)
    elif isinstance(location, ir.FusedLoc):
        for part in location.locations:
            yield from _parts(part)
