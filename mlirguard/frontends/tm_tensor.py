"""Lowers torch-mlir's tm_tensor ops to loops, since one-shot bufferization does not know them."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.frontends.dialects.attention import write_attention_as_loops
from mlirguard.ir.bindings import Module, Op, context, ir, run_passes, walk
from mlirguard.ir.types import is_memref, is_tensor
from mlirguard.ops import Role


def lower_tm_tensor(module: Module) -> None:
    before = walk(module.operation)
    if not any(ops.dialect_of(op.name) == "tm_tensor" for op in before):
        return
    mark, unit = "mlirguard.own", ir.UnitAttr.get(context())
    for op in filter(_crosses, before):
        op.attributes[mark] = unit
    run_passes(module, "func.func(tm-tensor-bufferize)")
    write_attention_as_loops(module)
    run_passes(module, "func.func(tm-tensor-to-loops)")
    # The loops read their inputs and write only fresh buffers. Saying so lets the usual analysis
    # run, where the alternative would be to copy before every write in the module.
    for op in filter(_crosses, walk(module.operation)):
        if mark in op.attributes:
            del op.attributes[mark]
        elif is_tensor(op.result.type):
            op.attributes["restrict"] = op.attributes["writable"] = unit
        else:
            op.attributes["read_only"] = unit
            _repeat_before_uses(op)


def _crosses(op: Op) -> bool:
    """From a tensor to a buffer, or back."""
    if ops.role(op) is not Role.VIEW:
        return False
    types = op.operands[0].type, op.results[0].type
    return any(map(is_tensor, types)) and any(map(is_memref, types))


def _repeat_before_uses(cast: Op) -> None:
    """The analysis takes the tensor to be read at the cast, which stands right after its definition."""
    for use in list(cast.result.uses):
        reader = use.owner.operation
        while reader.block != cast.block and reader.parent != cast.parent:
            reader = reader.parent
        use.owner.operation.operands[use.operand_number] = cast.clone(
            ip=ir.InsertionPoint(reader)
        ).operation.result
    cast.erase()
