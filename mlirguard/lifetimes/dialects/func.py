"""Calls, of functions with a body and without."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.lifetimes import addresses, calls, ownership
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.values import Storage
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node
from mlirguard.ops import Role

# The external functions that are known to break the assumption about external functions.
_ALLOCATOR = (
    "malloc",
    "calloc",
    "aligned_alloc",
    "posix_memalign",
    "realloc",
    "free",
    "mlirFree",
    "mlirAlignedFree",
    "_mlir_memref_to_llvm_free",
)


@transfer(Role.CALL)
def call(machine: Machine, node: Node) -> None:
    if node.callee is not None:
        calls.call(machine, node, node.callee)
        return
    name = ops.callee_name(node.op)
    machine.forget(node.results)
    if name is None:
        buffers = ownership.buffers_behind(machine, node.operands)
        machine.give_up(node, "calls a function that only a run can tell", buffers)
    elif node.ends_run:
        machine.stop(machine.when)
    elif name in _ALLOCATOR:
        buffers = ownership.buffers_behind(machine, node.operands)
        machine.give_up(
            node, f"calls @{name}, and memory that is managed by pointer is not followed", buffers
        )
    else:
        _call_external(machine, node, name)


def _call_external(machine: Machine, node: Node, name: str) -> None:
    program = machine.program
    leading = [value for value in node.operands if machine.setting.addresses.sources(value)]
    for value in leading:
        addresses.hand_out(machine, node, value)
    ownership.access(machine, node)
    if leading or program.references(node.operands):
        machine.assume(
            f"@{name} has no body: it may use the buffers that it is given, but frees and keeps none"
        )
    for result in program.references(node.results):
        if program.is_tensor(result):
            ownership.make_tensor(machine, node, result)
        elif not program.is_pointer(result):
            ownership.allocate(machine, node, result, Storage.EXTERNAL)
            machine.assume(
                f"@{name} has no body: a memref that it returns is new, not pooled, and may be freed once"
            )
