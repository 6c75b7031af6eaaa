"""The linalg dialect. A named op is run through its own indexing maps and body, like a generic."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirguard import ops
from mlirguard.ir.affine import indexing_maps
from mlirguard.reference import memory
from mlirguard.reference.checks import checked_shape, fail, merged, require_same_shape
from mlirguard.reference.fast import structured
from mlirguard.reference.fast.folding import combiner, fold, identity
from mlirguard.reference.memory import deliver
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import build, executes, prepares, terminators
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Canvas, Datum, rearranged, reshaped, spread, transposed

terminators("linalg.yield")


@prepares(*ops.names(ops.Role.STRUCTURED))
def structured_op(op: Instruction) -> Function:
    maps = indexing_maps(op.mlir)
    return lambda *operands: structured.evaluate(op, maps, operands)


@executes("linalg.index", lanes=True)
def index(op: Instruction) -> Datum:
    return op.machine.indices[op.attribute("dim")]


def softmax_along(op: Instruction, value: Datum, axis: int) -> Datum:
    """As MLIR decomposes it: exp(x - max(x)), over its sum."""
    if 0 in value.shape:
        return value
    type_ = op.operand_types[0]
    x = rearranged(lambda array: np.moveaxis(array, axis, 0), value)
    op.machine.note_sum(x.shape[0])
    largest = fold(op, "arith.maximumf", type_, identity(op, "arith.maximumf", type_), x)
    exp = build(op, "math.exp", (type_.element,), type_.element)
    powers = exp(combiner(op, "arith.subf", type_)(x, largest))
    total = fold(op, "arith.addf", type_, identity(op, "arith.addf", type_), powers)
    return rearranged(
        lambda array: np.moveaxis(array, 0, axis), combiner(op, "arith.divf", type_)(powers, total)
    )


@executes("linalg.softmax")
def softmax(op: Instruction, source: Datum, output: Datum) -> Datum:
    return deliver(op, softmax_along(op, memory.read(op, source, ...), op.attribute("dimension")), output)


class _Packing:
    """How a tensor of the shape `plain` is cut into tiles, and where each axis of those goes."""

    def __init__(
        self, op: Instruction, plain: Sequence[int], packed: Sequence[int], dynamic: Sequence[Datum]
    ) -> None:
        tiled, rank = op.attribute("inner_dims_pos"), len(plain)
        tiles = dict(zip(tiled, merged(op, op.attribute("static_inner_tiles"), dynamic), strict=True))
        outer_order = op.attribute("outer_dims_perm") or list(range(rank))
        require_same_shape(op, packed[rank:], list(tiles.values()))
        # Each axis of the plain tensor, as its outer axis and perhaps a tile axis of the packed one.
        parts = [
            [outer_order.index(i), *([rank + tiled.index(i)] if i in tiles else [])] for i in range(rank)
        ]
        self.order = [axis for part in parts for axis in part]
        self.padded = [math.prod(packed[axis] for axis in part) for part in parts]
        self.inside = tuple(slice(size) for size in plain)
        for axis, size in enumerate(plain):
            if self.padded[axis] < size or (axis not in tiles and self.padded[axis] != size):
                fail(op, "shape-mismatch", f"cannot lay out {list(plain)} as {list(packed)}")


@executes("linalg.pack")
def pack(op: Instruction, *operands: Datum) -> Datum:
    (source,), (output,), padding, tiles = op.segments(operands)[:4]
    packing, value = _Packing(op, source.shape, output.shape, tiles), memory.read(op, source, ...)
    if tuple(packing.padded) != value.shape:
        if not padding:
            fail(
                op, "shape-mismatch", f"has no padding value, and its tiles do not divide {list(value.shape)}"
            )
        dtype = op.machine.held(op.operand_types[0])
        canvas = Canvas.copy_of(spread(padding[0], checked_shape(op, packing.padded, dtype)), dtype)
        canvas[packing.inside] = value
        value = canvas.value()
    split = reshaped(value, [output.shape[axis] for axis in packing.order])
    return deliver(op, transposed(split, np.argsort(packing.order).tolist()), output)


@executes("linalg.unpack")
def unpack(op: Instruction, source: Datum, output: Datum, *tiles: Datum) -> Datum:
    packing = _Packing(op, output.shape, source.shape, tiles)
    padded = reshaped(transposed(memory.read(op, source, ...), packing.order), packing.padded)
    return deliver(op, padded[packing.inside], output)
