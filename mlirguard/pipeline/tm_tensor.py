"""Lowers torch-mlir's tm_tensor ops to loops, since one-shot bufferization does not know them."""

from __future__ import annotations

from mlirguard.ir.bindings import Module, Op, context, ir, run_passes, walk


def lower_tm_tensor(module: Module) -> None:
    before = walk(module.operation)
    if not any(op.name.startswith("tm_tensor.") for op in before):
        return
    mark, unit = "mlirguard.own", ir.UnitAttr.get(context())
    promises = {
        "bufferization.to_tensor": ("restrict", "writable"),
        "bufferization.to_buffer": ("read_only",),
    }
    for op in before:
        if op.name in promises:
            op.attributes[mark] = unit
    run_passes(module, "func.func(tm-tensor-bufferize,tm-tensor-to-loops)")
    # The loops read their inputs and write only fresh buffers. Saying so lets the usual analysis
    # run, where the alternative would be to copy before every write in the module.
    for op in walk(module.operation):
        if op.name in promises and mark in op.attributes:
            del op.attributes[mark]
        elif op.name in promises:
            for promise in promises[op.name]:
                op.attributes[promise] = unit
            if op.name == "bufferization.to_buffer":
                _repeat_before_uses(op)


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
