"""Deals rare values out over the arguments: extremes, thresholds, and all values of a narrow type."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from mlirguard.inputs.aimed.candidates import Aim, Candidate, in_turn
from mlirguard.inputs.aimed.pools import MOST_BITS, bits_in, corners, extreme_bands, from_bits, threshold_band
from mlirguard.inputs.argument_needs import Argument
from mlirguard.ir.types import Array

# The planned trials have every combination of this many flags.
_PLANNED_FLAGS = 4
# Enumerating may take this many times the runs of another kind, if that completes it.
_TO_COMPLETE = 8
_MOST_ALONE = 3
_SHORT_MASK = 5
# For what the interpreter has screened.
_FEW_RUNS = 12


def extreme_values(aim: Aim) -> Iterator[Candidate]:
    data, reorders = aim.changed, aim.folds.reorder
    bands = {a.position: extreme_bands(a, reorders, aim.random) for a in data}
    names = dict.fromkeys(name for own in bands.values() for name in own)
    deals = [
        _dealt(aim, f"{name} values", {p: own[name] for p, own in bands.items() if name in own})
        for name in names
    ]
    deals.append(_crossed(aim, {a.position: corners(a, reorders) for a in data}))
    if _has_pairs(data) and not reorders:
        everything = {position: np.concatenate(list(own.values())) for position, own in bands.items() if own}
        deals.append(_dealt(aim, "extreme values of many sizes", everything, is_shuffled=True))
    yield from itertools.islice(in_turn(*deals), _runs(aim))


def threshold_values(aim: Aim) -> Iterator[Candidate]:
    bands = {a.position: threshold_band(a, aim.thresholds, aim.folds.reorder) for a in aim.changed}
    dealt = _dealt(aim, "values at thresholds", {p: band for p, band in bands.items() if band.size})
    yield from itertools.islice(dealt, _runs(aim) // 2)


def one_threshold_throughout(aim: Aim) -> Iterator[Candidate]:
    """A race behind a rare branch takes two iterations that both go there."""
    if not (aim.changes.structure and aim.runs and aim.branches_in_parallel):
        return
    base = aim.base().arguments
    bands = {
        a.position: threshold_band(a, aim.thresholds[:2], aim.folds.reorder)
        for a in aim.data
        if base[a.position].size > 1 and not a.is_flag
    }
    for turn in range(min(max(map(len, bands.values()), default=0), _runs(aim), _FEW_RUNS)):
        values = {position: band[turn] for position, band in bands.items() if turn < len(band)}
        yield aim.with_values("one threshold throughout", values, turn)


def _runs(aim: Aim) -> int:
    return aim.runs if aim.lanes is None else min(aim.runs, _FEW_RUNS)


def _has_pairs(arguments: list[Argument]) -> bool:
    return len(arguments) > 1 or any(argument.dtype.kind == "c" for argument in arguments)


def _dealt(aim: Aim, name: str, bands: Mapping[int, Array], is_shuffled: bool = False) -> Iterator[Candidate]:
    """As many runs as it takes for the largest argument to have had all of its band.

    Each value comes in all arguments at once, then in each among ordinary values, and then meets others.
    """
    if not bands:
        return
    base, arguments = aim.base().arguments, [aim.drawer.arguments[position] for position in bands]
    # In a sum, an ordinary term would drown a small one, or be drowned.
    alone = min(len(bands), _MOST_ALONE) * (len(bands) > 1 and not aim.folds.reorder)
    ways = 1 + alone + _has_pairs(arguments)
    most = max(base[position].size for position in bands)
    for turn in range(math.ceil(ways * max(map(len, bands.values())) / most)):
        values = {}
        for number, argument in enumerate(arguments):
            band, ordinary = bands[argument.position], base[argument.position].ravel()
            step, way = np.divmod(turn * most + np.arange(ordinary.size), ways)
            anywhere = aim.random.integers(0, len(band), (2, ordinary.size))
            array = band[np.where((way > alone) | is_shuffled, anywhere[0], step % len(band))]
            if argument.dtype.kind == "c":
                array = array + 1j * band[np.where(way > 0, anywhere[1], step % len(band))]
            if alone:
                array = np.where((way > 0) & (way <= alone) & (way != number % alone + 1), ordinary, array)
            values[argument.position] = array.reshape(base[argument.position].shape)
        yield aim.with_values(name, values, turn)


def _crossed(aim: Aim, bands: Mapping[int, Array]) -> Iterator[Candidate]:
    """Every pair of values of two arguments, or of a complex one's parts. Further ones follow at random."""
    if not bands:
        return
    base, longest = aim.base().arguments, max(map(len, bands.values()))
    parts = [position for position in bands for _ in range(1 + (base[position].dtype.kind == "c"))]
    count = longest ** min(len(parts), 2)
    # The pairs of the first few values come before all others.
    digits = np.array(sorted(itertools.product(range(longest), repeat=min(len(parts), 2)), key=max)).T
    digits = np.concatenate([digits, aim.random.integers(0, longest, (len(parts), count))])
    most = max(base[position].size for position in bands)
    for turn in range(math.ceil(count / most)):
        values: dict[int, Array] = {}
        for position, chosen in zip(parts, digits, strict=False):
            band, ordinary = bands[position], base[position]
            places = (turn * most + np.arange(ordinary.size).reshape(ordinary.shape)) % count
            part = band[chosen[places] % len(band)]
            values[position] = values[position] + 1j * part if position in values else part
        yield aim.with_values("values at the ends of their types", values, turn)


