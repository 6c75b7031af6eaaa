"""Calls, of functions with a body and without."""

from __future__ import annotations

from mlirguard.analysis import calls, effects, ownership
from mlirguard.analysis.dialects.llvm import pointees
from mlirguard.analysis.dialects.table import transfer
from mlirguard.analysis.machine import Machine
from mlirguard.analysis.program import CALLS, Kind, Node
from mlirguard.analysis.values import Storage

# The C library's functions that break the assumption about external ones.
_FREEING = ("free", "realloc", "_mlir_memref_to_llvm_free", "mlirFree", "mlirAlignedFree")


@transfer(*CALLS)
def call(machine: Machine, node: Node) -> None:
    if node.callee is not None:
        calls.call(machine, node, node.callee)
        return
    name = machine.program.callee_name(node)
    machine.forget(node.results)
    if name is None:
        machine.give_up(
            node,
            "calls a function that only a run can tell",
            ownership.buffers_behind(machine, node.operands),
        )
    elif name in effects.NOT_RETURNING:
        machine.stop(machine.when)
    elif name in _FREEING:
        buffers = ownership.buffers_behind(machine, node.operands)
        ownership.lose_sight(machine, node, buffers, f"hands a buffer to @{name}")
    else:
        _call_external(machine, node, name)


def _call_external(machine: Machine, node: Node, name: str) -> None:
    program = machine.program
    ownership.access(machine, node)
    addresses = [
        value for value in node.operands if program.kinds[value] is Kind.INTEGER and machine.matters(value)
    ]
    for value in addresses:
        ownership.use(machine, node, value, pointees(machine, value))
        if machine.relevance.containers:
            ownership.scribble(machine, node, pointees(machine, value))
    if program.references(node.operands) or any(pointees(machine, value) for value in addresses):
        machine.assume(
            f"@{name} has no body: it may use the buffers that it is given, but frees and keeps none"
        )
    for result in program.references(node.results):
        if not program.is_tensor(result) and not program.is_pointer(result):
            ownership.allocate(machine, node, result, Storage.EXTERNAL)
            machine.assume(
                f"@{name} has no body: a memref that it returns is new, not pooled, and may be freed once"
            )
