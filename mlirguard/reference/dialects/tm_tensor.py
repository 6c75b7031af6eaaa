"""torch-mlir's tm_tensor dialect, on tensors and on memrefs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirguard.reference import memory
from mlirguard.reference.checks import checked_indices, defined, require_same_shape
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.linalg import softmax_along
from mlirguard.reference.fast import matmul
from mlirguard.reference.fast.folding import combiner, fold
from mlirguard.reference.fast.lanes import fits_lanes, whole_body
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.values.partial import (
    Canvas,
    Datum,
    chosen,
    data_of,
    mask_of,
    poisoned,
    rearranged,
    reshaped,
    spread,
    stacked,
)
from mlirguard.reference.values.rounding import jittered_sum

terminators("tm_tensor.yield")


def _apply(op: Instruction, *arguments: Datum) -> Datum:
    """The op's region, on lanes."""
    if not op.cached(fits_lanes):
        raise op.unsupported(f"the reference cannot run the region of {op}")
    cone = op.cached(whole_body)
    shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
    return spread(cone.run([arguments[i] for i in cone.arguments])[0], shape)


def _along(op: Instruction, operand: Datum) -> Datum:
    """An operand with the op's dimension first."""
    return rearranged(lambda x: np.moveaxis(x, op.attribute("dimension"), 0), memory.read(op, operand, ...))


def _back(op: Instruction, value: Datum) -> Datum:
    return rearranged(lambda x: np.moveaxis(x, 0, op.attribute("dimension")), value)


def _deliver(op: Instruction, values: Sequence[Datum], outputs: Sequence[Datum]) -> Datum:
    return as_result([memory.deliver(op, *pair) for pair in zip(values, outputs, strict=True)])


@executes("tm_tensor.scan")
def scan(op: Instruction, source: Datum, output: Datum, accumulator: Datum) -> Datum:
    values, initial = _along(op, source), memory.read(op, accumulator, ...)
    count = values.shape[0]
    if not count:
        return as_result([output, accumulator])
    is_inclusive = op.attribute("inclusive")
    totals = [values[0] if is_inclusive else initial]
    for i in range(1, count):
        totals.append(_apply(op, totals[-1], values[i if is_inclusive else i - 1]))
    # The lowering leaves the accumulator alone unless the region runs.
    return _deliver(
        op, [_back(op, stacked(totals)), totals[-1] if count > 1 else initial], [output, accumulator]
    )


@executes("tm_tensor.scatter")
def scatter(op: Instruction, updates: Datum, indices: Datum, original: Datum) -> Datum:
    """Updates with the same address are applied in order, so in as many rounds as one address has."""
    values, starts = memory.read(op, updates, ...), defined(op, memory.read(op, indices, ...))
    require_same_shape(op, values.shape[:1], starts.shape[:1])
    # Rank 0 has one address too.
    shape, dtype = original.shape or (1,), op.machine.held(op.operand_types[2])
    result = Canvas.copy_of(reshaped(memory.read(op, original, ...), shape), dtype)
    _, *within = np.indices(values.shape, sparse=True)
    key: list[Datum] = [np.int64(0)] * (len(shape) - len(within)) + within
    for position, axis in enumerate(op.attribute("dimension_map")):
        key[axis] = key[axis] + starts[:, position].astype(np.int64).reshape(-1, *[1] * len(within))
    lanes = checked_indices(op, shape, [np.broadcast_to(index, values.shape).ravel() for index in key])
    if data_of(values).size:
        flat, addresses = rearranged(np.ravel, values), np.ravel_multi_index(lanes, shape)
        order = np.argsort(addresses, kind="stable")
        ascending = np.sort(addresses)
        rounds = np.arange(order.size) - np.searchsorted(ascending, ascending)
        by_round = order[np.argsort(rounds, kind="stable")]
        for now in np.split(by_round, np.cumsum(np.bincount(rounds))[:-1]):
            place = tuple(index[now] for index in lanes)
            result[place] = _apply(op, flat[now], result[place])
    return _deliver(op, [reshaped(result.value(), original.shape)], [original])


