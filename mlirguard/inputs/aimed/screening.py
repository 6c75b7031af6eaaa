"""For a function of scalars: interprets both programs on many values at once, and picks where they differ.

A run of compiled code tries one value. What is picked here is only a suspect, and gets such a run.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from mlirguard.inputs.aimed.candidates import Aim, Candidate
from mlirguard.inputs.aimed.pools import (
    MOST_BITS,
    bits_in,
    corners,
    extreme_bands,
    from_bits,
    threshold_band,
)
from mlirguard.inputs.argument_needs import Argument
from mlirguard.ir.evaluation import Output, UndefinedBehaviour
from mlirguard.ir.formats import bits_of, format_of, is_discrete, widen
from mlirguard.ir.types import Array
from mlirguard.support.errors import Unsupported

_LANES = 1 << 14
# One undefined lane ends a whole evaluation, which is then split. This many are made at most.
_MOST_EVALUATIONS = 128
_WORST, _OTHERS = 4, 12
# The exponents of values of ordinary size.
_MODERATE = 10


def enumerated_suspects(aim: Aim) -> Iterator[Candidate]:
    """Where the arguments have too many bits together, each narrow one still has all its values."""
    narrow = aim.enumerable
    if not narrow or aim.lanes is None:
        return
    widths = [bits_in(argument) for argument in narrow]
    is_joint = sum(widths) <= MOST_BITS
    count = 1 << (sum(widths) if is_joint else MOST_BITS)
    columns = {a.position: _mixture(aim, a, count) for a in aim.data if a not in narrow}
    for number, (argument, width) in enumerate(zip(narrow, widths, strict=True)):
        order = np.arange(count) >> sum(widths[:number]) if is_joint else aim.random.permutation(count)
        columns[argument.position] = from_bits(argument, order & (1 << width) - 1)
    yield from _suspects(aim, columns, "enumerated values")


def extreme_suspects(aim: Aim) -> Iterator[Candidate]:
    if aim.lanes is not None and sum(map(bits_in, aim.changed)) > MOST_BITS:
        yield from _suspects(aim, {a.position: _mixture(aim, a, _LANES) for a in aim.data}, "rare values")


def _mixture(aim: Aim, argument: Argument, count: int) -> Array:
    """The first lanes go through the rare values in step with other arguments. The rest are at random."""
    random, dtype, reorders = aim.random, argument.dtype, aim.folds.reorder
    if argument.is_flag:
        return random.random(count) < 0.5
    plain = [corners(argument, reorders), threshold_band(argument, aim.thresholds, reorders)]
    rare = np.concatenate([*plain, *extreme_bands(argument, reorders, random).values()])
    sizes = random.standard_normal(count) * 2.0 ** random.integers(-_MODERATE, _MODERATE, count)
    with np.errstate(all="ignore"):
        ordinary = (sizes.astype(np.int64) if is_discrete(dtype) else sizes).astype(dtype)
    kinds = [random.choice(np.concatenate(plain), count), random.choice(rare, count), ordinary]
    if is_discrete(dtype) or not reorders:
        kinds.append(from_bits(argument, random.integers(0, 1 << bits_in(argument), count, np.uint64)))
    values: Array = np.stack(kinds)[random.integers(0, len(kinds), count), np.arange(count)]
    values[: len(rare)] = rare[:count]
    return values


def _suspects(aim: Aim, columns: dict[int, Array], name: str) -> Iterator[Candidate]:
    columns = {position: aim.admitted(position, column) for position, column in columns.items()}
    try:
        distances = _distances(aim, columns)
    except Unsupported:
        # The kinds that come next then get all their runs.
        aim.lanes = None
        return
    differing = np.flatnonzero(distances)
    ranked = differing[np.argsort(-distances[differing], kind="stable")].tolist()
    # The worst may all be legal, as an approximation's are far from zero.
    for lane in dict.fromkeys(ranked[:_WORST] + ranked[:: -(len(ranked) // _OTHERS + 1)][::-1]):
        yield aim.with_values(name, {position: column[lane] for position, column in columns.items()})


def _distances(aim: Aim, columns: dict[int, Array]) -> Array:
    """For each lane, how far the programs' results are apart, as a share of the source's."""
    assert aim.lanes is not None
    (source, compiled), base = aim.lanes, aim.base().arguments
    distances = np.zeros(max(map(len, columns.values())))
    pending = [(0, len(distances))]
    for _ in range(_MOST_EVALUATIONS):
        if not pending:
            break
        start, end = pending.pop()
        arguments = [columns[n][start:end] if n in columns else alone for n, alone in enumerate(base)]
        wanted = None
        try:
            wanted = source(arguments)
            distances[start:end] = _distance(wanted, compiled(arguments))
        except UndefinedBehaviour:
            middle = (start + end) // 2
            if middle == start:
                distances[start] = 0 if wanted is None else np.inf
            else:
                # Where only the compiled program is undefined, the lane is sought at once.
                at = 0 if wanted is None else len(pending)
                pending[at:at] = [(middle, end), (start, middle)]
    return distances


def _distance(wanted: Sequence[Output], got: Sequence[Output]) -> Array:
    def of_one(old: Output, new: Output) -> Array:
        if is_discrete(old.array.dtype):
            shares = (old.array != new.array) * 1.0
        else:
            want, have = widen(old.array), widen(new.array)
            tiny = format_of(old.array.dtype).smallest_normal
            shares = np.nan_to_num(abs(have - want) / (abs(want) + tiny), nan=np.inf) + np.finfo(float).tiny
            is_same = (bits_of(old.array) == bits_of(new.array)) | (np.isnan(want) & np.isnan(have))
            shares = np.where(is_same, 0, shares)
        shares = shares if new.undefined is None else np.where(new.undefined, np.inf, shares)
        return np.asarray(shares if old.undefined is None else np.where(old.undefined, 0, shares))

    with np.errstate(all="ignore"):
        return functools.reduce(np.maximum, map(of_one, wanted, got), np.zeros(()))
