"""Deals rare values out over the arguments: extremes, thresholds, and all values of a narrow type."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from mlirguard.inputs.aimed.candidates import Aim, Candidate
from mlirguard.inputs.aimed.pools import extreme_bands, threshold_band
from mlirguard.inputs.argument_needs import Argument
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.ir.formats import is_discrete
from mlirguard.ir.types import Array

_MOST_BITS = 16
# The planned trials have every combination of this many flags.
_PLANNED_FLAGS = 4
# Enumerating may take this many times the runs of another kind, if that completes it.
_TO_COMPLETE = 2
# How often the values of several arguments are paired anew.
_PAIRINGS = 4


def extreme_values(aim: Aim) -> Iterator[Candidate]:
    data = _changed(aim)
    bands = {a.position: extreme_bands(a, aim.folds.reorder, aim.random) for a in data}
    names = list(dict.fromkeys(name for own in bands.values() for name in own))
    own_lists = {position: list(own.values()) for position, own in bands.items() if own}
    deals = [
        _dealt(aim, f"{name} values", {p: own[name] for p, own in bands.items() if name in own})
        for name in names
    ]
    if len(data) > 1 and not aim.folds.reorder:
        everything = {position: np.concatenate(own) for position, own in own_lists.items()}
        deals += [_dealt(aim, "extreme values of many sizes", everything, is_shuffled=True) for _ in range(2)]
    elif any(a.dtype.kind == "c" for a in data) and not aim.folds.reorder:
        everything = {position: np.concatenate(own) for position, own in own_lists.items()}
        deals.append(_dealt(aim, "extreme values of many sizes", everything, is_shuffled=True))
    in_turn = (each for group in itertools.zip_longest(*deals) for each in group if each)
    yield from itertools.islice(in_turn, aim.runs)


def threshold_values(aim: Aim) -> Iterator[Candidate]:
    if data := _changed(aim):
        bands = {a.position: threshold_band(a, aim.thresholds, aim.folds.reorder) for a in data}
        dealt = _dealt(aim, "values at thresholds", {p: band for p, band in bands.items() if band.size})
        yield from itertools.islice(dealt, aim.runs // 2)


def _changed(aim: Aim) -> list[Argument]:
    """The arguments whose arithmetic the pipeline may have changed. Flags have no rare values."""
    changes, base = aim.changes, aim.base().arguments if aim.runs else []

    def is_changed(argument: Argument) -> bool:
        if not is_discrete(argument.dtype):
            return changes.floats
        # A lone integer may be a key, or be computed with as an index.
        is_lone = base[argument.position].size == 1
        return changes.integers or (is_lone and (changes.indices or changes.structure))

    return [a for a in aim.data if base and a.dtype.kind != "b" and base[a.position].size and is_changed(a)]


def _dealt(aim: Aim, name: str, bands: Mapping[int, Array], is_shuffled: bool = False) -> Iterator[Candidate]:
    """As many runs as it takes for the largest argument to have had all of its band.

    In the first pairing, all arguments have the same value in the same place. Later ones are at random.
    """
    if not bands:
        return
    base = aim.base().arguments
    longest = max(len(band) for band in bands.values())
    most = max(base[position].size for position in bands)
    has_pairs = len(bands) > 1 or any(base[position].dtype.kind == "c" for position in bands)
    total = longest * (_PAIRINGS if has_pairs else 1)

    def drawn(band: Array, places: Array) -> Array:
        is_alike = (places % _PAIRINGS == 0) & (not is_shuffled)
        anywhere = aim.random.integers(0, len(band), len(places))
        chosen: Array = band[
            (np.where(is_alike, places // _PAIRINGS, anywhere) if has_pairs else places) % len(band)
        ]
        return chosen

    for turn in range(math.ceil(total / most)):
        values = {}
        for position, band in bands.items():
            argument, ordinary = aim.drawer.arguments[position], base[position]
            places = turn * most + np.arange(ordinary.size)
            array = drawn(band, places)
            if argument.dtype.kind == "c":
                array = array + 1j * drawn(band, places)
            elif argument.usage.is_divisor and ordinary.size > 1:
                # The lowest integer over -1 would leave the whole run undefined.
                array = np.where(array.astype(np.int64) == -1, ordinary.ravel() | 2, array)
            values[position] = array.reshape(ordinary.shape)
        yield aim.with_values(name, values, turn)


def all_values(aim: Aim) -> Iterator[Candidate]:
    """Every combination of values of the narrow arguments, or as many as the budget allows."""
    if not aim.runs:
        return
    base = aim.base().arguments
    flags = [a for a in aim.data if a.dtype.kind == "b" and base[a.position].size == 1]
    narrow = [a for a in _changed(aim) if _bits(a) <= _MOST_BITS]
    if aim.folds.reorder:
        narrow = [argument for argument in narrow if is_discrete(argument.dtype)]
    if len(flags) > _PLANNED_FLAGS:
        yield from _enumerated(aim, flags[:_MOST_BITS], 1)
    if narrow:
        shape = max((base[a.position].shape for a in narrow), key=math.prod)
        yield from _enumerated(aim, [a for a in narrow if base[a.position].shape == shape], math.prod(shape))


def _bits(argument: Argument) -> int:
    if not is_discrete(argument.dtype):
        return 8 * argument.dtype.itemsize
    low, high = allowed_integers(argument.type, None)
    return (high - low).bit_length()


def _enumerated(aim: Aim, arguments: list[Argument], size: int) -> Iterator[Candidate]:
    """The arguments have one shape. Where they have too many bits together, each still has all its values."""
    widths = [_bits(argument) for argument in arguments]
    is_joint = sum(widths) <= _MOST_BITS
    count = 1 << (sum(widths) if is_joint else max(widths))
    needed = math.ceil(count / size)
    is_complete = needed <= _TO_COMPLETE * aim.runs
    # In order, a run has floats of like size. A sample must come from all over.
    orders = [np.arange(count) if is_complete else aim.random.permutation(count)]
    orders += [orders[0] if is_joint else aim.random.permutation(count) for _ in arguments[1:]]
    shifts = itertools.accumulate(widths, initial=0) if is_joint else itertools.repeat(0)
    columns = [
        _from_bits(argument, order >> shift & (1 << width) - 1)
        for argument, order, shift, width in zip(arguments, orders, shifts, widths, strict=False)
    ]
    shape = aim.base().arguments[arguments[0].position].shape
    for turn in range(needed if is_complete else aim.runs):
        places = (turn * size + np.arange(size)) % count
        values = {
            a.position: column[places].reshape(shape) for a, column in zip(arguments, columns, strict=True)
        }
        yield aim.with_values("enumerated values", values)


def _from_bits(argument: Argument, patterns: Array) -> Array:
    if is_discrete(argument.dtype):
        typed: Array = (patterns + allowed_integers(argument.type, None)[0]).astype(argument.dtype)
        return typed
    floats = patterns.astype(f"u{argument.dtype.itemsize}").view(argument.dtype)
    # By way of f32, a signalling NaN becomes a quiet one, and unused bits are dropped.
    with np.errstate(all="ignore"):
        return (floats.astype(np.float32) * np.float32(1)).astype(argument.dtype)
