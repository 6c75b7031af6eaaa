"""Rounding to a float type, and the random moves that stand for another, equally legal, rounding."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np

from mlirguard.ir.types import DType
from mlirguard.reference.values.partial import Datum
from mlirguard.support.records import dataclass

F32 = np.dtype(np.float32)
F64 = np.dtype(np.float64)
_LONG = np.dtype(np.longdouble)

# MLIR's rounding modes; 0 is to nearest, ties to even.
_DOWNWARD, _UPWARD, _TOWARD_ZERO = 1, 2, 3


@functools.cache
def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(dtype)


def finer(dtype: DType) -> DType:
    """A type in which to see whether a result of `dtype` was exact."""
    if dtype.kind == "c":
        return np.dtype(np.complex128 if dtype.itemsize == 8 else np.clongdouble)
    return _LONG if dtype.itemsize == 8 else F64


def rounded(x: Datum, dtype: DType) -> Datum:
    """Round once, to nearest. Left alone, ml_dtypes would round to f32 first."""
    if x.dtype == dtype:
        return x
    if dtype.itemsize >= 4 or (x.dtype.kind == "f" and x.dtype.itemsize <= 4):
        return x.astype(dtype)
    if x.dtype.kind in "iu":
        x = x.astype(finer(x.dtype))
    near = x.astype(F32)
    if x.dtype.itemsize > 4:
        # Round to odd, which keeps the second rounding from seeing a false tie.
        inexact = (near != x) & np.isfinite(near)
        bits = near.view(np.uint32) - (inexact & (abs(near) > abs(x))).astype(np.uint32)
        near = (bits | inexact.astype(np.uint32)).view(F32)
    return near.astype(dtype)


def rounded_toward(x: Datum, dtype: DType, mode: int) -> Datum:
    """Round in one of MLIR's other modes."""
    x = x.astype(F64)
    step = ulp(x, dtype)
    units = x / step
    if mode in (_DOWNWARD, _UPWARD, _TOWARD_ZERO):
        whole = {_DOWNWARD: np.floor, _UPWARD: np.ceil, _TOWARD_ZERO: np.trunc}[mode](units)
    else:
        whole = half_away(units)
    largest = float(float_info(dtype).max)
    low = -largest if mode in (_UPWARD, _TOWARD_ZERO) else -np.inf
    high = largest if mode in (_DOWNWARD, _TOWARD_ZERO) else np.inf
    return np.where(np.isfinite(x), np.clip(whole * step, low, high), x).astype(dtype)


def payload(x: Datum) -> Datum:
    """The bits of floats, less the sign."""
    bits = x.view(f"u{x.dtype.itemsize}")
    return bits & (np.iinfo(bits.dtype).max >> 1)


def half_away(x: Datum) -> Datum:
    """To the nearest integer, with ties away from zero."""
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.copysign(1, x), whole)


def ulp(x: Datum, dtype: DType) -> Datum:
    """The spacing of `dtype` at the f64 values `x`."""
    info = float_info(dtype)
    exponent = np.where(x == 0, info.minexp, np.maximum(np.frexp(x)[1] - 1, info.minexp))
    return np.ldexp(1.0, exponent - info.nmant)


class Jitter:
    """A seeded source of moves, in units of the distance that one rounding can make."""

    def __init__(self, seed: int, scale: float) -> None:
        self._random, self._scale = np.random.default_rng(seed), scale

    def draw(self, shape: tuple[int, ...]) -> Datum:
        spread = self._random.uniform(-0.65, 0.65, shape)
        # At least 0.55 units, or rounding would undo the move.
        return (spread + np.copysign(0.55, spread)) * self._scale


def jittered(x: Datum, moves: Datum, source: DType, jitter: Jitter, distance: Datum = 0.0) -> Datum:
    """Move `x` where `moves` holds: by a unit in the last place of `source`, or by `distance` if larger."""
    if not moves.any():
        return x
    if x.dtype.kind == "c":
        part = float_info(source).dtype
        distance = np.maximum(distance, ulp(abs(x).astype(F64), part))
        result = np.array(x)
        result.real = jittered(x.real, moves, part, jitter, distance)
        result.imag = jittered(x.imag, moves, part, jitter, distance)
        return result
    value = x.astype(F64)
    moved = value + jitter.draw(x.shape) * np.maximum(ulp(value, source), distance)
    # A zero stays one unless it is a sum, and nothing moves past the largest finite value.
    allowed = moves & (abs(moved) <= float(float_info(source).max)) & ((value != 0) | (distance > 0))
    return np.where(allowed, moved.astype(x.dtype), x)


def lowest_bit(x: Datum) -> Datum:
    """The value of the last set bit of each f32 or f64; infinity for zero."""
    magnitude = abs(x)
    bits = magnitude.view(f"u{x.dtype.itemsize}")
    fraction = bits & ((1 << float_info(x.dtype).nmant) - 1)
    lowest = magnitude - ((bits & (bits - 1)) * (fraction != 0)).view(x.dtype)
    return np.where(bits == 0, np.inf, lowest)


@dataclass
class Terms:
    """What decides the rounding error of a sum, for each of many sums."""

    total: Datum
    squares: Datum
    # How many terms are not zero.
    count: Datum
    # Every term is a multiple of this.
    quantum: Datum

    def __add__(self, other: Terms) -> Terms:
        quantum = np.minimum(self.quantum, other.quantum)
        return Terms(
            self.total + other.total, self.squares + other.squares, self.count + other.count, quantum
        )


def jittered_sum(result: Datum, start: Datum, terms: Terms, source: DType, jitter: Jitter) -> Datum:
    """Move `result`, which is `start` plus `terms`, as another order of rounding to `source` would."""
    start = start.astype(F64)
    total, squares, count = (x.astype(F64) for x in (terms.total, terms.squares, terms.count))
    epsilon = float(float_info(source).eps)
    # Partial sums wander about the line from start to end; by Cauchy-Schwarz they never pass `bound`.
    bound = abs(start) + np.sqrt(count * squares)
    wander = abs(start) + np.maximum(abs(total), abs(total) / 2 + 2.5 * np.sqrt(squares))
    exact = np.minimum(bound, wander) * epsilon <= 2 * np.minimum(terms.quantum, lowest_bit(start))
    if terms.total.dtype.itemsize > source.itemsize:
        exact = exact | ((count == 1) & (start == 0) & (total.astype(source).astype(F64) == total))
    partial_squared = start * start + start * total + total * total / 3 + squares / 6
    deviation = 0.21 * epsilon * np.sqrt(count * partial_squared + squares)
    # Errors add up, and do not cancel, when the terms are all alike or too small to change the sum.
    likeness = total * total / np.maximum(count * squares, 1e-300)
    lost = np.maximum(1 - 2 / np.maximum(count * epsilon, 2), (likeness > 0.99) * count * epsilon / 8)
    distance = 1.5 * deviation + np.minimum(lost, 1) * likeness * abs(total)
    moved = jittered(result, ~exact & (count > 0) & np.isfinite(distance), source, jitter, distance)
    # Another order may overflow on the way, exact or not.
    overflows = (count + (start != 0) > 2) & (np.minimum(bound, wander) > float(float_info(source).max))
    overflows &= np.isfinite(total) & np.isfinite(start)
    return np.where(overflows, np.nan, moved).astype(moved.dtype) if overflows.any() else moved
