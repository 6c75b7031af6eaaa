"""Draws the values of an integer or boolean argument."""

from __future__ import annotations

import math

import numpy as np

from mlirguard.inputs.argument_needs import TAMEST, Argument, Caution
from mlirguard.inputs.dialects import Domain
from mlirguard.inputs.filling import fill
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.inputs.value_styles import Base, Placing, Style
from mlirguard.ir.bindings import ir
from mlirguard.ir.formats import integer_range
from mlirguard.ir.types import Array, element_type

_COUNT_LIMIT = 6
_SPREAD = 100
_WIDE_SPREAD = 1 << 20
# The span of data at each tameness from 2 on. At 1 there are no extremes, zeros or repeated indices.
_TAME_SPANS = {2: (1, 30), 3: (1, 7), 4: (1, 3), 5: (1, 1), TAMEST: (0, 0)}


def draw_integers(
    argument: Argument,
    shape: tuple[int, ...],
    index_limit: int | None,
    style: Style,
    caution: Caution,
    random: np.random.Generator,
) -> Array:
    """`index_limit` is the size of the shortest axis that the argument indexes, if it indexes any."""
    if argument.is_flag and argument.range is None:
        truth = {TAMEST - 1: 1.0, TAMEST: 0.0}.get(caution.tameness, style.truth)
        return fill(shape, lambda count: random.random(count) < truth, random)
    size, usage = math.prod(shape), argument.usage
    low, high = _span(argument, size, index_limit, style, caution)
    repeats = style.base is Base.EXACT and not caution.tameness

    def sample(count: int) -> Array:
        values = _distinct(low, high, count, random) if not repeats else _uniform(low, high, count, random)
        if (usage.is_divisor or caution.tameness == 1) and not usage.is_count and low < high:
            values[values == 0] = high or low
        return values.astype(argument.dtype)

    array = fill(shape, sample, random)
    if style.placing is not Placing.NOWHERE and not caution.tameness and size:
        _place_edges(array, argument, style, random)
    return array


def _span(
    argument: Argument, size: int, index_limit: int | None, style: Style, caution: Caution
) -> tuple[int, int]:
    usage, tameness = argument.usage, caution.tameness
    least, greatest = allowed_integers(argument.type, argument.range)
    if argument.range is not None:
        return least, greatest
    if usage.is_count:
        limit = index_limit or _COUNT_LIMIT
        limit = (limit, limit, (limit + 1) // 2, (limit + 3) // 4, min(limit, 3), min(limit, 2), 1)[tameness]
        # Frameworks count a negative index from the end, after a comparison with zero.
        wraps = index_limit and 0 in usage.thresholds and style.placing is Placing.ANYWHERE and not tameness
        low = -limit if wraps else int(usage.is_divisor)
        high = max(low, limit - 1)
    elif usage.is_shift and tameness < 2:
        low, high = 0, (greatest - least).bit_length() - 1
    elif tameness in _TAME_SPANS:
        low, high = _TAME_SPANS[tameness]
    else:
        spread = (
            _WIDE_SPREAD if not style.keeps_domain and size > 1 else max(_SPREAD, min(size, _WIDE_SPREAD))
        )
        spread = 3 if style.base is Base.EXACT else 12 if style.exponents[1] < 0 else spread
        is_positive = style.keeps_domain and (caution.domain or usage.domain) is not Domain.ANY
        low, high = (1 if is_positive else -spread), spread
        high *= 1 + (least == 0)
    return min(max(low, least), greatest), max(min(high, greatest), least)


def _uniform(low: int, high: int, count: int, random: np.random.Generator) -> Array:
    return random.integers(low, high, count, np.uint64 if high >> 63 > 0 else np.int64, endpoint=True)


def _distinct(low: int, high: int, count: int, random: np.random.Generator) -> Array:
    """No value comes twice until all have come once, so that a misplaced element shows."""
    span = high - low + 1
    if span > 1 << 32 or high >> 62 > 0:
        return _uniform(low, high, count, random)
    if count <= span:
        return low + random.choice(span, count, replace=False)
    rounds = np.tile(np.arange(low, high + 1), (count // span + 1, 1))
    return random.permuted(rounds, axis=1).ravel()[:count]


def _place_edges(array: Array, argument: Argument, style: Style, random: np.random.Generator) -> None:
    """An integer's special values: the ends of its type, and the constants that it is compared with."""
    usage = argument.usage
    if usage.is_count or usage.is_shift or argument.is_flag:
        return
    least, greatest = allowed_integers(argument.type, argument.range)
    edges = [int(threshold) + offset for threshold in usage.thresholds for offset in (0, 1, -1)]
    if not isinstance(element_type(argument.type), ir.IndexType):
        lowest, highest = integer_range(argument.type)
        edges = [highest, lowest, *([] if usage.is_divisor else [-1, 0]), highest - 1, lowest + 1, *edges]
    edges = [edge for edge in edges if least <= edge <= greatest and (edge or not usage.is_divisor)]
    if edges:
        count = min((array.size + 1) // 2, max(len(edges), min(array.size // 4, 1 << 12)))
        count = min(count, len(edges)) if style.placing is Placing.CONFINED else count
        chosen = np.roll(np.array(edges, array.dtype), -style.turn * count - argument.position)
        array.flat[random.choice(array.size, count, replace=False)] = np.resize(chosen, count)