def _product(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    """A matrix product over the last two dimensions."""
    require_same_shape(op, (*lhs.shape[:-2], lhs.shape[-1]), rhs.shape[:-1])
    machine, type_ = op.machine, op.operand_types[0]
    start = np.zeros((*lhs.shape[:-1], rhs.shape[-1]), machine.held(type_))
    if 0 in lhs.shape or 0 in rhs.shape:
        return start
    machine.note_sum(lhs.shape[-1])
    if not machine.fast:
        terms = combiner(op, "arith.mulf", type_)(lhs[..., None], rhs[..., None, :, :])
        return fold(op, "arith.addf", type_, start, rearranged(lambda x: np.moveaxis(x, -2, 0), terms))
    a, b, zeros = (data_of(x).reshape(-1, *x.shape[-2:]) for x in (lhs, rhs, start))
    total = matmul.accumulator(zeros, start.dtype, machine.in_order)
    total.add(a, b)
    result = machine.note_nans(total.result(), type_)
    if machine.jitter is not None:
        result = jittered_sum(result, zeros, matmul.terms_of(a, b, type_.dtype), type_.dtype, machine.jitter)
    is_open = mask_of(lhs).any(axis=-1, keepdims=True) | mask_of(rhs).any(axis=-2, keepdims=True)
    return poisoned(result.reshape(start.shape), is_open)


def _require_plain_attention(op: Instruction) -> None:
    if any(op.attribute(name) for name in ("scale", "is_causal")):
        raise op.unsupported(f"the reference cannot run {op} with its own scale or causal mask")


@executes("tm_tensor.attention", check=_require_plain_attention)
def attention(op: Instruction, *operands: Datum) -> Datum:
    """softmax(query key^T / sqrt(depth) + mask) value. A row that is wholly masked gives zeros."""
    query, key, value, *mask = (memory.read(op, operand, ...) for operand in operands[:-1])
    type_ = op.operand_types[0]
    zero, lowest, scale = np.array([0, -np.inf, query.shape[-1] ** 0.5]).astype(op.machine.held(type_))
    weights = _product(op, query, rearranged(lambda x: x.swapaxes(-1, -2), key))
    weights = combiner(op, "arith.divf", type_)(weights, scale)
    for bias in mask:
        require_same_shape(op, bias.shape, weights.shape)
        term = chosen(bias, zero, lowest) if bias.dtype.kind == "b" else bias
        weights = combiner(op, "arith.addf", type_)(weights, term)
    is_masked = (data_of(weights) == lowest).all(axis=-1, keepdims=True)
    weights = chosen(is_masked, zero, softmax_along(op, weights, weights.ndim - 1))
    return _deliver(op, [_product(op, weights, value)], operands[-1:])


@executes("tm_tensor.sort")
def sort(op: Instruction, *operands: Datum) -> Datum:
    """The lowering's bubble sort, which decides the order of ties and NaNs.

    Its comparison j of pass i needs only those before it in 2i + j, so each such diagonal is one step.
    """
    held = [op.machine.held(type_) for type_ in op.operand_types]
    arrays = [Canvas.copy_of(_along(op, x), dtype) for x, dtype in zip(operands, held, strict=True)]
    count = arrays[0].shape[0]
    is_open = np.zeros(arrays[0].shape[1:], np.bool_)
    for step in range(3 * count - 3):
        first = max(step % 2, step - 2 * (count - 1))
        low = slice(first, min(step, count - 2) + 1, 2)
        high = slice(first + 1, low.stop + 1, 2)
        pairs = [(array[low], array[high]) for array in arrays]
        in_order = _apply(op, *(value for pair in pairs for value in pair))
        is_open = is_open | mask_of(in_order).any(axis=0)
        for array, (a, b) in zip(arrays, pairs, strict=True):
            array[low], array[high] = chosen(data_of(in_order), a, b), chosen(data_of(in_order), b, a)
    return _deliver(op, [_back(op, poisoned(array.value(), is_open)) for array in arrays], operands)


@executes("tm_tensor.topk")
def topk(op: Instruction, *operands: Datum) -> Datum:
    """Each value, with its index, is carried along the outputs and swapped with every one that it beats."""
    inputs, outputs = operands[:-2], operands[-2:]
    values = _along(op, inputs[0])
    given = _along(op, inputs[1]) if len(inputs) > 1 else None
    best, places = ([rows[i] for i in range(rows.shape[0])] for rows in (_along(op, x) for x in outputs))
    index_type = op.operand_types[-1].element
    for step in range(values.shape[0] if best else 0):
        value, place = values[step], index_type.dtype.type(step) if given is None else given[step]
        for k in range(len(best)):
            wins, loses = _apply(op, value, best[k]), _apply(op, best[k], value)
            is_earlier = poisoned(
                data_of(place) < data_of(places[k]), (mask_of(place) | mask_of(places[k])) != 0
            )
            takes_place = chosen(wins, np.True_, chosen(loses, np.False_, is_earlier))
            best[k], value = chosen(wins, value, best[k]), chosen(wins, best[k], value)
            places[k], place = chosen(takes_place, place, places[k]), chosen(takes_place, places[k], place)
    if not best:
        return as_result(outputs)
    return _deliver(op, [_back(op, stacked(rows)) for rows in (best, places)], outputs)
