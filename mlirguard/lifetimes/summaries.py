"""Describes what a stretch of the run changed, in finitely many ways, so that loops reach a fixed point.

A snapshot mentions nothing that arose during the stretch. New buffers go by their order of allocation,
new integers by their range, and the conditions on new unknowns are dropped.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.memory import REST, Contents
from mlirguard.lifetimes.domain.scalars import limits
from mlirguard.lifetimes.domain.values import (
    Buffer,
    Cases,
    Freedom,
    Storage,
    Symbol,
    Value,
    as_constant,
    constant,
    gather,
)
from mlirguard.lifetimes.machine import Edge, Machine
from mlirguard.model.program import Node
from mlirguard.results import Rule
from mlirguard.support.records import dataclass


@dataclass(frozen=True, slots=True)
class Range:
    """Some integer from `low` to `high`."""

    low: int
    high: int


@dataclass(frozen=True, slots=True)
class Whole:
    """A value with several cases, none of them new."""

    cases: tuple[tuple[Any, Condition], ...]


@dataclass(frozen=True, slots=True)
class Nth:
    """One of the snapshot's new buffers, or its address plus an offset."""

    position: int
    offset: int | None = None


class NewBuffer(NamedTuple):
    storage: Storage
    value: int
    site: Node | None
    live: bool
    leaked: bool = False
    sizes: tuple[tuple[int, int], ...] = ()
    # If it is dead: the position of the first new buffer that may have been given its address.
    reused_from: int | None = None


class State(NamedTuple):
    target: Hashable
    # Each a condition, a term, a Buffer, a Range, an Nth or a Whole; None if it does not matter.
    values: tuple[Hashable, ...]
    buffers: tuple[NewBuffer, ...] = ()
    freed: frozenset[Buffer] = frozenset()
    cells: frozenset[tuple[Buffer, Hashable, Hashable]] = frozenset()


def freeze(value: Value | Range) -> Hashable:
    if not isinstance(value, dict):
        return value
    return next(iter(value)) if len(value) == 1 else Whole(tuple(value.items()))


