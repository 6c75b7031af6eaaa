"""The rare values of each type. They come in bands of like size, so that large ones hide no small ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from mlirguard.inputs.argument_needs import Argument
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.ir.formats import bits_of, format_of, is_discrete
from mlirguard.ir.types import Array, DType

# An input of up to this many bits gets all its values.
MOST_BITS = 16
# The widths of integer types, and the significant bits of float types.
_WIDTHS = (32, 31, 16, 8, 15, 7, 63, 24, 53, 23, 22, 11, 52, 62, 64, 4)
# Where an exponential leaves the range of f32, f16 and f64.
_EXPONENTIAL_ENDS = (80, 87, 100, 110, 11, 12, 17, 20, 45, 700, 720, 750)
_RANDOM = 12
# Arithmetic on its bits carries into the sign. The ordinary inputs have the usual NaN.
_FULL_NAN = float(np.int64((1 << 63) - 1).view(np.float64))
# In a function with sums, values stay within this root of the type's range.
_ROOT_FOR_SUMS = 5


def part_type(dtype: DType) -> DType:
    part: DType = np.dtype(ml_dtypes.finfo(dtype).dtype)
    return part


def extreme_bands(argument: Argument, reorders: bool, random: np.random.Generator) -> dict[str, Array]:
    if is_discrete(argument.dtype):
        return _integer_bands(argument, random)
    dtype = part_type(argument.dtype)
    bands = _float_bands_for_sums(dtype, random) if reorders else _float_bands(dtype, random)
    # Complex functions are promised no more than their usual formulas give.
    own = format_of(dtype)
    low, high = (own.smallest_normal, own.largest / 16) if argument.dtype.kind == "c" else (0, own.largest)
    typed = {name: _signed([n for n in band if low <= n <= high], dtype) for name, band in bands.items()}
    return {name: band for name, band in typed.items() if band.size}


def _float_bands(dtype: DType, random: np.random.Generator) -> dict[str, list[float]]:
    own = format_of(dtype)
    top, bottom, epsilon = math.log2(own.largest), math.log2(own.smallest_normal), own.epsilon
    powers = [2.0**width for width in _WIDTHS]
    # Halfway between two neighbours in bf16, f16, f32 and f8, of which the lower is even and then odd.
    ties = [1 + odd * 2.0**-bits for bits in (8, 11, 24, 3, 4) if bits < own.bits for odd in (1, 3)]

    def spread(low: float, high: float) -> list[float]:
        exponents = (
            np.linspace(low, high, _RANDOM, endpoint=False) + random.random(_RANDOM) * (high - low) / _RANDOM
        )
        return [2.0 ** float(exponent) for exponent in random.permutation(exponents)]

    def around(values: Sequence[float]) -> list[float]:
        return [value * factor for value in values for factor in (1, 1 - epsilon / 2, 1 + epsilon)]

    return {
        "huge": [
            own.largest**0.75,
            own.largest,
            own.largest / 2,
            2 * own.largest**0.5,
            *spread(top / 2, top),
        ],
        "tiny": [
            own.smallest_normal * 0.3,
            own.smallest_normal,
            own.smallest_normal * epsilon,
            own.smallest_normal * (1 - epsilon),
            own.smallest_normal**0.75,
            *spread(bottom, bottom / 2),
        ],
        "large": [
            *(
                power + offset
                for power in powers
                if power * epsilon <= 1
                for offset in (1, -0.5, 0.5, 1.5, -1)
            ),
            *spread(8, max(min(top, 34), 9)),
            *around([*powers, 65520]),
            *_EXPONENTIAL_ENDS,
        ],
        "small": spread(min(bottom / 2, -8), -6) + spread(-34, -10),
        "whole and halfway": [
            *around([0.5, 1, 1.5, 2.5, 2, *ties]),
            *(0, 3, 4, 3.5, 10, 0.25, 0.75),
            *(math.pi * quarters / 4 for quarters in (1, 2, 4, 6, 8)),
        ],
    }


def _float_bands_for_sums(dtype: DType, random: np.random.Generator) -> dict[str, list[float]]:
    """Of one size, so that no order of a sum overflows, or loses a term in a larger one."""
    reach = min(math.log2(format_of(dtype).largest), 128) // _ROOT_FOR_SUMS
    sizes = {"large": reach, "small": -reach}
    return {name: list(random.uniform(1, 4, 4 * _RANDOM) * 2.0**power) for name, power in sizes.items()}


def _signed(magnitudes: Sequence[float], dtype: DType) -> Array:
    """Each with both signs. The first half already has every magnitude."""
    signs = np.resize([1.0, -1.0], len(magnitudes))
    return _distinct(np.concatenate([signs * magnitudes, -signs * magnitudes]).astype(dtype))


def _distinct(values: Array) -> Array:
    kept: Array = values[np.sort(np.unique(bits_of(values), return_index=True)[1])]
    return kept


def _integer_bands(argument: Argument, random: np.random.Generator) -> dict[str, Array]:
    low, high = allowed_integers(argument.type, None)
    width = (high - low).bit_length()
    if argument.usage.is_shift:
        amounts = [width - 1, width, 0, width + 1, 1, width // 2, 2 * width, -1, 256, *range(2, width)]
        return {"extreme": _wrapped(amounts, argument)}
    powers = [1 << bits for bits in _WIDTHS if bits < width]
    patterns = [int.from_bytes(random.bytes(8), "little") for _ in range(2 * _RANDOM)]
    return {
        "extreme": _wrapped([low, high, low + 1, high - 1, -1, high // 2 + 1, low // 2, high // 3], argument),
        "large": _wrapped(
            [sign * power + offset for offset in (0, 2, -1, 1) for sign in (1, -1) for power in powers],
            argument,
        ),
        "small": _wrapped(
            [sign * n for n in (2, 1, 3, 5, 0, 7, 4, 6, 8, 9, 16) for sign in (1, -1)], argument
        ),
        "random": _wrapped(
            [(n - (1 << 63)) >> int(random.integers(64 - width, 64 - width // 4)) for n in patterns], argument
        ),
    }


def _wrapped(numbers: Sequence[int], argument: Argument) -> Array:
    low, high = allowed_integers(argument.type, None)
    return _distinct(np.array([(n - low) % (high - low + 1) + low for n in numbers or [0]], argument.dtype))


def threshold_band(argument: Argument, thresholds: Sequence[float], reorders: bool) -> Array:
    """Each threshold of the argument's sort, and its neighbours."""
    if is_discrete(argument.dtype):
        whole = [n for n in thresholds if isinstance(n, int)]
        near = [n + offset for n in whole for offset in (0, 1, -1)]
        # A negated one, and those that a narrower type takes for the same.
        near += [m for n in whole for m in (n + (1 << 32), -n, n + (1 << 16), n + (1 << 8), 2 * n)]
        return _wrapped(near, argument) if near else np.empty(0, argument.dtype)
    dtype = part_type(argument.dtype)
    own = format_of(dtype)
    limit = own.largest ** (1 / _ROOT_FOR_SUMS) if reorders else own.largest
    real = [float(n) for n in thresholds if abs(n) <= limit]
    factors = (1, 1 + own.epsilon, 1 - own.epsilon * 0.75)
    near_real = [n * factor for n in real for factor in factors]
    near_real += [n * factor for n in real for factor in (-1, 1.0625, 0.9375, 2)]
    return _distinct(np.clip(np.array(near_real, float), -own.largest, own.largest).astype(dtype))


