"""Draws the values of a float or complex argument."""

from __future__ import annotations

import math

import numpy as np

from mlirguard.inputs.argument_needs import Argument, Caution
from mlirguard.inputs.dialects import Domain
from mlirguard.inputs.filling import Sampler, along, fill, lanes_of
from mlirguard.inputs.value_styles import INFINITY, NAN, ZERO, Base, Placing, Style
from mlirguard.ir.formats import format_of
from mlirguard.ir.types import Array

# For an even and an odd argument, at the same place. None leaves the ordinary value.
SPECIAL_PAIRS: tuple[tuple[float | None, float | None], ...] = (
    (math.nan, None),
    (math.inf, -math.inf),
    (-0.0, 0.0),
    (None, math.nan),
    (-math.inf, None),
    (0.0, -0.0),
    (math.inf, math.inf),
    (-0.0, -0.0),
    (0.0, math.inf),
    (None, 0.0),
)
SHORTEST_CONFINED_AXIS = 8
_SPECIAL_SHARE = 0.3
_MOST_SPECIALS = 1 << 14
_DENSITY = 0.875
_SMALL_LANE_SCALE = 2.0**-8
# A sum's standard deviation is kept this many times below the last integer that its type holds.
_HEADROOM = 10
_PAIR = 2
_STAGGER = 8


def confined_axis(argument: Argument, shape: tuple[int, ...]) -> int | None:
    """The best axis along which special values would spoil only a few results."""
    axes = [axis for axis in sorted(argument.fate.confined) if shape[axis] >= SHORTEST_CONFINED_AXIS]
    return max(axes, key=lambda axis: shape[axis], default=None)


