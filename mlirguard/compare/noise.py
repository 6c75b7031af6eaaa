"""The last rung: how far rounding alone moves each element, and whether a result stays within that."""

from __future__ import annotations

import numpy as np

from mlirguard.compare.closeness import (
    Agreement,
    Allowance,
    errors_of,
    negligible,
    typical_magnitude,
    zeros_differ,
)
from mlirguard.ir.formats import format_of, is_discrete, sample_of, widen
from mlirguard.ir.types import Array, DType

# One element may stray this many standard deviations, and more while they rest on few samples.
_DEVIATIONS = 5.0
_FEW_SAMPLES = 4
# Many elements together may stray this many, as a root mean square; more if they move as one.
_DEVIATIONS_TOGETHER = 1.5
_DEVIATIONS_AS_ONE = 3.0
_PATTERNS_KEPT = 16
_MANY = 32
# The weight, in samples, with which the noise of the whole array is lent to each element.
_LENT_SAMPLES = 2
# The error of the code as written counts as this share of a deviation. It may be a bias, as when a
# sum stops growing, and no jitter shows a bias.
_WRITTEN_WEIGHT = 0.75
# The farthest that any jittered run strayed counts as this share. Where a result hangs on a tie, one run
# in many jumps, and a correct result may jump as far.
_FARTHEST_WEIGHT = 0.51
# An element that can move by more than its own size, and this many typical values, is near a pole.
_POLE = 2.0
# In epsilons, on either side of the largest finite number.
_BRINK = 2
# Another order of the same sums may err this many times as much.
_OTHER_ORDER = 2.0
# Two implementations each have an error like the measured one, and one run does not show the largest.
OWN_ERRORS = 4


def resolution_if_as_close(got: Array, expected: Array, wide: Array) -> float | None:
    """None unless the errors against the f64 result, in order of size, are much like those of `expected`."""
    usual, errors = (np.sort(errors_of(widen(each), widen(wide)), axis=None) for each in (expected, got))
    typical = typical_magnitude(expected) or 1.0
    bounds = format_of(got.dtype).epsilon * typical + _OTHER_ORDER * np.maximum(usual, np.median(usual))
    is_as_close = np.isfinite(bounds).all() and (errors <= bounds).all()
    return float(bounds[0] / typical) if is_as_close else None


def rounds_alike(own: Array, other: Array, wide: Array) -> bool:
    """Whether `own` is about as near to `wide` as `other` is, which `wide` recomputes in more bits."""
    if not (own.size and own.shape == other.shape == wide.shape and wide.itemsize > own.itemsize):
        return False
    with np.errstate(invalid="ignore"):
        ours, theirs = (np.quantile(errors_of(widen(each), wide), (0.5, 1)) for each in (own, other))
    return bool(np.all(ours <= OWN_ERRORS * theirs))


def _may_overflow(wide: Array, dtype: DType) -> Array | bool:
    """Where one more rounding, or one less, decides between the largest number and infinity."""
    if is_discrete(dtype) or dtype.kind == "c":
        return False
    own = format_of(dtype)
    is_near = abs(abs(wide) / own.largest - 1) < _BRINK * own.epsilon
    return np.asarray(is_near & (wide.astype(dtype).astype(wide.dtype) != wide))


