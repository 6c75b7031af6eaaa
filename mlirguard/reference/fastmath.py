"""What fast-math flags let a compiler do to an op, acted out in the jittered runs."""

from __future__ import annotations

import functools

import numpy as np

from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, Partial, data_of, poisoned
from mlirguard.reference.values.rounding import F64, Jitter, float_info, jittered, lowest_bit, ulp

# An approximation is judged on operands of these sizes, and on zero.
_MODERATE = (2.0**-40, 2.0**10)
# Its error, as a share of the result. Near zero it shrinks no further.
_APPROXIMATION = 2.0**-19
_NEAR_ZERO = 2.0**-4
# With fewer spare bits than this, a term would round in another order.
_SPARE_BITS = 2


def with_fastmath_freedom(function: Function, is_basic: bool, is_library: bool, adds: bool) -> Function:
    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        jitter = op.machine.jitter
        assert jitter is not None
        flags = {"nsz", "reassoc", "afn"} if "fast" in op.flags else op.flags
        if "nsz" in flags:
            operands = tuple(_with_any_zero(operand, jitter) for operand in operands)
        result = function(op, *operands)
        if type(result) is tuple or not op.type.is_float:
            return result
        floats = [data_of(x).astype(F64) for x in operands if _is_real(data_of(x))]
        if "nsz" in flags:
            result = _with_any_zero(result, jitter)
        if "afn" in flags and is_library:
            result = _approximated(op, result, floats, jitter)
        if "reassoc" in flags and (is_basic or is_library):
            result = _reassociated(op, result, floats, jitter, adds)
        return result

    return evaluate


def _is_real(x: Datum) -> bool:
    return x.dtype.kind not in "biuc"


def _with_data(x: Datum, data: Datum) -> Datum:
    return Partial(data, x.mask) if type(x) is Partial else data[()]


def _with_any_zero(x: Datum, jitter: Jitter) -> Datum:
    value = data_of(x)
    if not _is_real(value) or not (value == 0).any():
        return x
    return _with_data(x, np.where((value == 0) & (jitter.draw(value.shape) < 0), -value, value))


def _approximated(op: Instruction, result: Datum, operands: list[Datum], jitter: Jitter) -> Datum:
    value = data_of(result)
    size = abs(value.astype(F64))
    is_open = ~(size < float(float_info(op.type.dtype).max) / 16)
    for x in operands:
        is_open = is_open | ~((x == 0) | ((abs(x) >= _MODERATE[0]) & (abs(x) <= _MODERATE[1])))
    moved = jittered(value, ~is_open, op.type.dtype, jitter, _APPROXIMATION * np.maximum(size, _NEAR_ZERO))
    # No approximation is taken to leave the side of zero that the result is on.
    moved = np.asarray(np.where(size == 0, value, np.copysign(moved, value)), value.dtype)
    return poisoned(_with_data(result, moved), is_open)


def _reassociated(op: Instruction, result: Datum, operands: list[Datum], jitter: Jitter, adds: bool) -> Datum:
    """In another order, an infinity or a NaN may cancel, and terms that cancel may round first."""
    value = data_of(result)
    is_open = ~functools.reduce(np.logical_and, map(np.isfinite, operands), np.isfinite(value))
    if adds:
        spacing = ulp(np.maximum(*map(abs, operands)), op.type.dtype)
        is_full = np.minimum(*(lowest_bit(np.asarray(x)) for x in operands)) <= spacing * 2**_SPARE_BITS
        moved = jittered(value, is_full & ~is_open, op.type.dtype, jitter, spacing)
        result = _with_data(result, np.asarray(moved))
    return poisoned(result, is_open)
