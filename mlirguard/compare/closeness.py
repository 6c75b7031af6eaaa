"""Compares two arrays under a fixed tolerance, a slab at a time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mlirguard.ir.formats import bits_of, format_of, is_discrete, sample_of, slabs, widen
from mlirguard.ir.types import Array, DType
from mlirguard.support.records import dataclass

# In units of a type's epsilon: what another libm may differ by; and the most that a long sum adds.
_LIBM = 8
_MOST_FOR_A_SUM = 256
# In a narrow type, a wider computation's last bit tips a few roundings: this many, by this much.
_TIPPED_SHARE = 1 / 16
_TIPPED = 2
_F32 = format_of(np.dtype(np.float32))


class Allowance(NamedTuple):
    """An error passes up to `absolute + relative * |wanted|`."""

    relative: float = 0.0
    absolute: float = 0.0
    signed_zero: bool = False
    # The share of elements that may use it. The others are held to `usual`.
    share: float = 1.0
    usual: Allowance | None = None
    # Whether even a difference below the smallest normal number counts.
    is_strict: bool = False

    def of(self, wanted: Array) -> Array:
        bound: Array = self.absolute + self.relative * np.abs(np.where(np.isfinite(wanted), wanted, 0))
        return bound


@dataclass
class Agreement:
    """How one array compared."""

    compared: int = 0
    # Of those compared: how many the source gives as NaN.
    nans: int = 0
    largest_error: float = 0.0
    # True where an element is wrong; None if none is.
    wrong: Array | None = None
    # An error of this share of a typical value would have been seen.
    resolution: float = 0.0
    # The resolution comes from rounding noise, and not from a fixed tolerance.
    is_noisy: bool = False


def negligible(dtype: DType) -> float:
    """A target may flush a float below this to zero. In types of a byte, such values are ordinary."""
    return format_of(dtype).smallest_normal if dtype.itemsize > 1 else 0.0


def typical_magnitude(array: Array) -> float:
    """The median of the distinct magnitudes, so that a mask of -1e30 or of zeros counts once."""
    magnitudes = np.abs(widen(sample_of(array)))
    magnitudes = np.sort(magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)])
    distinct = magnitudes[np.diff(magnitudes, prepend=0) > 0]
    return float(distinct[(len(distinct) - 1) // 2]) if len(distinct) else 0.0


def tight_allowance(wanted: Array, undefined: Array | None, longest_sum: int, signed_zero: bool) -> Allowance:
    """What the last bits of a correct result differ by, in a computation that is not ill-conditioned."""
    if is_discrete(wanted.dtype):
        return Allowance()
    own = format_of(wanted.dtype)
    typical = typical_magnitude(wanted if undefined is None else sample_of(wanted)[~sample_of(undefined)])
    units = _LIBM + min(2 * math.sqrt(longest_sum), _MOST_FOR_A_SUM)
    relative = units * (_F32 if own.is_narrow else own).epsilon
    usual = Allowance(relative, relative * typical + own.smallest_normal * own.epsilon, signed_zero)
    if not own.is_narrow:
        return usual
    tipped = _TIPPED * own.epsilon
    absolute = tipped * max(typical / 2, own.smallest_normal)
    return Allowance(tipped, absolute, signed_zero, _TIPPED_SHARE, usual)


def compare_within(got: Array, wanted: Array, undefined: Array | None, allowance: Allowance) -> Agreement:
    """NaN equals NaN. Integers and booleans must be equal, whatever the allowance."""
    agreement = Agreement()
    unusual = 0
    for slab in slabs(wanted.shape):
        left, right = got[slab], wanted[slab]
        differs = left != right if is_discrete(right.dtype) else bits_of(left) != bits_of(right)
        is_nan = None if is_discrete(right.dtype) else np.isnan(right)
        agreement.compared += right.size
        if undefined is not None:
            defined = ~undefined[slab]
            differs &= defined
            is_nan = None if is_nan is None else is_nan & defined
            agreement.compared -= right.size - int(np.count_nonzero(defined))
        agreement.nans += 0 if is_nan is None else int(np.count_nonzero(is_nan))
        if is_nan is not None and differs.any():
            left, right = widen(left[differs]), widen(right[differs])
            errors = errors_of(left, right)
            errors[errors < (0 if allowance.is_strict else negligible(wanted.dtype))] = 0
            agreement.largest_error = max(
                agreement.largest_error, float(errors[np.isfinite(errors)].max(initial=0))
            )
            unusual += int(np.count_nonzero(errors > (allowance.usual or allowance).of(right)))
            differs[differs] = (errors > allowance.of(right)) | (
                allowance.signed_zero & zeros_differ(left, right)
            )
        if differs.any():
            agreement.wrong = np.zeros(wanted.shape, bool) if agreement.wrong is None else agreement.wrong
            agreement.wrong[slab] = differs
    if (
        allowance.usual is not None
        and agreement.wrong is None
        and unusual > allowance.share * agreement.compared
    ):
        return compare_within(got, wanted, undefined, allowance.usual)
    if not is_discrete(wanted.dtype):
        agreement.resolution = allowance.relative or allowance.absolute / (typical_magnitude(wanted) or 1.0)
    return agreement


def errors_of(got: Array, wanted: Array) -> Array:
    """Distances between widened values: 0 from NaN to NaN, and infinite from NaN to anything else."""
    if wanted.dtype.kind == "c":
        return np.hypot(errors_of(got.real, wanted.real), errors_of(got.imag, wanted.imag))
    with np.errstate(all="ignore"):
        distance = np.abs(got - wanted)
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return np.where(same, 0.0, np.where(np.isnan(distance), np.inf, distance))


def zeros_differ(got: Array, wanted: Array) -> Array:
    differ: Array = (got == 0) & (wanted == 0) & (np.signbit(got.real) != np.signbit(wanted.real))
    return differ
