"""The buffers of every path at once: each fact holds under a condition, and changes can be undone."""

from __future__ import annotations

from collections.abc import Hashable, Sized
from enum import Enum
from typing import NamedTuple

from mlirguard.lifetimes.domain.bdd import TRUE, Condition
from mlirguard.lifetimes.domain.scalars import Scalars
from mlirguard.lifetimes.domain.values import Buffer, Cases, Storage, merge_cases
from mlirguard.model.program import Node


class Contents(Enum):
    """What a cell holds when it holds no known value."""

    INITIAL = "what the buffer began with"
    UNKNOWN = "something written since"


# A cell's key is its indices. This one stands for every cell that has no entry of its own.
REST = None
UNKNOWN_CONTENTS: Cases = {Contents.UNKNOWN: TRUE}
_INITIAL_CONTENTS: Cases = {Contents.INITIAL: TRUE}


class Checkpoint(NamedTuple):
    time: int
    outer_floor: int
    # Lengths.
    variables: int
    owned: int
    pool: int
    stack: int
    frees: int
    writes: int


class Memory:
    def __init__(self, scalars: Scalars) -> None:
        self._scalars = scalars
        self._logic = scalars.logic
        # All oldest first. Every path allocates its buffers in this order, so one list serves them all.
        self.owned: list[Buffer] = []
        self.pool: list[Buffer] = []
        self.stack: list[Buffer] = []
        self.cells: dict[Buffer, dict[Hashable, Cases]] = {}
        # The pool is not trimmed below this length, which an undo will go back to.
        self._floor = 0
        # What to put back on an undo.
        self._frees: list[tuple[Buffer, Condition]] = []
        self._writes: list[tuple[Buffer, Hashable, Cases | None]] = []

    def allocate(self, storage: Storage, value: int, site: Node | None, when: Condition) -> Buffer:
        buffer = Buffer(storage, value, site, self._scalars.tick(), when, when)
        if storage is Storage.STACK:
            self.stack.append(buffer)
        elif storage in (Storage.POOL, Storage.HEAP):
            self.owned.append(buffer)
            if storage is Storage.POOL:
                self.pool.append(buffer)
        return buffer

    def release(self, buffer: Buffer, when: Condition, node: Node) -> None:
        self._frees.append((buffer, buffer.live))
        buffer.live = self._logic.unless(buffer.live, when)
        buffer.frees += ((self._scalars.tick(), when, node),)
        pool = self.pool
        while len(pool) > self._floor and not pool[-1].live:
            pool.pop()

    def read(self, buffer: Buffer, key: Hashable) -> Cases:
        cells = self.cells.get(buffer, {})
        return cells[key] if key in cells else cells.get(REST, _INITIAL_CONTENTS)

    def write(self, buffer: Buffer, key: Hashable, contents: Cases, when: Condition) -> None:
        """Write one cell, or with the key REST all of them."""
        cells = self.cells.setdefault(buffer, {})
        everywhere = not self._logic.unless(buffer.allocated, when)
        for one in [*(one for one in cells if one is not REST), REST] if key is REST else [key]:
            old = self.read(buffer, one)
            self._writes.append((buffer, one, cells.get(one)))
            cells[one] = (
                contents if everywhere else merge_cases(self._logic, [(when, contents), (when ^ 1, old)])
            )

    def held_buffers(self, container: Buffer) -> list[Buffer]:
        return [buffer for buffer, _ in self.held_cases(container)]

    def held_cases(self, container: Buffer) -> list[tuple[Buffer, Condition]]:
        """The buffers that a container's cells refer to, each with the condition under which one does."""
        cells = self.cells.get(container, {}).values()
        return [(key, when) for cases in cells for key, when in cases.items() if isinstance(key, Buffer)]

    def checkpoint(self) -> Checkpoint:
        lists: list[Sized] = [self.owned, self.pool, self.stack, self._frees, self._writes]
        mark = Checkpoint(self._scalars.tick(), self._floor, len(self._logic.meanings), *map(len, lists))
        self._floor = mark.pool
        return mark

    def freed_since(self, mark: Checkpoint) -> dict[Buffer, Condition]:
        """Older buffers that were freed since `mark`, with the condition under which they were live then."""
        return {
            buffer: live for buffer, live in reversed(self._frees[mark.frees :]) if buffer.born < mark.time
        }

    def written_since(self, mark: Checkpoint) -> dict[tuple[Buffer, Hashable], Cases]:
        """Cells of older buffers that were written since `mark`, with what they held then."""
        old = {(buffer, key): cases for buffer, key, cases in reversed(self._writes[mark.writes :])}
        found = {}
        for (buffer, key), cases in old.items():
            if buffer.born < mark.time:
                rest = old[buffer, REST] if (buffer, REST) in old else self.read(buffer, REST)
                found[buffer, key] = cases if cases is not None else rest or _INITIAL_CONTENTS
        return found

    def forget_writes(self) -> None:
        """Leave all writes so far out of later snapshots."""
        self._writes.clear()

    def undo(self, mark: Checkpoint) -> None:
        while len(self._frees) > mark.frees:
            buffer, live = self._frees.pop()
            buffer.live = live
            buffer.frees = buffer.frees[:-1]
        while len(self._writes) > mark.writes:
            buffer, key, cases = self._writes.pop()
            if cases is None:
                del self.cells[buffer][key]
            else:
                self.cells[buffer][key] = cases
        del self.owned[mark.owned :], self.pool[mark.pool :], self.stack[mark.stack :]
        self._floor = mark.outer_floor
