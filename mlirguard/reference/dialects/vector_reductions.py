"""The ops of the vector dialect that combine elements. Each starts from its accumulator and goes in order."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirguard.reference.dialects.arith import combining_op
from mlirguard.reference.fast.folding import combiner, fold, identity
from mlirguard.reference.fast.space import loop_sizes, over_space
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import build, executes
from mlirguard.reference.values.partial import (
    Datum,
    chosen,
    rearranged,
    reshaped,
    spread,
    stacked,
    transposed,
)


def _kind(op: Instruction) -> str:
    return combining_op(op.keyword("kind", "add"), op.type)


def _reduce(op: Instruction, terms: Datum, axes: Sequence[int], start: Datum | None) -> Datum:
    name, mask = _kind(op), op.machine.vector_mask
    neutral = identity(op, name, op.type)
    if mask is not None:
        terms = chosen(mask, terms, neutral)
    kept = [axis for axis in range(terms.ndim) if axis not in axes]
    count = math.prod(terms.shape[axis] for axis in axes)
    terms = reshaped(
        transposed(terms, [*sorted(axes), *kept]), [count, *(terms.shape[axis] for axis in kept)]
    )
    if name == "arith.addf":
        op.machine.note_sum(count)
    if start is None:
        # The lowering starts a sum from +0.
        start = abs(neutral) if name == "arith.addf" else neutral
    return fold(op, name, op.type, start, terms)


@executes("vector.reduction")
def reduction(op: Instruction, source: Datum, start: Datum = None) -> Datum:
    return _reduce(op, source, range(source.ndim), start)


@executes("vector.multi_reduction")
def multi_reduction(op: Instruction, source: Datum, start: Datum) -> Datum:
    return _reduce(op, source, op.attribute("reduction_dims"), start)


def _promoted(op: Instruction, value: Datum, position: int) -> Datum:
    source, target = op.operand_types[position], op.type
    if (source.dtype, source.width) == (target.dtype, target.width):
        return value
    if source.is_float and not target.is_float:
        raise op.unsupported(f"MLIR does not say how {op} adds floats to integers")
    name = "arith.extf" if source.is_float else "arith.sitofp" if target.is_float else "arith.extsi"
    return build(op, name, (source.element,), target.element)(value)


def _multiply(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return combiner(op, "arith.mulf" if op.type.is_float else "arith.muli", op.type)(lhs, rhs)


@executes("vector.contract")
def contract(op: Instruction, lhs: Datum, rhs: Datum, start: Datum) -> Datum:
    maps = op.attribute("indexing_maps")
    sizes = loop_sizes(op, maps, [lhs.shape, rhs.shape, start.shape])

    def factor(value: Datum, position: int) -> Datum:
        return rearranged(lambda x: over_space(x, maps[position], sizes), _promoted(op, value, position))

    terms = spread(_multiply(op, factor(lhs, 0), factor(rhs, 1)), sizes)
    kept = maps[2].plain
    reduced = [loop for loop in range(len(sizes)) if loop not in kept]
    order = np.argsort(kept).tolist()
    result = _reduce(op, terms, reduced, transposed(start, order))
    return transposed(result, np.argsort(order).tolist())


@executes("vector.outerproduct")
def outerproduct(op: Instruction, lhs: Datum, rhs: Datum, start: Datum = None) -> Datum:
    column = reshaped(lhs, [-1, 1]) if rhs.ndim else lhs
    if start is None:
        return _multiply(op, column, rhs)
    name, element = _kind(op), op.type.element
    if name == "arith.addf":
        result = build(op, "math.fma", (element,) * 3, element)(column, rhs, start)
    else:
        result = combiner(op, name, op.type)(_multiply(op, column, rhs), start)
    mask = op.machine.vector_mask
    return result if mask is None else chosen(mask, result, start)


@executes("vector.scan")
def scan(op: Instruction, source: Datum, initial: Datum) -> Datum:
    axis, combine = op.attribute("reduction_dim"), combiner(op, _kind(op), op.type)
    slices = [source[(slice(None),) * axis + (i,)] for i in range(source.shape[axis])]
    first, *rest = slices if op.attribute("inclusive") else [initial, *slices[:-1]]
    totals = [first]
    for value in rest:
        totals.append(combine(totals[-1], value))
    return stacked(totals, axis), totals[-1]
