"""Decides which trials a function gets: many if it is cheap, and as few as one if it is not."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlirguard.inputs.argument_needs import Argument
from mlirguard.inputs.floats import SPECIAL_PAIRS, confined_axis, special_count
from mlirguard.inputs.value_styles import (
    ALL_KINDS,
    EXACTS,
    FRACTIONS,
    MIXED,
    SMALL,
    SPARSE,
    SPECIALS,
    UNSCALED,
    WIDE,
    Style,
)
from mlirguard.ir.formats import is_discrete
from mlirguard.support.records import dataclass

# Costs of one run, in multiply-adds.
CHEAP, COSTLY = 2e7, 1.5e8
_MOST_TRIALS = {"cheap": 16, "middling": 8, "costly": 4}
_MOST_FLAG_ROWS = 16
_SEVERAL = (3, 5, 2, 4, 7)
_LARGEST_COUNT = 64
_CANDIDATE_ROWS = 24
_FEW_ELEMENTS = 16

# A value for each argument that steers the function. None leaves it to chance.
Row = Mapping[int, int | None]


@dataclass(frozen=True)
class Plan:
    style: Style
    row: Row


def make_plans(
    arguments: Sequence[Argument],
    shapes: Sequence[tuple[int, ...]],
    cost: float,
    has_dynamic_sizes: bool,
    exact_sums: bool,
    random: np.random.Generator,
) -> list[Plan]:
    tier = "cheap" if cost < CHEAP else "middling" if cost < COSTLY else "costly"
    read = [argument for argument in arguments if argument.usage.is_read]
    levels = {a.position: found for a in read if (found := _levels(a, shapes[a.position]))}
    data = [a for a in read if not (a.position in levels and (a.usage.is_count or a.is_flag))]
    styles = _styles(data, shapes, tier, exact_sums)
    if not data:
        # Flags and counts are of every kind at once: their special values are 0 and 1.
        styles = [replace(ALL_KINDS, name="generated inputs")]
    if has_dynamic_sizes:
        styles *= math.ceil((5 if tier == "cheap" else 2) / len(styles))
    rows = _rows(levels, min(len(styles), 3), random)
    count = max(len(styles), min(len(rows), _MOST_TRIALS[tier]))
    return [Plan(styles[turn % len(styles)], rows[turn % len(rows)]) for turn in range(count)]


def _styles(
    data: Sequence[Argument], shapes: Sequence[tuple[int, ...]], tier: str, exact_sums: bool
) -> list[Style]:
    floats = [argument for argument in data if not is_discrete(argument.dtype)]
    has_narrow_sum = any(a.has_narrow_sum for a in floats)
    sparse = [SPARSE] * any(
        s is not None and s.is_narrow and s.meets_inexact for s in (a.fate.sum for a in floats)
    )
    if tier == "costly":
        confines = not floats or any(confined_axis(a, shapes[a.position]) is not None for a in floats)
        return [ALL_KINDS] if confines else [MIXED, SPECIALS]
    if has_narrow_sum and (exact_sums or tier == "middling"):
        return [MIXED, SPECIALS, *(sparse or [UNSCALED] * exact_sums)]
    if tier == "middling":
        return [FRACTIONS, EXACTS, SPECIALS]
    styles = [FRACTIONS, EXACTS, SPECIALS, SMALL, WIDE, *sparse]
    # An argument with few elements needs more trials to meet as many values.
    size = max((math.prod(shapes[argument.position]) for argument in floats or data), default=1)
    turns = math.ceil((len(SPECIAL_PAIRS) if floats else 4) / special_count(max(size, 1)))
    styles += [replace(SPECIALS, turn=turn) for turn in range(1, turns)]
    if size < _FEW_ELEMENTS:
        styles += [FRACTIONS, WIDE, EXACTS]
    elif has_narrow_sum:
        # Sparse values leave terms out, and a second draw leaves out others.
        styles.append(EXACTS)
    return styles


def _levels(argument: Argument, shape: tuple[int, ...]) -> list[int | None]:
    """The values to try for an argument that steers the function, the ordinary one first."""
    if not is_discrete(argument.dtype) or any(size != 1 for size in shape):
        return []
    usage = argument.usage
    if argument.is_flag:
        return [1, 0]
    if argument.range is not None or shape:
        return []
    near = [int(threshold) + offset for offset in (0, 1, -1) for threshold in usage.thresholds]
    if usage.is_count:
        fixed = [*([] if usage.is_divisor else [0]), 1, *(n for n in near if 1 < n <= _LARGEST_COUNT)]
        return [None, *dict.fromkeys(fixed)]
    return [None, *dict.fromkeys(near)] if near else []


def several(position: int, turn: int) -> int:
    """An ordinary count: small, and unlike its neighbours'."""
    return _SEVERAL[(position + turn) % len(_SEVERAL)]


def _rows(levels: Mapping[int, list[int | None]], ordinary: int, random: np.random.Generator) -> list[Row]:
    """Every combination of flags, if they are few; and every pair of values of any two arguments."""
    first = {position: values[0] for position, values in levels.items()}
    flags = [position for position, values in levels.items() if values[0] is not None]
    rows: list[Row] = []
    if 2 ** len(flags) <= _MOST_FLAG_ROWS:
        sides = itertools.product((1, 0), repeat=len(flags))
        ordered = sorted(sides, key=lambda side: len(set(side)))
        rows += [first | dict(zip(flags, side, strict=True)) for side in ordered]
    else:
        rows += [first | dict.fromkeys(flags, side) for side in (1, 0)]
    rows *= math.ceil(ordinary / len(rows))
    settings = [(position, value) for position, values in levels.items() for value in values]
    missing = {
        (one, other): None for one in settings for other in settings if one == other or one[0] < other[0]
    }

    def covered(row: Row) -> list[tuple[tuple[int, int | None], ...]]:
        return [pair for pair in itertools.combinations_with_replacement(row.items(), 2) if pair in missing]

    def strike(row: Row) -> None:
        for one, other in covered(row):
            del missing[one, other]

    for row in rows:
        strike(row)
    while missing and len(rows) < _MOST_TRIALS["cheap"]:
        wanted = dict(next(iter(missing)))
        candidates = [
            {position: values[random.integers(len(values))] for position, values in levels.items()} | wanted
            for _ in range(_CANDIDATE_ROWS)
        ]
        rows.append(max(candidates, key=lambda row: len(covered(row))))
        strike(rows[-1])
    return rows