def all_values(aim: Aim) -> Iterator[Candidate]:
    """Every combination of values of the narrow arguments, or as many as the budget allows."""
    if not aim.runs:
        return
    base = aim.base().arguments
    flags = [a for a in aim.data if a.is_flag and base[a.position].size == 1]
    if len(flags) > _PLANNED_FLAGS:
        yield from _enumerated(aim, flags[:MOST_BITS], 1)
    yield from itertools.islice(_masks(aim), aim.runs // 4)
    narrow = aim.enumerable
    if narrow and aim.lanes is None:
        shape = max((base[a.position].shape for a in narrow), key=math.prod)
        yield from _enumerated(aim, [a for a in narrow if base[a.position].shape == shape], math.prod(shape))


def _masks(aim: Aim) -> Iterator[Candidate]:
    """Vectors and tensors of truth values: all off, all on, and then every pattern of a short one."""
    base = aim.base().arguments
    masks = {a.position: base[a.position] for a in aim.data if a.is_flag}
    masks = {position: mask for position, mask in masks.items() if mask.size > 1}
    size = max((mask.size for mask in masks.values()), default=0)
    patterns = [np.array([False]), np.array([True])] if masks else []
    if 0 < size <= _SHORT_MASK:
        patterns += map(np.array, list(itertools.product((False, True), repeat=size))[1:-1])
    for turn, pattern in enumerate(patterns):
        values = {position: np.resize(pattern, mask.shape) for position, mask in masks.items()}
        yield aim.with_values("enumerated masks", values, turn)


def _enumerated(aim: Aim, arguments: list[Argument], size: int) -> Iterator[Candidate]:
    """The arguments have one shape. Where they have too many bits together, each goes its own way."""
    widths = [bits_in(argument) for argument in arguments]
    is_joint = sum(widths) <= MOST_BITS
    count = 1 << (sum(widths) if is_joint else max(widths))
    needed = math.ceil(count / size)
    is_complete = needed <= (_TO_COMPLETE * aim.runs if is_joint else aim.runs // 2)
    # In order, a run has floats of like size. A sample must come from all over.
    orders = [np.arange(count) if is_complete else aim.random.permutation(count)]
    orders += [orders[0] if is_joint else aim.random.permutation(count) for _ in arguments[1:]]
    shifts = itertools.accumulate(widths, initial=0) if is_joint else itertools.repeat(0)
    columns = [
        from_bits(argument, order >> shift & (1 << width) - 1)
        for argument, order, shift, width in zip(arguments, orders, shifts, widths, strict=False)
    ]
    shape = aim.base().arguments[arguments[0].position].shape
    for turn in range(needed if is_complete else aim.runs // 4):
        places = (turn * size + np.arange(size)) % count
        values = {
            a.position: column[places].reshape(shape) for a, column in zip(arguments, columns, strict=True)
        }
        yield aim.with_values("enumerated values", values)
