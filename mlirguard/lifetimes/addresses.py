"""Addresses that are handed to external functions, by themselves or in tables.

One that cannot be traced is safe only if every buffer that it may come from is still live.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Set

from mlirguard.ir.bindings import ir
from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import FALSE, Condition
from mlirguard.lifetimes.domain.memory import REST, UNKNOWN_CONTENTS, Contents
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.values import SOME_BUFFER, UNTRACKED, Buffer, Cases, gather
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Kind, Node
from mlirguard.results import GapKind

_UNTRACED = "is given an address that cannot be traced, and may be that of a buffer which has ended"


def expose(machine: Machine, node: Node) -> None:
    """`node` takes the address of its operand."""
    flow, exposure = machine.setting.addresses, machine.setting.exposure
    if node not in flow.watched:
        return
    if machine.detached:
        exposure.lost.add(node)
        return
    if node not in flow.lasting and machine.calls.count(node.function) == 1:
        exposure.buffers[node].clear()
    for buffer, when in machine.cases(node.operands[0]).items():
        if when := machine.logic.both(when, machine.when):
            exposure.add(node, buffer)
            # A loop may not go round again to show what an earlier call in it does with this address.
            if machine.logic.unless(when, buffer.live):
                exposure.lost.add(node)


def pointees(machine: Machine, address: Cases) -> Cases:
    """The buffers that an integer is known to be computed from the address of."""
    return gather(machine.logic, ((one, when) for term, when in address.items() if (one := _pointee(term))))


def _pointee(entry: object) -> Buffer | None:
    buffer = entry[0].points_into if isinstance(entry, tuple) and entry[0] else None
    return None if buffer is SOME_BUFFER else buffer


def hand_out(machine: Machine, call: Node, operand: int) -> None:
    """An external function may read and write wherever `operand` leads it."""
    logic, flow = machine.logic, machine.setting.addresses
    cases = machine.cases(operand)
    if machine.program.kinds[operand] is Kind.REFERENCE:
        pending = list(cases.items())
    else:
        ownership.use(machine, call, operand, pointees(machine, cases))
        pending = list(_targets(machine, call, cases, flow.sources(operand)))
    reached: Cases = {}
    while pending:
        buffer, when = pending.pop()
        if not logic.unless(logic.both(when, machine.when), reached.get(buffer, FALSE)):
            continue
        reached[buffer] = logic.either(reached.get(buffer, FALSE), when)
        if sources := flow.sources(operand if buffer is UNTRACKED else buffer.value):
            for contents in _contents(machine, buffer):
                held = {entry: logic.both(when, inner) for entry, inner in contents.items()}
                pending += _targets(machine, call, held, sources)
    # The function need not look at every address that it could find.
    with machine.entering(call, "", machine.when, Certainty.DOUBTFUL):
        ownership.use(machine, call, operand, reached)
    if machine.relevance.containers:
        ownership.scribble(machine, call, reached)


def _targets(
    machine: Machine, call: Node, address: Cases, sources: Set[Node]
) -> Iterator[tuple[Buffer, Condition]]:
    logic, exposure = machine.logic, machine.setting.exposure
    yield from pointees(machine, address).items()
    untraced = logic.any_of(
        when
        for one, when in address.items()
        if isinstance(one, Contents) or (_is_symbolic(one) and not _pointee(one))
    )
    if not logic.both(untraced, machine.when):
        return
    if machine.detached:
        machine.give_up(call, _UNTRACED)
    exposure.untraced[call] |= sources
    for source in sorted(sources, key=lambda source: source.results):
        logic.spend(len(exposure.buffers[source]))
        yield from ((buffer, logic.both(untraced, buffer.allocated)) for buffer in exposure.buffers[source])


def _is_symbolic(entry: object) -> bool:
    return isinstance(entry, tuple) and entry[0] is not None


def _contents(machine: Machine, table: Buffer) -> list[Cases]:
    if table is UNTRACKED or not machine.relevance.follows_contents(table.value):
        return [UNKNOWN_CONTENTS]
    keys = [key for key in machine.memory.cells.get(table, ()) if key is not REST]
    type_ = machine.program.type_of(table.value)
    is_full = (
        isinstance(type_, ir.MemRefType) and type_.has_static_shape and len(keys) == math.prod(type_.shape)
    )
    return [machine.memory.read(table, key) for key in (keys if is_full else [*keys, REST])]


def note_untraced(machine: Machine) -> None:
    """Once all has run, it is known which of the buffers behind untraced addresses went out of sight."""
    flow, exposure = machine.setting.addresses, machine.setting.exposure
    for call, sources in exposure.untraced.items():
        if sources.intersection(flow.inherited) or sources & exposure.lost & flow.lasting:
            machine.setting.log.gaps.setdefault(call, (GapKind.UNSUPPORTED, _UNTRACED))
