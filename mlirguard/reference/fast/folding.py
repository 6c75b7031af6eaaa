"""Folds many terms into an accumulator with one binary op, without a Python loop over the terms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlirguard.reference.elementwise import with_fastmath
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import build
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import (
    DEFINED,
    OPEN,
    ZERO_SIGN,
    Datum,
    Partial,
    compact,
    converted,
    data_of,
    mask_of,
    partial,
)
from mlirguard.reference.values.rounding import F64, Jitter, Terms, jittered, jittered_sum, lowest_bit, ulp
from mlirguard.reference.values.types import ValueType


class Folding(NamedTuple):
    """How a binary op combines many terms."""

    # The value that changes nothing, or a function from the width to it.
    identity: float | Callable[[int], int]
    # For an op that rounds, so that the order counts: NumPy's own.
    in_order: np.ufunc | None = None
    # For a sum, the op that makes its terms in a matrix product.
    multiplier: str | None = None


# The ops that can be folded. Their dialect enters them.
FOLDINGS: dict[str, Folding] = {}
_WIDE_ENOUGH_TO_LOOP = 256


def combiner(op: Instruction, name: str, type_: ValueType) -> Function:
    """The binary op `name`, on arrays of the elements of `type_`."""
    return build(op, name, (type_.element, type_.element), type_.element)


def identity(op: Instruction, name: str, type_: ValueType) -> Datum:
    value = FOLDINGS[name].identity
    if type_.is_float:
        return np.array(value).astype(op.machine.held(type_))[()]
    return wrapped(np.int64(value(type_.width) if callable(value) else value), type_)


def fold(op: Instruction, name: str, type_: ValueType, start: Datum, terms: Datum) -> Datum:
    """Combine `start` with `terms[0]`, that with `terms[1]`, and so on."""
    if op.machine.algebra is not None:
        return op.machine.algebra.fold(op, name, type_, start, terms)
    combine = combiner(op, name, type_)
    if not op.machine.fast:
        return functools.reduce(combine, (terms[i] for i in range(terms.shape[0])), start)
    if (ufunc := FOLDINGS[name].in_order) is not None:
        return _fold_in_order(op, ufunc, type_, start, terms)
    # The others give the same in any order, so halve the terms.
    while (count := terms.shape[0]) > 1:
        if count % 2:
            start = combine(start, terms[count - 1])
        terms = combine(terms[: count // 2], terms[count // 2 : count // 2 * 2])
    return combine(start, terms[0])


def undefined_in_sum(result: Datum, mask: Datum) -> Datum:
    """`result`, of a sum or product whose operands have between them the bits of `mask`."""
    is_open = mask > ZERO_SIGN
    if result.dtype.kind in "biu":
        return partial(result, is_open * OPEN)
    return partial(result, np.where(is_open, OPEN, np.where(data_of(result) == 0, mask, DEFINED)))


def _fold_in_order(op: Instruction, ufunc: np.ufunc, type_: ValueType, start: Datum, terms: Datum) -> Datum:
    machine, count = op.machine, terms.shape[0]
    dtype = machine.held(type_)
    first, rest = data_of(converted(start, dtype)), data_of(converted(terms, dtype))
    if count < 4 or rest.size >= count * _WIDE_ENOUGH_TO_LOOP:
        result = first
        for term in rest:
            result = ufunc(result, term)
    else:
        # Unlike `reduce`, `accumulate` never regroups.
        head = np.broadcast_to(first, rest.shape[1:])[None]
        result = ufunc.accumulate(np.concatenate([head, rest]), axis=0)[-1]
    if machine.jitter is not None:
        result = _moved(ufunc, type_, result, first, rest, machine.jitter)
    machine.note_nans(result, type_)
    if op.flags:
        result = with_fastmath(op, result)
    if type(start) is Partial or type(terms) is Partial:
        return undefined_in_sum(
            result, mask_of(start) | np.bitwise_or.reduce(compact(mask_of(terms)), axis=0)
        )
    return result


def _moved(
    ufunc: np.ufunc, type_: ValueType, result: Datum, start: Datum, terms: Datum, jitter: Jitter
) -> Datum:
    values = terms.astype(F64)
    if ufunc is np.add:
        summary = Terms(
            values.sum(0), (values * values).sum(0), (values != 0).sum(0), lowest_bit(values).min(0)
        )
        return jittered_sum(result, start, summary, type_.dtype, jitter)
    # A product is exact if the odd parts of its factors, multiplied, fit the significand.
    odd = (
        np.prod(abs(values) / lowest_bit(values), axis=0)
        * abs(start.astype(F64))
        / lowest_bit(start.astype(F64))
    )
    distance = ulp(result.astype(F64), type_.dtype) * 0.45 * np.sqrt(len(values))
    return jittered(result, (ulp(odd, type_.dtype) > 1) & (result != 0), type_.dtype, jitter, distance)