def corners(argument: Argument, reorders: bool) -> Array:
    """The few values at which the definitions of ops have their special cases."""
    if is_discrete(argument.dtype):
        low, high = allowed_integers(argument.type, None)
        return _wrapped([low, -1, high, 0, 1, 2, -2], argument)
    dtype = part_type(argument.dtype)
    own, plain = format_of(dtype), [0.0, -1, 1, -0.0, -2, 0.5, 3]
    if reorders or argument.dtype.kind == "c":
        return np.array(plain).astype(dtype)
    ends = [math.inf, -math.inf, _FULL_NAN, own.largest, -own.largest, own.smallest_normal * own.epsilon]
    with np.errstate(all="ignore"):
        return np.array([*plain[:3], *ends[:3], *plain[3:], *ends[3:]]).astype(dtype)


def bits_in(argument: Argument) -> int:
    if not is_discrete(argument.dtype):
        return 8 * argument.dtype.itemsize
    low, high = allowed_integers(argument.type, None)
    return (high - low).bit_length()


def from_bits(argument: Argument, patterns: Array) -> Array:
    """One value of the argument's type for each pattern."""
    if is_discrete(argument.dtype):
        lowest = np.uint64(allowed_integers(argument.type, None)[0] % (1 << 64))
        typed: Array = (patterns.astype(np.uint64) + lowest).astype(argument.dtype)
        return typed
    floats = patterns.astype(f"u{argument.dtype.itemsize}").view(argument.dtype)
    # By way of a product, a signalling NaN becomes a quiet one, and unused bits are dropped.
    with np.errstate(all="ignore"):
        return (floats.astype(np.float64) * 1.0).astype(argument.dtype)
