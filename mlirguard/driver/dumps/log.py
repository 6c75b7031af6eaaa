"""Finds the dumps in a log, and the IR as it stands after each.

A pass on functions dumps only its function. That takes the place of its older self among the ops
around it. All else is blanked, so that each op keeps its line in the log.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlirguard.ir.reading.text import DUMP_BANNER, masked
from mlirguard.support.records import dataclass

_PASS_NAME = re.compile(r"\(([\w.-]+)\)|: ([\w.-]+)|(\w+)")
_FUNCTION = re.compile(
    r'( *)(?:\w+\.func\b[^@(]*@(?:([\w.$-]+)|"([^"]*)")|"\w+\.func"\(\).*\bsym_name = "([^"]*)")'
)
_OP = re.compile(r'"?(?:module\b|\w+\.\w)')


@dataclass(frozen=True)
class Dump:
    # Of its banner, from 1.
    line: int
    pass_name: str
    is_after: bool
    has_failed: bool
    # The one function that it shows, if it does not show a module.
    function: str | None
    # Positions of its lines in the log.
    rows: range


class State(NamedTuple):
    """The lines of the log that make up the IR at one moment."""

    log: list[str]
    rows: tuple[int, ...]

    def text(self) -> str:
        lines = [""] * (max(self.rows, default=0) + 1)
        for row in self.rows:
            lines[row] = self.log[row]
        return "\n".join(lines)

    def is_same(self, other: State) -> bool:
        return [self.log[row].strip() for row in self.rows] == [other.log[row].strip() for row in other.rows]


class Change(NamedTuple):
    dump: Dump
    before: State
    after: State
    # Those that may have made it. The banners may name none.
    passes: tuple[str, ...]


def dumps_of(log: list[str]) -> list[Dump]:
    banners = [(row, found) for row, line in enumerate(log) if (found := DUMP_BANNER.search(line))]
    ends = [*(row for row, _ in banners[1:]), len(log)]
    dumps = []
    for (row, banner), end in zip(banners, ends, strict=False):
        names = _PASS_NAME.findall(banner["title"].split("{")[0].split("('")[0]) or [("", "", "?")]
        name = next((flag or new for flag, new, _ in names if flag or new), names[0][2])
        first = next((each for each in range(row + 1, end) if _OP.match(log[each])), None)
        if first is not None:
            start = _first_alias(log, first, row + 1)
            rows = range(start, _with_trailers(log, _end_of_op(log, first, end), end))
            is_after, has_failed = banner["when"] == "After", " Failed" in banner["title"]
            dumps.append(Dump(row + 1, name, is_after, has_failed, _function_at(log[first]), rows))
    return dumps


def changes_of(log: list[str], dumps: list[Dump]) -> Iterator[Change]:
    """One for each dump that differs from what was known of the same code."""
    module: Dump | None = None
    newer: dict[str, Dump] = {}
    for dump in dumps:
        last = newer.get(dump.function or "") or max(
            filter(None, [module, *(() if dump.function else newer.values())]),
            key=lambda each: each.line,
            default=None,
        )
        is_known = last is not None and (
            dump.function in (None, *newer) or _find(log, last.rows, dump.function) is not None
        )
        before = _state(log, module, newer, dump.function)
        if dump.function:
            newer[dump.function] = dump
        else:
            module, newer = dump, {}
        after = _state(log, module, newer, dump.function)
        if last and is_known and not _is_unchanged(log, last, dump, before, after):
            naming = [dump] if dump.is_after else [] if last.is_after else [last]
            yield Change(dump, before, after, tuple(each.pass_name for each in naming))


def _is_unchanged(log: list[str], last: Dump, dump: Dump, before: State, after: State) -> bool:
    if dump.function is None:
        return before.is_same(after)
    old = _find(log, last.rows, dump.function) or range(0)
    return State(log, tuple(old)).is_same(State(log, tuple(dump.rows)))


def _state(log: list[str], module: Dump | None, newer: dict[str, Dump], focus: str | None) -> State:
    """The innermost module that holds `focus`, or else the functions that are `newer`."""
    if module is None:
        return State(log, tuple(sorted(row for dump in newer.values() for row in dump.rows)))
    places = {name: _find(log, module.rows, name) for name in filter(None, [focus, *newer])}
    anchor = next(filter(None, places.values()), None)
    if anchor is None:
        return State(log, tuple(module.rows)) if focus is None else _state(log, None, newer, focus)
    around = _siblings(log, anchor, module.rows)
    # Aliases and resources stand outside the module.
    top = next(row for row in module.rows if _OP.match(log[row]))
    rows = set(module.rows) - set(range(top, _end_of_op(log, top, module.rows.stop))) | set(around)
    for name, dump in newer.items():
        place = _find(log, around, name)
        if place or not places[name]:
            rows = rows - set(place or ()) | set(dump.rows)
    return State(log, tuple(sorted(rows)))


def _function_at(line: str) -> str | None:
    found = _FUNCTION.match(line)
    return (found[2] or found[3] or found[4]) if found else None


def _find(log: list[str], rows: range, function: str | None) -> range | None:
    for row in rows:
        if function and function in log[row] and _function_at(log[row]) == function:
            return range(row, _end_of_op(log, row, rows.stop))
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _end_of_op(log: list[str], first: int, limit: int) -> int:
    """MLIR closes a region at the indent of its op."""
    if not masked(log[first]).rstrip().endswith("{"):
        return first + 1
    closing = " " * _indent(log[first]) + "}"
    ends = (row + 1 for row in range(first + 1, limit) if log[row].startswith(closing))
    return next((end for end in ends if not log[end - 1].rstrip().endswith("{")), limit)


def _siblings(log: list[str], op: range, within: range) -> range:
    def is_outside(row: int) -> bool:
        return bool(log[row].strip()) and _indent(log[row]) < _indent(log[op.start])

    start = next((row + 1 for row in range(op.start, within.start - 1, -1) if is_outside(row)), within.start)
    return range(start, next((row for row in range(op.stop, within.stop) if is_outside(row)), within.stop))


def _first_alias(log: list[str], op: int, limit: int) -> int:
    return next((row + 1 for row in range(op - 1, limit - 1, -1) if log[row][:1] not in ("#", "!")), limit)


def _with_trailers(log: list[str], end: int, limit: int) -> int:
    """Past the locations and resources that follow an op. What comes then is the log's other text."""
    end = next((row for row in range(end, limit) if not log[row].startswith("#loc")), limit)
    following = next((row for row in range(end, limit) if log[row].strip()), limit)
    if following < limit and log[following].startswith("{-#"):
        return next((row + 1 for row in range(following, limit) if log[row].startswith("#-}")), limit)
    return end
