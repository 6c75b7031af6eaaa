"""The contents of memrefs that hold flags, addresses or other buffers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import TRUE, Condition
from mlirguard.lifetimes.domain.memory import REST, UNKNOWN_CONTENTS, Contents
from mlirguard.lifetimes.domain.scalars import limits
from mlirguard.lifetimes.domain.values import (
    UNTRACKED,
    Buffer,
    Cases,
    Freedom,
    Storage,
    Symbol,
    constant,
    gather,
    merge_cases,
)
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Kind, Node
from mlirguard.results import GapKind

# The largest memref of buffers in which an unknown index is tried at every position.
_MOST_POSITIONS = 32
_Position = tuple[tuple[int, ...], Condition]


def load(machine: Machine, node: Node, memref: int, indices: Sequence[Cases]) -> None:
    logic, result = machine.logic, node.results[0]
    of_buffers = machine.program.kinds[result] is Kind.REFERENCE
    positions = _positions(machine, memref, indices, of_buffers)
    containers = _containers(machine, memref)
    if positions and len(positions) == len(containers) == 1 and _is_visible(machine, containers[0][0]):
        contents = machine.memory.read(containers[0][0], positions[0][0])
        if Contents.INITIAL not in contents and Contents.UNKNOWN not in contents:
            machine.set_cases(result, contents)
            return
    found = []
    for container, named in containers:
        if positions is None or not _is_visible(machine, container):
            if of_buffers and machine.detached and container is not UNTRACKED:
                machine.give_up(node, "loads a buffer inside a recursive call")
            ownership.lose_sight(
                machine, node, machine.memory.held_buffers(container), "loads a buffer from an unknown index"
            )
            found.append((_unknown(machine, result), named))
            continue
        for key, there in positions:
            when = logic.both(named, there)
            for entry, inner in machine.memory.read(container, key).items() if when else ():
                if entry is Contents.INITIAL and not of_buffers:
                    entry = (_initial_symbol(machine, container, key, result), 0)
                elif isinstance(entry, Contents):
                    entry = _unknown(machine, result)
                    if not of_buffers:
                        # A second load must give the same.
                        machine.memory.write(container, key, {entry: TRUE}, inner)
                found.append((entry, logic.both(when, inner)))
    cases = gather(logic, found)
    if not of_buffers and any(_may_overlap(machine, container) for container, _ in containers):
        # Another argument may have been written since the last load, so no proof rests on their agreeing.
        changed = machine.scalars.unknown_flag(result, Freedom.OUTCOME)
        cases = merge_cases(logic, [(changed, {_unknown(machine, result): TRUE}), (changed ^ 1, cases)])
    machine.set_cases(result, cases)
    if of_buffers and UNTRACKED in cases:
        with machine.entering(node, "", logic.both(machine.when, cases[UNTRACKED])):
            _note_unknown_buffer(machine, node, memref)


def _note_unknown_buffer(machine: Machine, node: Node, memref: int) -> None:
    flow = machine.setting.addresses
    if left_in := [taking for taking in flow.inherited if taking in flow.sources(memref)]:
        name = machine.program.buffer_name(left_in[0].results[0])
        machine.give_up(node, f"loads a buffer that an earlier call left in {name}, and which may have ended")
    elif machine.when:
        machine.assume("a buffer that is in the caller's memory or in a global when the call begins is live")


def store(machine: Machine, node: Node, value: int, memref: int, indices: Sequence[Cases]) -> None:
    logic = machine.logic
    stored = ownership.buffers_behind(machine, [value])
    positions = _positions(machine, memref, indices, bool(stored))
    for container, named in _containers(machine, memref):
        if positions is None or not _is_visible(machine, container):
            ownership.lose_sight(machine, node, stored, "stores a buffer where it cannot be followed")
            ownership.scribble(machine, node, {container: named})
            continue
        _assume_no_overlap(machine, node, container)
        for key, there in positions:
            if when := logic.both(machine.when, logic.both(named, there)):
                machine.memory.write(container, key, machine.cases(value), when)


def fill(machine: Machine, node: Node, value: int, memref: int) -> None:
    for container, named in _containers(machine, memref):
        if machine.setting.flow.is_displaced(memref) or not _is_visible(machine, container):
            ownership.scribble(machine, node, {container: named})
        else:
            _assume_no_overlap(machine, node, container)
            machine.memory.write(
                container, REST, machine.cases(value), machine.logic.both(machine.when, named)
            )


def copy(machine: Machine, node: Node, source: int, target: int) -> None:
    logic, memory = machine.logic, machine.memory
    aligned = not machine.setting.flow.is_displaced(source) and not machine.setting.flow.is_displaced(target)
    for (old, from_old), (new, to_new) in itertools.product(
        _containers(machine, source), _containers(machine, target)
    ):
        when = logic.both(machine.when, logic.both(from_old, to_new))
        if not when or (aligned and old is new):
            continue
        if not (aligned and _is_visible(machine, old) and _is_visible(machine, new)):
            ownership.lose_sight(
                machine, node, memory.held_buffers(old), "copies part of a memref that holds buffers"
            )
            ownership.scribble(machine, node, {new: when})
            continue
        _assume_no_overlap(machine, node, new)
        for key in [REST, *(key for key in memory.cells.get(old, ()) if key is not REST)]:
            cases = memory.read(old, key).items()
            known = gather(
                logic, ((Contents.UNKNOWN if one is Contents.INITIAL else one, c) for one, c in cases)
            )
            memory.write(new, key, known or UNKNOWN_CONTENTS, when)


def _may_overlap(machine: Machine, container: Buffer) -> bool:
    return machine.setting.arguments_may_overlap and container.storage is Storage.ARGUMENT


def _assume_no_overlap(machine: Machine, node: Node, container: Buffer) -> None:
    """What `node` writes is taken to stay until the container itself is written again."""
    if container.storage is Storage.ARGUMENT:
        assumed = f"no other argument overlaps {machine.program.buffer_name(container.value)}"
        if _may_overlap(machine, container):
            machine.give_up(
                node, f"is followed only if {assumed}, against --may-alias", kind=GapKind.UNDECIDED
            )
        else:
            machine.assume(assumed)


def _containers(machine: Machine, memref: int) -> list[tuple[Buffer, Condition]]:
    return [pair for pair in machine.cases(memref).items() if machine.logic.both(pair[1], machine.when)]


def _is_visible(machine: Machine, container: Buffer) -> bool:
    """Whether every write to the container is one that this machine sees."""
    shared = machine.detached and container.storage in (Storage.BORROWED, Storage.GLOBAL)
    return not shared and container is not UNTRACKED


def _unknown(machine: Machine, result: int) -> Hashable:
    if machine.program.kinds[result] is Kind.REFERENCE:
        return UNTRACKED
    return machine.scalars.symbol(machine.program.widths[result], result), 0


def _initial_symbol(machine: Machine, container: Buffer, key: Hashable, result: int) -> Symbol:
    cache = machine.setting.cache
    if (container, key) not in cache:
        cache[container, key] = Symbol(container.born, *limits(machine.program.widths[result]), value=result)
    symbol: Symbol = cache[container, key]
    return symbol


def _positions(
    machine: Machine, memref: int, indices: Sequence[Cases], search: bool
) -> list[_Position] | None:
    """The cells that the indices may name. With `search`, an unknown index is tried at every position."""
    if machine.setting.flow.is_displaced(memref):
        return None
    logic = machine.logic
    axes = [
        [(term, when) for term, when in index.items() if logic.both(when, machine.when)] for index in indices
    ]
    if any(symbol for axis in axes for (symbol, _), _ in axis):
        shape = machine.program.type_of(memref).shape
        if not search or min(shape) < 0 or math.prod(shape) > _MOST_POSITIONS:
            return None
        axes = [
            [((None, i), machine.scalars.equal(index, constant(i), 64)) for i in range(size)]
            for index, size in zip(indices, shape, strict=True)
        ]
        # Beyond the ends lies undefined behaviour, which the run-time guards report.
        for axis in axes:
            machine.stop(logic.unless(machine.when, logic.any_of(when for _, when in axis)))
    positions: list[_Position] = [((), TRUE)]
    for axis in axes:
        positions = [
            ((*key, i), logic.both(outer, when)) for key, outer in positions for (_, i), when in axis
        ]
        logic.spend(len(positions))
    return positions
