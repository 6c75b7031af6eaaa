"""Outputs of a linalg op that several iterations write."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.reference.checks import checked_shape
from mlirguard.reference.fast.contraction import Product, contract, find_product
from mlirguard.reference.fast.folding import FOLDINGS, fold
from mlirguard.reference.fast.lanes import Cone, index_lanes
from mlirguard.reference.fast.space import Space, slab_at
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import (
    SLAB,
    Canvas,
    Datum,
    Key,
    compact,
    extent,
    rearranged,
    reshaped,
    slab_shape,
    slabs,
    spread,
    transposed,
)

# A reduction this short, such as a pooling window, is best taken one step at a time over many outputs.
_SHORT = 32


class Accumulation(NamedTuple):
    """`output = combiner(output, term)`, where the term depends on no output."""

    output: int
    combiner: Instruction
    term: Cone
    product: Product | None


def find_accumulation(op: Instruction, output: int, yielded: int) -> Accumulation | None:
    body = op.body
    combiner = next((node for node in body.nodes if yielded in node.results), None)
    if combiner is None or combiner.name not in FOLDINGS or combiner.flags & {"nsw", "nuw"}:
        return None
    if output >= len(body.arguments) or combiner.operands.count(body.arguments[output]) != 1:
        return None
    term = Cone(op, [slot for slot in combiner.operands if slot != body.arguments[output]])
    if any(position >= len(op.operands) - len(body.yielded) for position in term.arguments):
        return None
    return Accumulation(output, combiner, term, find_product(op, combiner, term))


def accumulate(space: Space, accumulation: Accumulation, reduced: Sequence[int]) -> Datum:
    op, combiner, term = space.op, accumulation.combiner, accumulation.term
    # Benchmarks multiply by splats: along a loop that changes nothing, one result stands for all.
    varying = space.varying(term).union(reduced)
    changes = compact(space.view(accumulation.output)).shape
    space = space.narrowed(
        [size if loop in varying else changes[loop] for loop, size in enumerate(space.sizes)]
    )
    sizes = space.sizes
    kept = [loop for loop in range(len(sizes)) if loop not in reduced]
    shape = [1 if loop in reduced else size for loop, size in enumerate(sizes)]
    checked_shape(op, shape, combiner.dtype)
    start = space.view(accumulation.output)[tuple(slice(size) for size in shape)]
    length = math.prod(sizes[loop] for loop in reduced)
    if FOLDINGS[combiner.name].in_order is np.add:
        op.machine.note_sum(length)
    if accumulation.product is not None:
        result = contract(space, accumulation.product, start, reduced)
        if result is not None:
            return result
    steps = [size if loop in reduced else 1 for loop, size in enumerate(sizes)]
    strides = space.strides(term)
    innermost = min(space.varying(term), key=lambda loop: strides[loop] or math.inf, default=None)
    if op.machine.jitter is None and (length <= _SHORT or innermost not in reduced):
        outer = slab_shape(shape, SLAB)
        inner = slab_shape(steps, SLAB // math.prod(outer))
    else:
        inner = slab_shape(steps, SLAB)
        outer = slab_shape(shape, SLAB // math.prod(inner))
    canvas = Canvas(np.empty(shape, combiner.dtype))
    for place in slabs(shape, outer):
        kept_shape = [extent(place)[loop] for loop in kept]
        total = reshaped(start[place], kept_shape)
        for step in slabs(steps, inner):
            key = slab_at(place, step, reduced)
            terms = transposed(spread(space.run(term, key)[0], extent(key)), [*reduced, *kept])
            total = fold(combiner, combiner.name, combiner.type, total, reshaped(terms, [-1, *kept_shape]))
        canvas[place] = reshaped(total, extent(place))
    return canvas.value()


def step_through(space: Space, cone: Cone, outputs: Sequence[int], reduced: Sequence[int]) -> list[Datum]:
    """Any other reduction, such as argmax: a Python loop over the reduced loops, and lanes for the rest."""
    op, sizes = space.op, space.sizes
    shape = [1 if loop in reduced else size for loop, size in enumerate(sizes)]
    dtypes = [op.machine.held(op.operand_types[i]) for i in outputs]
    canvases = [Canvas(np.empty(checked_shape(op, shape, dtype), dtype)) for dtype in dtypes]
    whole = tuple(slice(0, size) for size in sizes)
    for place in slabs(shape, slab_shape(shape, SLAB)):
        key = slab_at(place, whole, reduced)
        # Without axes of size 1, a lone lane is a scalar, on which NumPy is much faster.
        kept = [loop for loop, size in enumerate(extent(place)) if size > 1]
        lane_shape = [extent(place)[loop] for loop in kept]
        pick = tuple(slice(None) if loop in kept or loop in reduced else 0 for loop in range(len(sizes)))
        order = np.argsort(np.argsort([*reduced, *kept])).tolist()

        def by_step(lanes: Datum, key: Key = key, pick: Datum = pick, order: list[int] = order) -> Datum:
            return transposed(spread(lanes, extent(key))[pick], order)

        state = {i: reshaped(space.view(i)[place], lane_shape)[()] for i in outputs if i in cone.arguments}
        inputs = {i: by_step(space.lanes(i, key)) for i in cone.arguments if i not in state}
        lanes = index_lanes(key, cone.dimensions)
        indices = {loop: by_step(lanes[loop]) for loop in cone.dimensions}
        point: list[Datum] = [np.int64(0)] * len(sizes)
        results: Sequence[Datum] = ()
        for step in itertools.product(*(range(sizes[loop]) for loop in reduced)):
            for loop, index in indices.items():
                point[loop] = compact(index[step])
            given = [state[i] if i in state else _gathered(inputs[i][step]) for i in cone.arguments]
            results = cone.run(given, point)
            state = {i: result for i, result in zip(outputs, results, strict=True) if i in state}
        for canvas, result in zip(canvases, results, strict=True):
            canvas[place] = reshaped(spread(result, lane_shape), extent(place))
    return [canvas.value() for canvas in canvases]


def _gathered(lanes: Datum) -> Datum:
    """The lanes of one step lie a row apart, and the body may read them several times."""
    return rearranged(np.ascontiguousarray, lanes) if lanes.ndim else lanes
