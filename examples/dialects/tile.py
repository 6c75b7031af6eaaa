"""A description of a small dialect, for `--load`."""

import mlirguard

mlirguard.describe("tile.kernel", kind="function")
mlirguard.describe("tile.done", kind="return")
mlirguard.describe("tile.input", kind="argument", key="port")
mlirguard.describe("tile.output", kind="result", key="port")
mlirguard.describe("tile.pin", kind="identity")
mlirguard.describe("tile.stage", kind="inline")


@mlirguard.expands("tile.square")
def square(op):
    (x,) = op.operands
    return f"""
        %squared = arith.mulf {x}, {x} : {x.type}
        return %squared"""


@mlirguard.evaluates("tile.prefix_sum")
def prefix_sum(op, x):
    return x.cumsum(axis=op.attribute("axis"))