class Noise:
    """Correct results for one array, gathered around the one that was computed in f64."""

    def __init__(self, expected: Array, undefined: Array | None, wide: Array | None) -> None:
        self._dtype = expected.dtype
        self._is_discrete = is_discrete(expected.dtype)
        self._expected = expected.reshape(-1)
        self._defined = np.ones(expected.size, bool) if undefined is None else ~undefined.reshape(-1)
        self._center = widen(self._expected)
        # Where correct results disagree on NaN, infinity or definedness, so that any value will do.
        self._open = np.zeros(expected.size, bool)
        self._always_same = np.ones(expected.size, bool)
        if wide is not None:
            with np.errstate(all="ignore"):
                self._note_kind(wide.reshape(-1).astype(self._dtype))
                self._open |= _may_overflow(wide.reshape(-1), self._dtype)
            self._center = np.where(
                self._open | ~np.isfinite(self._center), self._center, widen(wide.reshape(-1))
            )
        self._squares = np.zeros(expected.size)
        self._reach = np.zeros(expected.size)
        # A lower limit for each deviation.
        self._least = np.zeros(expected.size)
        # Errors are held in this unit, so that their squares do not overflow.
        self._typical = typical_magnitude(self._center[self._defined])
        self._unit = self._typical or 1.0
        # How the first jittered runs moved a sample of the elements, each with its sign.
        self._patterns: list[Array] = []
        self.samples = 0
        self.add_unjittered(expected, None)

    def add_unjittered(self, result: Array, undefined: Array | None) -> None:
        self._least = np.maximum(self._least, _WRITTEN_WEIGHT * self._errors(result, undefined))

    def add_jittered(self, result: Array, undefined: Array | None) -> None:
        errors = self._errors(result, undefined)
        self._squares += errors**2
        self._least = np.maximum(self._least, _FARTHEST_WEIGHT * errors)
        self.samples += 1
        if len(self._patterns) < _PATTERNS_KEPT and not self._is_discrete:
            with np.errstate(all="ignore"):
                moves = (widen(sample_of(result.reshape(-1))) - widen(sample_of(self._expected))).real
            self._patterns.append(np.sign(np.nan_to_num(moves)))

    def add_amplified(self, result: Array, undefined: Array | None) -> None:
        """A run with the largest errors that rounding can plausibly make. It finds jumps and poles."""
        errors = self._errors(result, undefined)
        self._reach = np.maximum(self._reach, errors)
        if not self._is_discrete:
            # Near a pole, as of 1/x, no bound holds.
            self._open |= errors > np.maximum(np.abs(self._center) / self._unit, _POLE)

    def _errors(self, result: Array, undefined: Array | None) -> Array:
        flat = result.reshape(-1)
        self._note_kind(flat)
        if undefined is not None:
            self._open |= undefined.reshape(-1)
        errors = errors_of(widen(flat), self._center) / self._unit
        bounded: Array = np.minimum(np.where(np.isfinite(errors), errors, 0), 1e150)
        return bounded

    def judge(self, got: Array, allowance: Allowance, slack: float = 1.0) -> Agreement:
        """`allowance` is granted on top of the noise, and `slack` multiplies the noise of floats."""
        flat, checked = got.reshape(-1), self._defined & ~self._open
        errors = errors_of(widen(flat), self._center)
        deviation = self._deviation(checked) * (1 if self._is_discrete else slack)
        floor = self._floor(allowance)
        bound = floor + _DEVIATIONS * (1 + _FEW_SAMPLES / max(self.samples, 1)) * deviation
        bound = np.maximum(bound, floor + 1.01 * self._reach * self._unit)
        wrong = checked & (errors > bound)
        if self._is_discrete:
            # f64 cannot tell large integers apart.
            wrong |= checked & self._always_same & (flat != self._expected)
        elif allowance.signed_zero:
            wrong |= checked & self._always_same & zeros_differ(widen(flat), widen(self._expected))
        noisy, together = checked & (deviation > 0) & ~wrong, self._deviations_together()
        if not self._is_discrete and np.count_nonzero(noisy) >= _MANY:
            strays = np.maximum(errors[noisy] - floor[noisy], 0) / deviation[noisy]
            if np.mean(np.minimum(strays, _DEVIATIONS) ** 2) > together**2:
                wrong[noisy] = strays > together
        seen = errors_of(widen(flat), widen(self._expected))[checked]
        return Agreement(
            compared=int(np.count_nonzero(checked)),
            nans=int(np.count_nonzero(checked & np.isnan(self._center))),
            is_noisy=True,
            largest_error=0.0 if self._is_discrete else float(seen[np.isfinite(seen)].max(initial=0)),
            wrong=wrong.reshape(got.shape) if wrong.any() else None,
            resolution=self._resolution(bound, floor + together * deviation, checked),
        )

    def _note_kind(self, flat: Array) -> None:
        if self._is_discrete:
            self._always_same &= flat == self._expected
            return
        values, expected = widen(flat), widen(self._expected)
        errors = errors_of(values, expected)
        self._open |= np.isinf(errors)
        self._always_same &= (errors == 0) & ~zeros_differ(values, expected)

    def _deviations_together(self) -> float:
        """One rounding, such as that of a common factor, may move all elements. Then nothing averages out."""
        patterns = [pattern / np.linalg.norm(pattern) for pattern in self._patterns if pattern.any()]
        if len(patterns) < 2:
            return _DEVIATIONS_TOGETHER + _DEVIATIONS_AS_ONE
        correlations = (np.array(patterns) @ np.array(patterns).T)[np.triu_indices(len(patterns), 1)]
        return _DEVIATIONS_TOGETHER + _DEVIATIONS_AS_ONE * float(np.sqrt(np.mean(correlations**2)))

    def _deviation(self, checked: Array) -> Array:
        """A few samples may all happen to miss, so each element borrows from the noise of the others."""
        samples = max(self.samples, 1)
        own = np.maximum(self._squares / samples, self._least**2)
        ordinary = checked & np.isfinite(self._center)
        if not self._is_discrete and ordinary.any():
            usual = own[ordinary]
            lent = np.partition(usual, (len(usual) - 1) * 2 // 3)[(len(usual) - 1) * 2 // 3]
            own = np.maximum(own, lent * min(1.0, _LENT_SAMPLES / samples))
        deviation: Array = np.sqrt(own) * self._unit
        return deviation

    def _floor(self, allowance: Allowance) -> Array:
        floor = (allowance.usual or allowance).of(self._center)
        if not self._is_discrete:
            own = format_of(self._dtype)
            floor += Allowance(own.epsilon, own.epsilon * own.smallest_normal + negligible(self._dtype)).of(
                self._center
            )
        return floor

    def _resolution(self, alone: Array, together: Array, checked: Array) -> float:
        """The relative error that would have been seen, had all elements had it."""
        counted = self._defined & (self._open | np.isfinite(self._center))
        if not counted.any():
            return 0.0
        bound = together if np.count_nonzero(checked & counted) >= _MANY and not self._is_discrete else alone
        scale = np.maximum(np.abs(np.where(checked & counted, self._center, 0)), self._unit)
        shares = np.sort(np.where(checked, bound / scale, np.inf)[counted])
        return float(shares[(len(shares) - 1) // 2])
