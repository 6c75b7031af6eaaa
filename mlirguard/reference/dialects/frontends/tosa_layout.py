"""TOSA's constants, data movement and control flow."""

from __future__ import annotations

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.checks import checked_indices, defined, require
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.frontends.whole import moves, padded, specifies
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import terminators
from mlirguard.reference.values.attributes import named_constant
from mlirguard.reference.values.partial import Canvas, Datum, joined, rearranged

terminators("tosa.yield")


@specifies("tosa.const", "tosa.const_shape")
def const(op: Instruction) -> Datum:
    return op.cached(_values)


def _values(op: Instruction) -> Datum:
    return named_constant(op.mlir, "values")


@specifies("tosa.identity")
def identity(op: Instruction, x: Datum) -> Datum:
    return x


@moves("tosa.reshape")
def reshape(op: Instruction, x: Array, shape: Array) -> Array:
    return x.reshape(shape.tolist())


@moves("tosa.transpose")
def transpose(op: Instruction, x: Array) -> Array:
    return x.transpose(op.attribute("perms"))


@moves("tosa.reverse")
def reverse(op: Instruction, x: Array) -> Array:
    return np.flip(x, op.attribute("axis"))


@moves("tosa.tile")
def tile(op: Instruction, x: Array, multiples: Array) -> Array:
    return np.tile(x, multiples.tolist())


@moves("tosa.slice")
def slice_(op: Instruction, x: Array, starts: Array, sizes: Array) -> Array:
    ends = np.where(sizes == -1, x.shape, starts + sizes)
    require(op, (starts >= 0) & (ends <= x.shape), "out-of-bounds", f"reaches outside of {list(x.shape)}")
    return x[tuple(map(slice, starts, ends))]


@specifies("tosa.concat")
def concat(op: Instruction, *parts: Datum) -> Datum:
    return joined(parts, op.attribute("axis"))


@specifies("tosa.pad")
def pad(op: Instruction, x: Datum, edges: Array, fill: Datum) -> Datum:
    return rearranged(lambda a, b: padded(a, edges.reshape(-1, 2).tolist(), b.reshape(())), x, fill)


def _rows(op: Instruction, values: Datum, indices: Datum) -> tuple[Datum, ...]:
    return checked_indices(op, values.shape[:2], [np.arange(indices.shape[0])[:, None], indices])


@specifies("tosa.gather")
def gather(op: Instruction, values: Datum, indices: Datum) -> Datum:
    return values[_rows(op, values, indices)]


@specifies("tosa.scatter")
def scatter(op: Instruction, values: Datum, indices: Datum, updates: Datum) -> Datum:
    rows = _rows(op, values, indices)
    require(op, np.diff(np.sort(rows[1])) != 0, "duplicate-index", "is given the same index twice")
    result = Canvas.copy_of(values, op.dtype)
    result[rows] = updates
    return result.value()


@specifies("tosa.cond_if")
def cond_if(op: Instruction, condition: Datum, *inputs: Datum) -> Datum:
    (block,) = op.regions[0 if defined(op, condition, "a condition").item() else 1]
    return as_result(block.run(list(inputs[: len(block.arguments)])))


@specifies("tosa.while_loop", "stablehlo.while")
def while_loop(op: Instruction, *inputs: Datum) -> Datum:
    (condition,), (body,) = op.regions
    values = list(inputs)
    while defined(op, condition.run(list(values))[0], "a condition").item():
        values = body.run(values)
    return as_result(values)