def special_count(size: int) -> int:
    """How many of an argument's elements become special."""
    least = min(len(SPECIAL_PAIRS), (size + 1) // 2)
    return min(max(least, int(size * _SPECIAL_SHARE)), _MOST_SPECIALS)


class FloatDraw:
    def __init__(
        self, argument: Argument, style: Style, caution: Caution, seed: int, random: np.random.Generator
    ) -> None:
        self._argument, self._style, self._caution = argument, style, caution
        self._seed, self._random = seed, random
        self._format = format_of(argument.dtype)
        self._sum = argument.fate.sum
        self._domain = argument.usage.domain if style.keeps_domain else Domain.ANY
        if caution.domain is not None and argument.position not in caution.exempt:
            self._domain = caution.domain
        self._top, self._density = self._exact_limits()

    def array(self, shape: tuple[int, ...]) -> Array:
        base = self._style.base
        if base is Base.MIXED:
            array = self._mixed(shape)
        elif base is Base.FRACTIONAL:
            array = self._fill(shape, self._fractions)
        else:
            array = (
                self._pairs(shape)
                if base is Base.SPARSE and self._needs_pairs()
                else self._exact_array(shape)
            )
        if array.size and self._style.placing is not Placing.NOWHERE:
            self._place_specials(array)
        return array

    def _fill(self, shape: tuple[int, ...], sample: Sampler) -> Array:
        def typed(count: int) -> Array:
            values = self._finish(self._staggered(sample(count)))
            if self._argument.dtype.kind == "c":
                values = values + 1j * self._finish(sample(count))
            return values.astype(self._argument.dtype)

        return fill(shape, typed, self._random)

    def _staggered(self, values: Array) -> Array:
        if not self._caution.stagger or self._argument.range is not None:
            return values
        middle = _STAGGER * self._caution.stagger * self._argument.position
        return np.asarray(middle + np.clip(values, -_STAGGER / 2, _STAGGER / 2))

    def _finish(self, values: Array) -> Array:
        low, high = self._argument.range or (-math.inf, math.inf)
        if self._argument.range is not None:
            low, high = self._rounded_inward(low, high)
        if "e8m0" in self._argument.dtype.name:
            # This type has neither a sign nor a zero.
            values = np.maximum(np.abs(values), 2.0**-8)
        return np.clip(values, max(low, -self._format.largest), min(high, self._format.largest))

    def _rounded_inward(self, low: float, high: float) -> tuple[float, float]:
        def step(bound: float) -> float:
            magnitude = max(abs(bound), self._format.smallest_normal)
            return 2.0 ** (math.frexp(magnitude)[1] - self._format.bits)

        inner = math.ceil(low / step(low)) * step(low), math.floor(high / step(high)) * step(high)
        return inner if inner[0] <= inner[1] else (low, high)

    def _fractions(self, count: int) -> Array:
        if self._argument.range is not None:
            return self._random.uniform(*self._argument.range, count)
        values = self._random.standard_normal(count)
        low, high = self._style.exponents
        if self._sum is not None and self._sum.is_weight:
            values *= self._weight_scale(1.0)
        elif self._format.bits > 4:
            values *= 2.0**low if low == high else np.exp2(self._random.integers(low, high + 1, count))
        values *= 2.0**self._caution.exponent
        if self._domain in (Domain.UNIT, Domain.SIGNED_UNIT):
            values = values / (1 + np.abs(values))
        return self._signed(values)

    def _exact_limits(self) -> tuple[int, float]:
        """The largest magnitude, and the share of elements other than zero, that keep the sum exact."""
        tops = [top for top in (8, 4, 2, 1) if top <= 2 ** (self._format.bits - 1)]
        dense = 1.0 if self._caution.tameness or self._domain is not Domain.ANY else _DENSITY
        if self._sum is None:
            return tops[0], dense
        terms, factors, capacity = max(self._sum.terms, 1), self._sum.factors, 2.0**self._sum.bits
        cancels = self._sum.cancels and self._domain in (Domain.ANY, Domain.SIGNED_UNIT)
        # The mean square that each factor may have.
        allowed = ((capacity / _HEADROOM) ** 2 / terms) ** (1 / factors) if cancels else capacity / 2 / terms
        for top in tops:
            if _mean_square(top) <= allowed and top**factors <= capacity / _HEADROOM:
                return top, dense
        return 1, 1.0 if self._caution.tameness else min(dense, allowed)

    def _exacts(self, count: int, density: float | None = None) -> Array:
        if self._argument.range is not None:
            low, high = self._argument.range
            step = 2.0 ** math.floor(math.log2((high - low) / (2 * self._top))) if high > low else 0.0
            return (
                np.round(self._random.uniform(low, high, count) / step) * step
                if step
                else np.full(count, low)
            )
        magnitudes = self._random.integers(1, self._top + 1, count) * self._random.choice((-1.0, 1.0), count)
        values = np.where(self._random.random(count) < (density or self._density), magnitudes, 0.0)
        if self._domain in (Domain.UNIT, Domain.SIGNED_UNIT):
            scale = 1 / (2 * self._top)
        else:
            # With halves, rounding to an integer meets its ties.
            scale = 0.5 if self._top > 2 else 1.0
        if self._sum is not None and self._sum.is_weight and self._style.scales_weights:
            scale = min(scale, self._weight_scale(_mean_square(self._top) * self._density**2))
        return self._signed(values * scale * 2.0**self._caution.exponent)

    def _weight_scale(self, mean_square: float) -> float:
        assert self._sum is not None
        scale = 2.0 ** -round(math.log2(max(self._sum.terms, 1) * mean_square) / 2)
        return min(1.0, max(scale, 8 * self._format.smallest_normal))

    def _signed(self, values: Array) -> Array:
        if self._domain in (Domain.ANY, Domain.SIGNED_UNIT):
            return values
        magnitudes: Array = np.abs(values)
        return magnitudes + 1 if self._domain is Domain.ABOVE_ONE else magnitudes

    def _exact_array(self, shape: tuple[int, ...]) -> Array:
        array = self._fill(shape, self._exacts)
        if self._sum is not None and array.size:
            # The first and the last term of a sum are the ones that get dropped, so they are never zero.
            for axis in self._sum.axes or (axis for axis, size in enumerate(shape) if size == max(shape)):
                for edge in (array[along(axis, 0)], array[along(axis, -1)]) if shape[axis] > 8 else ():
                    edge[...] = self._fill(edge.shape, lambda count: self._exacts(count, density=1.0))
        return array

    def _needs_pairs(self) -> bool:
        is_free = self._argument.range is None and self._domain is Domain.ANY and not self._caution.tameness
        return is_free and self._sum is not None and self._sum.is_narrow and self._sum.meets_inexact

    def _pairs(self, shape: tuple[int, ...]) -> Array:
        """Two powers of two in each sum, which then rounds once in any order, whatever the other factor.

        The pairs are dealt out over all the terms, the first and the last among them.
        """
        assert self._sum is not None
        array = np.zeros(shape, self._argument.dtype)
        summed = sorted(self._sum.axes)
        view = np.moveaxis(array, summed, range(len(summed)))
        terms = math.prod(shape[axis] for axis in summed)
        if array.size:
            sums = array.size // terms
            deals = self._random.permuted(np.tile(np.arange(terms), (_PAIR * sums // terms + 1, 1)), axis=1)
            chosen = deals.ravel()[: _PAIR * sums]
            chosen[0], chosen[-1] = 0, terms - 1
            places = np.unravel_index(chosen * sums + np.arange(_PAIR * sums) // _PAIR, view.shape)
            view[places] = self._random.choice((-1.0, -0.5, 0.5, 1.0), _PAIR * sums).astype(array.dtype)
        return array

    def _mixed(self, shape: tuple[int, ...]) -> Array:
        """Mostly fractions, with some exact rows. But where a long sum would blur fractions, the reverse."""
        summed = self._sum.axes if self._sum is not None else frozenset()
        axes = [axis for axis, size in enumerate(shape) if axis not in summed and size > 1]
        axis = confined_axis(self._argument, shape) if axes else None
        axis = axes[0] if axis is None and axes else axis
        is_narrow = self._sum is not None and self._sum.is_narrow
        if (
            self._needs_pairs()
            and _PAIR * math.prod(shape) >= math.prod(shape[axis] for axis in summed) ** 2 / 2
        ):
            # There are enough sums for most terms to be in one of them.
            array = self._pairs(shape)
        else:
            array = self._exact_array(shape) if is_narrow else self._fill(shape, self._fractions)
        if axis is None or not array.size:
            return array
        lanes = lanes_of(shape[axis], self._seed)
        is_weight = self._sum is not None and self._sum.is_weight
        for index in lanes.other:
            lane = array[along(axis, index)]
            lane[...] = self._sparse(lane.shape, axis) if is_narrow else self._fill(lane.shape, self._exacts)
        if self._argument.range is None and self._domain is Domain.ANY and not is_weight and shape[axis] > 4:
            for index in lanes.small:
                array[along(axis, index)] *= np.array(_SMALL_LANE_SCALE, array.dtype)
        return array

    def _sparse(self, shape: tuple[int, ...], lane_axis: int) -> Array:
        """A lane with one fraction in each sum, which then rounds once in any order."""
        assert self._sum is not None
        if self._argument.range is not None or self._domain is Domain.ABOVE_ONE or self._caution.tameness:
            return self._fill(shape, self._exacts)
        summed = [axis - (axis > lane_axis) for axis in self._sum.axes] or list(range(len(shape)))
        place = tuple(
            self._random.integers(size) if axis in summed else slice(None) for axis, size in enumerate(shape)
        )
        lane = np.zeros(shape, self._argument.dtype)
        lane[place] = self._fill(np.shape(lane[place]), self._fractions)
        return lane

    def _place_specials(self, array: Array) -> None:
        if self._style.placing is Placing.ANYWHERE:
            self._scatter(array)
        elif self._style.placing is Placing.ONCE:
            self._put_one(array, self._argument.position + self._style.turn)
        elif (axis := confined_axis(self._argument, array.shape)) is not None:
            for number, index in enumerate(lanes_of(array.shape[axis], self._seed).special):
                lane = array[along(axis, index)]
                if lane.size == 1:
                    self._put(lane, [0], [self._specials()[number % len(self._specials())]])
                elif number % 2:
                    self._put_one(lane, number // 2)
                else:
                    self._scatter(lane)

    def _specials(self) -> list[float | None]:
        position = self._argument.position
        column = [pair[position % 2] for pair in SPECIAL_PAIRS]
        # A third and a fourth argument are out of step with the first two.
        shift = position // 2 % len(column)
        return [*column[shift:], *column[:shift], *self._argument.usage.thresholds]

    def _scatter(self, array: Array) -> None:
        count, specials = special_count(array.size), self._specials()
        # Arguments of one size get them in the same places, so that they meet.
        places = np.random.default_rng([self._seed, array.size, self._style.turn]).choice(
            array.size, count, False
        )
        count = max(count, min(len(specials), array.size * 3 // 4))
        places = np.concatenate([places, self._random.integers(0, array.size, count - len(places))])
        ordered = specials[: len(SPECIAL_PAIRS)] * max(1, (count - len(specials)) // len(SPECIAL_PAIRS) + 1)
        ordered += specials[len(SPECIAL_PAIRS) :]
        start = self._style.turn * count
        self._put(array, places, [ordered[(start + number) % len(ordered)] for number in range(count)])

    def _put_one(self, array: Array, turn: int) -> None:
        places = self._random.integers(0, array.size, 2)
        self._put(array, places, [-0.0, -math.inf if turn % 2 else math.inf])

    def _put(self, array: Array, places: Array | list[int], values: list[float | None]) -> None:
        kept = [number for number, value in enumerate(values) if value is not None and self._admits(value)]
        if kept:
            with np.errstate(all="ignore"):
                chosen = np.array([values[number] for number in kept]).astype(array.dtype)
            array.flat[np.asarray(places)[kept]] = chosen

    def _admits(self, value: float) -> bool:
        if (
            self._argument.range is not None
            and not self._argument.range[0] <= value <= self._argument.range[1]
        ):
            return False
        if math.isnan(value):
            return NAN in self._style.specials
        if math.isinf(value):
            return INFINITY in self._style.specials
        return ZERO in self._style.specials if value == 0 else abs(value) <= self._format.largest


def _mean_square(top: int) -> float:
    """Of the integers from 1 to `top`."""
    return (top + 1) * (2 * top + 1) / 6
