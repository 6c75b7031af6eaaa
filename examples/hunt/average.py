"""An op of one's own dialect: its meaning, its generator, and a lowering that overflows."""

import numpy as np
from torch_mlir import ir

import mlirguard


@mlirguard.evaluates("my.average")
def average(op, x, y):
    return ((x.astype(np.int64) + y) >> 1).astype(x.dtype)


@mlirguard.generates("my")
def write_average(writer):
    x = writer.value(writer.pick("i8 i16 i32"))
    y = writer.value(x.type)
    writer.op(f'"my.average"({x}, {y}) : ({x.type}, {x.type}) -> {x.type}', x.type)


@mlirguard.python_pass("lower-average")
def lower_average(module, run):
    found = []
    module.operation.walk(lambda op: (found.append(op), ir.WalkResult.ADVANCE)[1])
    for op in [op for op in found if op.name == "my.average"]:
        types = [op.result.type]
        with ir.InsertionPoint(op), op.location:
            one = ir.Operation.create(
                "arith.constant", types, attributes={"value": ir.IntegerAttr.get(*types, 1)}
            )
            total = ir.Operation.create("arith.addi", types, list(op.operands))
            half = ir.Operation.create("arith.shrsi", types, [total.result, one.result])
        op.result.replace_all_uses_with(half.result)
        op.erase()
