"""Rows with structure, on which a wrong start, a wrong padding or one skipped element decides a fold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlirguard.inputs.aimed.candidates import Aim, Candidate, in_turn
from mlirguard.inputs.argument_needs import Argument
from mlirguard.inputs.filling import along
from mlirguard.inputs.floats import confined_axis
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.ir.formats import format_of, is_discrete, widen
from mlirguard.ir.types import Array

# Its exponential overflows in f32, and its square in f16.
_LARGE = 300
# Below the -1e4 and -1e9 that stand in for minus infinity.
_VERY_LARGE = 2.0**31
_MOST_TILES = 8
_MOST_DECIDING = 3
_MOST_SWEEPS = 24


class _Pattern(NamedTuple):
    name: str
    # From ordinary values as f64, whose last axis is the row.
    floats: Callable[[Array], Array | float] | None
    # From ordinary values, and the least and the greatest of their type.
    integers: Callable[[Array, int, int], Array | int] | None = None
    # It is for the factors of a sum of products too. There, huge values would only blur the result.
    suits_products: bool = True
    needs_selection: bool = False


def _masked(values: Array, start: int, end: int | None) -> Array:
    masked = values.copy()
    masked[..., start:end] = -math.inf
    return masked


def _alike(value: float, integers: Callable[[Array, int, int], int] | None = None) -> _Pattern:
    return _Pattern(f"rows of {value}", lambda _: value, integers, False, True)


_PATTERNS = (
    _Pattern("negative rows", lambda x: -0.5 - abs(x), lambda n, *_: -1 - n % 64),
    _Pattern("rows of zeros", lambda _: 0.0, lambda *_: 0),
    _Pattern("rows of ones", lambda _: 1.0, lambda *_: 1),
    _Pattern("large negative rows", lambda x: -_LARGE * (1 + abs(x)), lambda n, low, _: low + n % 8, False),
    _Pattern("large rows", lambda x: _LARGE * (1 + abs(x)), lambda n, _, high: high - n % 8, False),
    _Pattern("rows with a masked prefix", lambda x: _masked(x, 0, -(-x.shape[-1] // 2)), None, False, True),
    _alike(-math.inf, lambda _, low, __: low),
    _alike(math.inf, lambda _, __, high: high),
    _Pattern("positive rows", lambda x: 0.5 + abs(x), lambda n, *_: 1 + n % 64, needs_selection=True),
    _Pattern("rows masked but for the last", lambda x: _masked(x, 0, -1), None, False, True),
    _Pattern("rows masked but for the first", lambda x: _masked(x, 1, None), None, False, True),
    _Pattern("very low rows", lambda x: -_VERY_LARGE * (1 + abs(x)), None, False, True),
    _Pattern("very high rows", lambda x: _VERY_LARGE * (1 + abs(x)), None, False, True),
    _alike(math.nan, lambda *_: -1),
    _Pattern("rising rows", np.sort, lambda n, *_: np.sort(n), needs_selection=True),
    _Pattern(
        "falling rows", lambda x: np.sort(x)[..., ::-1], lambda n, *_: np.sort(n)[..., ::-1], True, True
    ),
    # A long product of any other integers wraps to 0, whichever factor it lacks.
    _Pattern("odd rows", None, lambda n, *_: 3 + n % 31 * 2),
)


def structured_rows(aim: Aim) -> Iterator[Candidate]:
    changes = aim.changes
    if not aim.folds.exist or not (changes.structure or changes.floats or changes.integers):
        return
    base = aim.base().arguments
    data = [a for a in aim.data if base[a.position].size and not _is_lone_flag(a, base[a.position])]
    if not any(base[a.position].size > 1 for a in data):
        return
    patterns = [pattern for pattern in _PATTERNS if aim.folds.select or not pattern.needs_selection]
    if aim.runs < len(patterns) and (aim.runs or aim.folds.select or changes.floats):
        yield from _packed(aim, data, patterns)
    whole = (_whole(aim, data, pattern, turn) for turn, pattern in enumerate(patterns))
    sweeps = _deciding(aim, data) if aim.folds.select else iter(())
    # Each has half of the runs, and what the other leaves.
    yield from itertools.islice(in_turn(whole, sweeps), aim.runs)


def _is_lone_flag(argument: Argument, values: Array) -> bool:
    return argument.is_flag and values.size == 1


def _whole(aim: Aim, data: list[Argument], pattern: _Pattern, turn: int) -> Candidate | None:
    base = aim.base(turn).arguments
    made = {a.position: _filled(a, base[a.position], pattern) for a in data}
    values = {position: array for position, array in made.items() if array is not None}
    return aim.with_values(pattern.name, values, turn) if values else None


def _packed(aim: Aim, data: list[Argument], patterns: list[_Pattern]) -> Iterator[Candidate]:
    """One run, with another pattern in each of the rows that the function keeps apart."""
    values = {}
    for argument in data:
        ordinary = aim.base().arguments[argument.position]
        is_weight = argument.fate.sum is not None and argument.fate.sum.is_weight
        if (axis := confined_axis(argument, ordinary.shape)) is None or ordinary.ndim < 2 or is_weight:
            continue
        array = values[argument.position] = ordinary.copy()
        for index, pattern in zip(range(ordinary.shape[axis]), patterns, strict=False):
            row = along(axis, slice(index, index + 1))
            if (filled := _filled(argument, ordinary[row], pattern)) is not None:
                array[row] = filled
    if values:
        yield aim.with_values("rows of many kinds", values)


def _filled(argument: Argument, ordinary: Array, pattern: _Pattern) -> Array | None:
    """The pattern, for the argument or a part of it. None where it does not suit."""
    rows = _Rows(argument, ordinary)
    found = argument.fate.sum
    is_factor = found is not None and found.factors > 1 and bool(found.axes) and found.cancels
    if argument.is_flag:
        made = pattern.integers and np.asarray(pattern.integers(rows.table.astype(np.int8), 0, 1)) > 0
    elif is_discrete(argument.dtype):
        if pattern.integers is None or argument.usage.is_shift:
            return None
        low, high = allowed_integers(argument.type, None)
        made = np.array(pattern.integers(rows.table.astype(object), low, high), object, ndmin=2)
        made = np.where(made < low, made + (high - low + 1), np.minimum(made, high))
    elif pattern.floats is None or (is_factor and not pattern.suits_products):
        return None
    else:
        largest = format_of(argument.dtype).largest
        made = np.asarray(pattern.floats(widen(rows.table).real))
        made = np.where(np.isfinite(made), np.clip(made, -largest, largest), made)
    if made is None:
        return None
    with np.errstate(all="ignore"):
        return rows.restored(np.broadcast_to(made, rows.table.shape).astype(argument.dtype))


class _Rows:
    """An argument as a table: a row holds the elements that the function combines."""

    def __init__(self, argument: Argument, array: Array) -> None:
        axes = range(array.ndim)
        # A window, as of a pooling, combines elements of axes that count as kept apart.
        combined = [axis for axis in axes if axis not in argument.fate.confined] or list(axes)
        self._order = [axis for axis in axes if axis not in combined] + combined
        self._moved = tuple(array.shape[axis] for axis in self._order)
        self.sizes = tuple(array.shape[axis] for axis in combined)
        self.table = array.transpose(self._order).reshape(-1, math.prod(self.sizes))

    def restored(self, table: Array) -> Array:
        return table.reshape(self._moved).transpose(np.argsort(self._order))


def _deciding(aim: Aim, data: list[Argument]) -> Iterator[Candidate]:
    """All elements of all arguments are alike, but for one in each row of one argument."""
    base = aim.base().arguments
    tables = {a.position: _Rows(a, base[a.position]) for a in data}
    widest = sorted(data, key=lambda a: -tables[a.position].table.shape[1])[:_MOST_DECIDING]
    places = {a.position: _edges(aim, tables[a.position].sizes) for a in widest}
    for sweep in range(_MOST_SWEEPS):
        for argument in widest:
            rows, edges = tables[argument.position], places[argument.position]
            count = len(rows.table)
            if rows.table.shape[1] < 2 or sweep * count >= len(edges):
                continue
            chosen = np.resize(np.roll(edges, -sweep * count), count)
            for usual, deciding in ((0, 1), (1, 0)):
                table = np.full(rows.table.shape, usual, np.int8)
                table[np.arange(count), chosen] = deciding
                values = {a.position: np.array(usual) for a in data} | {
                    argument.position: rows.restored(table)
                }
                yield aim.with_values(f"rows of {usual} with a single {deciding} in {argument.name}", values)


def _edges(aim: Aim, sizes: tuple[int, ...]) -> list[int]:
    """Places in a row: its ends, and either side of the first and of the last edge of each tile."""

    def along_axis(size: int) -> list[int]:
        cuts = [cut for tile in aim.tiles[:_MOST_TILES] for cut in (tile, (size - 1) // tile * tile)]
        near = (place for cut in (*cuts, size // 2, 2, size - 1) for place in (cut - 1, cut))
        return [place for place in dict.fromkeys((size - 1, 0, *near)) if 0 <= place < size]

    axes = [along_axis(size) for size in sizes]
    count = max(map(len, axes), default=0)
    indices = [np.resize(places, count) for places in axes]
    return list(dict.fromkeys(np.ravel_multi_index(indices, sizes).tolist())) if sizes else []
