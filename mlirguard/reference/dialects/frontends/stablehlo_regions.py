"""StableHLO's ops with regions. A region on scalars runs on whole arrays of them at once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mlirguard.reference.checks import checked_shape, defined
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.frontends import whole
from mlirguard.reference.dialects.frontends.stablehlo import listed
from mlirguard.reference.dialects.frontends.stablehlo_layout import addresses
from mlirguard.reference.dialects.frontends.whole import specifies
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import terminators
from mlirguard.reference.values import partial
from mlirguard.reference.values.partial import Canvas, Datum, data_of, mask_of, poisoned, rearranged, spread

terminators("stablehlo.return")


def _are_pointwise(nodes: Iterable[Instruction]) -> bool:
    return all(
        _are_pointwise(node.callee.nodes)
        if node.callee
        else node.name in whole.POINTWISE or node.semantics.prepare is None
        for node in nodes
    )


def _apply(op: Instruction, *arguments: Datum) -> list[Datum]:
    if not _are_pointwise(op.nested()):
        raise op.unsupported(f"the reference cannot run the region of {op}")
    shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
    return [spread(value, shape) for value in op.body.run(list(arguments))]


def _promoted(op: Instruction, values: Sequence[Datum]) -> tuple[list[Datum], list[Datum]]:
    """The two halves of `values`, in the types of the results, which may be wider than their own."""
    dtypes = [op.machine.held(type_) for type_ in op.result_types]
    promoted = list(map(partial.converted, values, dtypes * 2))
    return promoted[: len(dtypes)], promoted[len(dtypes) :]


@specifies("stablehlo.if")
def if_(op: Instruction, condition: Datum) -> Datum:
    return as_result(op.regions[0 if defined(op, condition, "a condition") else 1][0].run([]))


@specifies("stablehlo.case")
def case(op: Instruction, index: Datum) -> Datum:
    chosen = int(defined(op, index))
    return as_result(op.regions[chosen if 0 <= chosen < len(op.regions) else -1][0].run([]))


@specifies("stablehlo.map")
def map_(op: Instruction, *operands: Datum) -> Datum:
    return _apply(op, *operands)[0]


@specifies("stablehlo.reduce")
def reduce(op: Instruction, *operands: Datum) -> Datum:
    """Any tree that keeps the order of the elements is allowed. This one joins neighbours."""
    (inputs, initial), axes = _promoted(op, operands), sorted(op.attribute("dimensions"))
    kept = [axis for axis in range(inputs[0].ndim) if axis not in axes]
    shape = [inputs[0].shape[axis] for axis in kept]
    count = math.prod(inputs[0].shape[axis] for axis in axes)
    rows = [partial.reshaped(partial.transposed(x, axes + kept), [count, *shape]) for x in inputs]
    rows = [partial.joined([spread(first, [1, *shape]), x]) for first, x in zip(initial, rows, strict=True)]
    while (count := rows[0].shape[0]) > 1:
        pairs = _apply(op, *(x[: count - 1 : 2] for x in rows), *(x[1::2] for x in rows))
        rows = [partial.joined([new, x[count - count % 2 :]]) for new, x in zip(pairs, rows, strict=True)]
    return as_result([x[0] for x in rows])


@specifies("stablehlo.reduce_window")
def reduce_window(op: Instruction, *operands: Datum) -> Datum:
    (inputs, totals), rank = _promoted(op, operands), operands[0].ndim
    edges = np.asarray(op.attribute("padding", np.zeros((rank, 2), int))).tolist()
    gaps = [each - 1 for each in listed(op, "base_dilations", 1, rank)]
    geometry = [listed(op, f"window_{name}", 1, rank) for name in ("dimensions", "strides", "dilations")]
    filled = [
        rearranged(lambda a, b: whole.padded(a, edges, b, gaps), *pair)
        for pair in zip(inputs, totals, strict=True)
    ]
    for parts in zip(*(whole.windows(x, *geometry) for x in filled), strict=True):
        totals = _apply(op, *totals, *(part for _, part in parts))
    return as_result(totals)


_SCATTER = (
    *("update_window_dims", "inserted_window_dims", "input_batching_dims"),
    *("scatter_indices_batching_dims", "scatter_dims_to_operand_dims"),
)


@specifies("stablehlo.scatter")
def scatter(op: Instruction, *operands: Datum) -> Datum:
    """An update outside the result is dropped. Where the order of updates matters, the result is open."""
    count = len(op.result_types)
    (inputs, updates), indices = _promoted(op, operands[:count] + operands[count + 1 :]), operands[count]
    shape, sizes = updates[0].shape, inputs[0].shape
    starts, offsets = addresses(op, len(sizes), indices, shape, "scatter_dimension_numbers", _SCATTER)
    flat, inside = np.zeros(shape, np.int64), np.ones(shape, np.bool_)
    for start, offset, size in zip(starts, offsets, sizes, strict=True):
        flat, inside = flat * size + start + offset, inside & (start + offset >= 0) & (start + offset < size)
    taken, targets = np.flatnonzero(inside), np.ravel(flat)

    def applied(order: Datum) -> list[Datum]:
        results = [Canvas.copy_of(partial.reshaped(x, [-1]), x.dtype) for x in inputs]
        values = [partial.reshaped(x, [-1]) for x in updates]
        while order.size:
            first = np.unique(targets[order], return_index=True)[1]
            now, order = order[first], np.delete(order, first)
            new = _apply(op, *(x[targets[now]] for x in results), *(x[now] for x in values))
            for result, value in zip(results, new, strict=True):
                result[targets[now]] = value
        return [partial.reshaped(result.value(), sizes) for result in results]

    repeats = np.bincount(targets[taken], minlength=math.prod(sizes)).reshape(sizes) > 1
    results = applied(taken)
    if op.attribute("unique_indices") or not repeats.any():
        return as_result([poisoned(x, repeats) for x in results])
    pairs = zip(results, applied(taken[::-1]), strict=True)
    return as_result([poisoned(x, repeats & _differ(x, other)) for x, other in pairs])


def _differ(a: Datum, b: Datum) -> Datum:
    """By more than the order of a sum explains."""
    a, b = whole.widened(a), whole.widened(b)
    return a != b if whole.is_integer(a) else ~np.isclose(a, b, rtol=1e-6, atol=0, equal_nan=True)


@specifies("stablehlo.sort")
def sort(op: Instruction, *operands: Datum) -> Datum:
    """An element's place is the number of those before it. Only a stable sort fixes the order of ties."""
    axis = op.attribute("dimension", -1)
    rows = [rearranged(lambda x: np.moveaxis(x, axis, -1), operand) for operand in operands]
    count = rows[0].shape[-1]
    checked_shape(op, (*rows[0].shape, count), np.dtype(np.float64))
    (answer,) = _apply(op, *(side for x in rows for side in (x[..., :, None], x[..., None, :])))
    less = data_of(answer)
    tied, smaller = less == less.swapaxes(-1, -2), (less & ~less.swapaxes(-1, -2)).sum(-2)
    # The comparator must order the row, which `<` does not with a NaN in it.
    is_unordered = (tied != (smaller[..., :, None] == smaller[..., None, :])) | (mask_of(answer) != 0)
    order, results = np.argsort(smaller, -1, kind="stable"), []
    is_stable = op.attribute("is_stable") and not (less & tied).any()
    for row in rows:
        is_open = is_unordered.any((-1, -2))[..., None]
        if not is_stable:
            data = whole.widened(row)
            a, b = data[..., :, None], data[..., None, :]
            is_open = is_open | (tied & ((a != b) | (np.signbit(a.real) != np.signbit(b.real)))).any(-1)
        moved = rearranged(lambda x: np.take_along_axis(x, order, -1), poisoned(row, is_open))
        results.append(rearranged(lambda x: np.moveaxis(x, -1, axis), moved))
    return as_result(results)
