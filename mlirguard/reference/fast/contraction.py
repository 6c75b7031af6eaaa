"""Sums of products, from matmul to convolution, as batches of matrix products over tiles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.reference.elementwise import with_fastmath
from mlirguard.reference.fast import matmul
from mlirguard.reference.fast.folding import FOLDINGS, undefined_in_sum
from mlirguard.reference.fast.lanes import Cone
from mlirguard.reference.fast.space import Space, slab_at
from mlirguard.reference.machine import ELEMENT_WORK
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import (
    DEFINED,
    Canvas,
    Datum,
    Key,
    Partial,
    compact,
    data_of,
    extent,
    mask_of,
    rearranged,
    slab_shape,
    slabs,
    spread,
)
from mlirguard.reference.values.rounding import jittered_sum

# Elements in a tile of a factor or of the result.
_TILE = 1 << 19
_TILE_IN_ORDER = 1 << 22
# Terms that BLAS adds for one unit of work.
_TERMS_A_UNIT = 4


class Product(NamedTuple):
    """The term `lhs * rhs` of the sum `adder`."""

    adder: Instruction
    multiplier: Instruction
    lhs: Cone
    rhs: Cone


def find_product(op: Instruction, adder: Instruction, term: Cone) -> Product | None:
    multiplier = next((node for node in term.nodes if term.slots[0] in node.results), None)
    if multiplier is None or multiplier.name != FOLDINGS[adder.name].multiplier:
        return None
    if adder.type.is_narrow_integer or multiplier.flags & {"nsw", "nuw"}:
        return None
    lhs, rhs = (Cone(op, [slot], bare=True) for slot in multiplier.operands)
    return (
        Product(adder, multiplier, lhs, rhs)
        if {*lhs.nodes, *rhs.nodes, multiplier} == {*term.nodes}
        else None
    )


class _Layout:
    """The loops by role: the product is (batch, rows, depth) by (batch, depth, columns)."""

    def __init__(self, space: Space, product: Product, reduced: Sequence[int]) -> None:
        left, right = space.varying(product.lhs), space.varying(product.rhs)
        kept = [loop for loop, size in enumerate(space.sizes) if size > 1 and loop not in reduced]
        self.batch = [loop for loop in kept if loop in left and loop in right]
        self.rows = [loop for loop in kept if loop in left and loop not in right]
        self.columns = [loop for loop in kept if loop not in left]
        self.depth = list(reduced)
        self.lhs = (self.batch, self.rows, self.depth)
        self.rhs = (self.batch, self.depth, self.columns)
        self.result = (self.batch, self.rows, self.columns)


def contract(space: Space, product: Product, start: Datum, reduced: Sequence[int]) -> Datum:
    """`start` plus the sums. None if there is no matrix product in it, only dot products."""
    layout = _Layout(space, product, reduced)
    if not layout.rows and not layout.columns:
        return None
    tile = _tile_shape(space, product, layout)
    steps = [size if loop in reduced else 1 for loop, size in enumerate(space.sizes)]
    canvas = Canvas(np.empty(start.shape, product.adder.dtype))
    for place in slabs(start.shape, tile):
        keys = [slab_at(place, step, reduced) for step in slabs(steps, tile)]
        result = _sum_tile(space, product, layout, _matrices(start[place], layout.result), keys)
        canvas[place] = _over_loops(result, layout.result, extent(place))
    return canvas.value()


def _tile_shape(space: Space, product: Product, layout: _Layout) -> list[int]:
    """Halve the largest of the three tiles along its outermost loop in memory, until all are small."""
    tile, in_order = list(space.sizes), space.op.machine.in_order
    parts = [
        ([loop for group in groups for loop in group], strides)
        for groups, strides in (
            (layout.lhs, space.strides(product.lhs)),
            (layout.rhs, space.strides(product.rhs)),
            (layout.result, list(range(len(tile), 0, -1))),
        )
    ]
    while True:
        loops, strides = max(parts, key=lambda part: math.prod(tile[loop] for loop in part[0]))
        if math.prod(tile[loop] for loop in loops) <= (_TILE_IN_ORDER if in_order else _TILE):
            break
        candidates = [loop for loop in loops if tile[loop] > 1]
        loop = max(candidates, key=lambda loop: (loop in layout.batch, strides[loop]))
        tile[loop] = (tile[loop] + 1) // 2
    if in_order:
        # Successive tiles must take the terms in the order of the loops.
        budget = math.prod(tile[loop] for loop in layout.depth)
        depth = slab_shape([space.sizes[loop] for loop in layout.depth], budget)
        for loop, size in zip(layout.depth, depth, strict=True):
            tile[loop] = size
    return tile


def _sum_tile(space: Space, product: Product, layout: _Layout, start: Datum, keys: Sequence[Key]) -> Datum:
    adder = product.adder
    machine, first = adder.machine, data_of(start)
    if machine.algebra is None:
        total = matmul.accumulator(first, adder.dtype, machine.in_order)
    else:
        total = machine.algebra.accumulator(adder, first)
    mask, terms = mask_of(start) if type(start) is Partial else DEFINED, None
    for key in keys:
        lhs = _factor(space, product.lhs, key, layout.lhs)
        rhs = _factor(space, product.rhs, key, layout.rhs)
        for factor, axis in ((lhs, 2), (rhs, 1)):
            if type(factor) is Partial:
                mask = mask | np.bitwise_or.reduce(compact(factor.mask), axis=axis, keepdims=True)
        total.add(data_of(lhs), data_of(rhs))
        machine.work += first.size * lhs.shape[2] // _TERMS_A_UNIT + ELEMENT_WORK * (
            first.size + math.prod(rhs.shape)
        )
        if machine.jitter is not None and adder.type.is_float:
            summary = matmul.terms_of(data_of(lhs), data_of(rhs), adder.type.dtype)
            terms = summary if terms is None else terms + summary
    result = total.result()
    if terms is not None and machine.jitter is not None:
        result = jittered_sum(result, first, terms, adder.type.dtype, machine.jitter)
    machine.note_nans(result, adder.type)
    for node in (adder, product.multiplier):
        if node.flags and machine.algebra is None:
            result = with_fastmath(node, result)
    return undefined_in_sum(result, mask) if mask.any() else result


def _factor(space: Space, cone: Cone, key: Key, groups: Sequence[Sequence[int]]) -> Datum:
    loops = {loop for group in groups for loop in group}
    shape = [size if loop in loops else 1 for loop, size in enumerate(extent(key))]
    return _matrices(spread(space.run(cone, key)[0], shape), groups)


def _order(groups: Sequence[Sequence[int]], rank: int) -> list[int]:
    order = [loop for group in groups for loop in group]
    return order + [loop for loop in range(rank) if loop not in order]


def _matrices(value: Datum, groups: Sequence[Sequence[int]]) -> Datum:
    """From an axis a loop to an axis a group. Any copy runs along the memory that it reads."""
    batch, first, second = groups
    strides = data_of(value).strides

    def run_length(group: Sequence[int]) -> int:
        return value.shape[group[-1]] if group and abs(strides[group[-1]]) <= 2 * value.dtype.itemsize else 0

    swaps = run_length(first) > run_length(second)
    groups = (batch, second, first) if swaps else groups
    shape = [math.prod(value.shape[loop] for loop in group) for group in groups]
    matrices = rearranged(lambda x: x.transpose(_order(groups, x.ndim)).reshape(shape), value)
    return rearranged(lambda x: x.transpose(0, 2, 1), matrices) if swaps else matrices


def _over_loops(matrices: Datum, groups: Sequence[Sequence[int]], shape: Sequence[int]) -> Datum:
    order = _order(groups, len(shape))
    return rearranged(
        lambda x: x.reshape([shape[loop] for loop in order]).transpose(np.argsort(order)), matrices
    )