class Recorder:
    """Starts a stretch of the run, takes snapshots of it, and undoes it."""

    def __init__(self, machine: Machine, node: Node) -> None:
        self._machine = machine
        self._logic = machine.logic
        self._node = node
        self._mark = mark = machine.memory.checkpoint()
        self._stops = len(machine.stops.conditions)
        self._for_some = machine.logic.eliminator(lambda symbol: symbol.born > mark.time, mark.variables)

    def undo(self) -> None:
        self._machine.memory.undo(self._mark)
        self._machine.setting.exposure.lose_since(self._mark.time)
        self._machine.stops.truncate(self._stops)

    def approximated(self) -> bool:
        """Whether a snapshot of this stretch may be a state that only an approximation leads to."""
        return any(one.freedom is Freedom.OUTCOME for one in self._logic.meanings[self._mark.variables :])

    def take(
        self, edge: Edge, slots: Sequence[int], unchanged: Callable[[int, Value], bool]
    ) -> list[tuple[State, Condition]]:
        """Every state in which `edge` is taken. A value is split into its cases unless `unchanged`."""
        machine, logic = self._machine, self._logic
        freed = machine.memory.freed_since(self._mark)
        written = machine.memory.written_since(self._mark)
        splits = [self._split(value, unchanged(i, value)) for i, value in enumerate(edge.values)]
        for buffer, was_live in freed.items():
            gone = logic.unless(was_live, buffer.live)
            splits.append([(True, gone), (False, gone ^ 1)])
        splits += [self._split_cell(*cell, old, (cell[0], REST) in written) for cell, old in written.items()]
        states = self._product(logic.both(edge.when, machine.stops.running(self._stops)), splits)
        alive = [buffer for buffer in machine.memory.owned[self._mark.owned :] if buffer.live]
        found = []
        for entries, when in states:
            values, rest = entries[: len(edge.values)], entries[len(edge.values) :]
            gone_here = frozenset(buffer for buffer, gone in zip(freed, rest, strict=False) if gone)
            cells = [
                (*cell, new) for cell, new in zip(written, rest[len(freed) :], strict=True) if new is not None
            ]
            for new, names, narrower in self._name_buffers(
                [*values, *(cell[2] for cell in cells)], alive, when
            ):
                snapshot = State(
                    edge.target,
                    tuple(self._rename(*pair, names, narrower) for pair in zip(values, slots, strict=True)),
                    new,
                    gone_here,
                    frozenset(
                        (buffer, key, self._rename(entry, None, names, narrower))
                        for buffer, key, entry in cells
                    ),
                )
                found.append((snapshot, self._for_some(narrower)))
        return found

    def keeps_old(self, position: int, value: Value) -> bool:
        """For `take`: leave whole each value that mentions nothing that arose during this stretch."""
        if isinstance(value, dict):
            return not any(map(self._is_new, value)) and all(
                self.keeps_old(position, c) for c in value.values()
            )
        return not isinstance(value, int) or self._for_some(value) == value

    def _is_new(self, entry: Any) -> bool:
        source = entry[0] if isinstance(entry, tuple) else entry
        return isinstance(source, Buffer | Symbol) and source.born > self._mark.time

    def _split(self, value: Value | Range, whole: bool) -> list[tuple[Any, Condition]]:
        if whole or value is None or isinstance(value, Range):
            return [(freeze(value), TRUE)]
        if isinstance(value, int):
            return [(TRUE, value), (FALSE, value ^ 1)]
        return [*value.items(), (None, self._logic.any_of(value.values()) ^ 1)]

    def _split_cell(
        self, buffer: Buffer, key: Hashable, old: Cases, cleared: bool
    ) -> list[tuple[Any, Condition]]:
        """None stands for no change. If the whole buffer was `cleared`, every cell has to be spelt out."""
        machine, logic = self._machine, self._logic
        cases = machine.memory.read(buffer, key)

        def kept(entry: Any) -> Any:
            if not isinstance(entry, tuple):
                return entry
            vague = self._is_new(entry) and not entry[0].address_of
            return Contents.UNKNOWN if vague or not machine.setting.precision.thorough else entry

        cases = gather(logic, ((kept(entry), when) for entry, when in cases.items()))
        if cleared:
            return self._split(cases, whole=cases == old)
        same = logic.any_of(logic.both(when, old.get(entry, FALSE)) for entry, when in cases.items())
        rest = logic.any_of(cases.values()) ^ 1
        return [
            (None, logic.either(same, rest)),
            *((entry, logic.unless(when, same)) for entry, when in cases.items()),
        ]

    def _product(
        self, when: Condition, splits: Sequence[list[tuple[Any, Condition]]]
    ) -> list[tuple[list[Any], Condition]]:
        logic = self._logic
        states: list[tuple[list[Any], Condition]] = [([], when)] if when else []
        for split in splits:
            logic.spend(len(states) * len(split))
            grown = []
            for entries, outer in states:
                possible = [(entry, both) for entry, inner in split if (both := logic.both(outer, inner))]
                grown += [([*entries, entry], both) for entry, both in possible[1:]]
                for entry, both in possible[:1]:
                    entries.append(entry)
                    grown.append((entries, both))
            states = grown
        return states

    def _name_buffers(
        self, entries: list[Any], alive: list[Buffer], when: Condition
    ) -> list[tuple[tuple[NewBuffer, ...], dict[Buffer, int], Condition]]:
        """Number the new buffers that `entries` refer to. The others that are live have leaked."""
        machine, logic = self._machine, self._logic
        referred = (_buffer_of(entry) for entry in entries if self._is_new(entry))
        named = sorted({buffer for buffer in referred if buffer}, key=lambda buffer: buffer.born)
        for buffer in named:
            held = machine.memory.held_buffers(buffer)
            ownership.lose_sight(machine, self._node, held, "carries a new memref that holds buffers")
        # Leaked buffers matter only as cover, so one stands for all that lie between two named ones.
        debris: dict[int, tuple[Buffer, Condition]] = {}
        times = [buffer.born for buffer in named]
        logic.spend(len(alive))
        for buffer in alive:
            if buffer not in named and (lost := logic.both(when, buffer.live)):
                ownership.leak(machine, self._node, buffer, lost)
                if buffer.storage is Storage.POOL and Rule.LIFO_ORDER not in machine.setting.ignored:
                    gap = bisect.bisect(times, buffer.born)
                    first, before = debris.get(gap, (buffer, FALSE))
                    debris[gap] = (first, logic.either(before, lost))
        liveness = sorted(
            [*((one, one.live) for one in named), *debris.values()], key=lambda pair: pair[0].born
        )
        found = []
        for lives, narrower in self._product(
            when, [[(True, live), (False, live ^ 1)] for _, live in liveness]
        ):
            kept = [
                (one, live) for (one, _), live in zip(liveness, lives, strict=True) if live or one in named
            ]
            order = [buffer for buffer, _ in kept]
            new = tuple(self._describe(one, live, one not in named, order, narrower) for one, live in kept)
            found.append((new, {buffer: position for position, buffer in enumerate(order)}, narrower))
        return found

    def _describe(
        self, buffer: Buffer, live: bool, leaked: bool, order: list[Buffer], when: Condition
    ) -> NewBuffer:
        known = ((axis, as_constant(size)) for axis, size in sorted(buffer.sizes.items()))
        sizes = tuple((axis, size) for axis, size in known if size is not None)
        reused_from = None
        if not live:
            death = next(
                (time for time, freed, _ in buffer.frees if self._logic.both(freed, when)), buffer.born
            )
            reused_from = sum(other.born <= death for other in order)
        return NewBuffer(buffer.storage, buffer.value, buffer.site, live, leaked, sizes, reused_from)

    def _rename(self, entry: Any, slot: int | None, names: dict[Buffer, int], when: Condition) -> Hashable:
        if not self._is_new(entry):
            return entry  # type: ignore[no-any-return]
        if isinstance(entry, Buffer):
            return Nth(names[entry])
        symbol, offset = entry
        if symbol.address_of:
            return Nth(names[symbol.address_of], offset)
        assert slot is not None
        return self._range(symbol, offset, self._machine.program.widths[slot], when)

    def _range(self, symbol: Symbol, offset: int, width: int, when: Condition) -> Range:
        """Rounded outward to the constants that the symbol was compared with, of which there are few."""
        machine = self._machine
        possible = [part for part in machine.scalars.intervals(symbol) if self._logic.both(when, part[2])]
        low, high = possible[0][0] + offset, possible[-1][1] + offset
        least, most = limits(width)
        # No run is long enough to wrap a 64-bit counter that moves in small steps.
        never_wraps = width >= 64 and abs(offset) < 1 << 16 and symbol.counts
        if (low < least or high > most) and not (never_wraps and (low >= least or high <= most)):
            return Range(least, most)
        cuts = [least - 1, symbol.low - 1, symbol.high, most, *symbol.cuts]
        low, high = min(max(low, least), most), max(min(high, most), least)
        return Range(max(cut for cut in cuts if cut < low) + 1, min(cut for cut in cuts if cut >= high))


