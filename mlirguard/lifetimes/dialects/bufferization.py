"""The bufferization dialect."""

from __future__ import annotations

from mlirguard.lifetimes import cells, ownership
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.bdd import FALSE
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node


@transfer("bufferization.clone")
def clone(machine: Machine, node: Node) -> None:
    ownership.use(machine, node, node.operands[0])
    ownership.allocate(machine, node, node.results[0])
    if machine.relevance.follows_contents(node.operands[0]):
        cells.copy(machine, node, node.operands[0], node.results[0])


@transfer("bufferization.dealloc_tensor")
def dealloc_tensor(machine: Machine, node: Node) -> None:
    ownership.free(machine, node, node.operands[0])


@transfer("bufferization.dealloc")
def dealloc(machine: Machine, node: Node) -> None:
    """As lowered: a buffer goes unless it is retained, on the condition of its first place in the list."""
    logic = machine.logic
    memrefs, flags, retained = node.segments()
    owned = [FALSE] * len(retained)
    conditions = []
    for position, (memref, flag) in enumerate(zip(memrefs, flags, strict=True)):
        cases, condition = machine.cases(memref), machine.flag(flag)
        kept = [machine.scalars.same_buffer(cases, machine.cases(other)) for other in retained]
        owned = [
            logic.either(before, logic.both(same, condition))
            for before, same in zip(owned, kept, strict=True)
        ]
        listed = (machine.scalars.same_buffer(cases, machine.cases(other)) for other in memrefs[:position])
        conditions.append(condition and logic.unless(condition, logic.any_of([*kept, *listed])))
    for memref, condition in zip(memrefs, conditions, strict=True):
        ownership.free(machine, node, memref, condition)
    machine.bind(node.results, owned)