def _buffer_of(entry: Any) -> Buffer | None:
    return entry if isinstance(entry, Buffer) else entry[0].address_of


def restore(
    machine: Machine,
    node: Node,
    snapshots: dict[State, Condition],
    slots: Callable[[Hashable], Sequence[int]],
    freedom: Freedom,
) -> list[Edge]:
    """Put the machine into all of these states at once. `slots` gives the values that a target binds."""
    logic = machine.logic
    later = [FALSE]
    for when in reversed(snapshots.values()):
        later.append(logic.either(later[-1], when))
    edges = []
    taken = FALSE
    # The states exclude each other, so they can share their unknowns. That keeps conditions small.
    symbols: dict[tuple[int, Range], Symbol] = {}
    for snapshot, when in snapshots.items():
        later.pop()
        when = logic.unless(when, taken)
        if logic.both(when, later[-1]):
            # Where several states are possible, a new unknown chooses.
            when = logic.both(when, logic.either(later[-1] ^ 1, machine.scalars.unknown_flag(None, freedom)))
        taken = logic.either(taken, when)
        if when:
            edges.append(_restore_one(machine, node, snapshot, when, slots(snapshot.target), symbols))
    return edges


def _restore_one(
    machine: Machine,
    node: Node,
    snapshot: State,
    when: Condition,
    slots: Sequence[int],
    symbols: dict[tuple[int, Range], Symbol],
) -> Edge:
    memory, last_frees = machine.memory, machine.setting.last_frees
    machine.logic.spend(
        len(snapshot.values) + len(snapshot.buffers) + len(snapshot.freed) + len(snapshot.cells)
    )
    for buffer in sorted(snapshot.freed, key=lambda buffer: buffer.born):
        memory.release(buffer, when, last_frees.get(buffer.value, node))
    buffers: list[Buffer] = []
    for new in snapshot.buffers:
        buffer = memory.allocate(new.storage, new.value, new.site, when)
        buffer.leaked = new.leaked
        buffer.sizes = {axis: constant(size) for axis, size in new.sizes}
        buffers.append(buffer)
        for dead, described in zip(buffers, snapshot.buffers, strict=False):
            if described.reused_from == len(buffers):
                memory.release(dead, when, last_frees.get(dead.value, node))

    def thaw(entry: Any, slot: int | None) -> Any:
        if entry is None or isinstance(entry, int):
            return entry
        if isinstance(entry, Whole):
            return dict(entry.cases)
        if isinstance(entry, Range):
            assert slot is not None
            if (slot, entry) not in symbols:
                symbols[slot, entry] = Symbol(
                    machine.scalars.tick(), entry.low, entry.high, value=slot, counts=True
                )
            entry = (symbols[slot, entry], 0)
        elif isinstance(entry, Nth):
            buffer = buffers[entry.position]
            entry = buffer if entry.offset is None else (machine.scalars.address(buffer), entry.offset)
        return {entry: TRUE}

    for buffer, key, entry in sorted(
        snapshot.cells, key=lambda cell: (cell[0].born, cell[1] is not REST, cell[1])
    ):
        memory.write(buffer, key, thaw(entry, None), when)
    return Edge(snapshot.target, when, [thaw(*pair) for pair in zip(snapshot.values, slots, strict=True)])
