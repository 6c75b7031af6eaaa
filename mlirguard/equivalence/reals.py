"""Proves equal values over the reals, by evaluating both functions at a random point of a prime field."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.field import Field, TooShort
from mlirguard.equivalence.pair import Difference, Pair
from mlirguard.equivalence.question import Effort, NotProved, Proved, Question, Sample
from mlirguard.equivalence.table import DependsOnData
from mlirguard.equivalence.witness import candidates
from mlirguard.equivalence.words import as_argument
from mlirguard.ir.bindings import ir
from mlirguard.ir.formats import show_shape
from mlirguard.ir.types import Array
from mlirguard.reference.values.types import ValueType
from mlirguard.results import Gap, GapKind
from mlirguard.support.errors import Unsupported

# The chance of a wrong proof stays below 2 to this power.
LOG2_OF_CHANCE = -40
_MOST_ROUNDS = 8
_MOST_FLAGS = 4
_MOST_CASES_SHOWN, _MOST_ARGUMENTS_SHOWN = 12, 3
_WORK = {Effort.ROUTINE: 3 * 10**8, Effort.BLUNT: 3 * 10**9, Effort.DEMANDED: 10**11}
# A proof must hold for the sizes of the first runs. It goes on to the others, while this much work lasts.
_FIRST_SIZES = 4
_WORK_FOR_FURTHER_SIZES = {Effort.ROUTINE: 10**8, Effort.BLUNT: 3 * 10**8, Effort.DEMANDED: 2 * 10**9}
# Arguments of more elements take time and memory that only --prove may spend.
_LARGE = 1 << 22


class _Differs(Exception):
    def __init__(self, difference: Difference, sample: Sample) -> None:
        self.difference, self.sample = difference, sample


def prove_over_the_reals(question: Question) -> Proved | NotProved:
    if question.effort is not Effort.DEMANDED and _elements(question.samples[0]) > _LARGE:
        return NotProved(Gap(GapKind.LIMIT, "with arguments this large, only --prove tries"))
    advice = "" if question.effort is Effort.DEMANDED else "; --prove has a larger one"
    work = Budget(_WORK[question.effort], advice)
    try:
        pair = Pair(question)
        try:
            return _prove(question, pair, work, [])
        except DependsOnData:
            # Sizes, offsets and flags are often arguments. No other integer is taken as it was in the runs.
            if not (steering := [n for n, type_ in enumerate(pair.types) if _may_steer(type_)]):
                raise
            return _prove(question, pair, work, steering)
    except _Differs as differs:
        difference = differs.difference
        message = f"{difference} is not the same formula in the compiled form, though it may be equal"
        suspects = candidates(question, pair, differs.sample, difference)
        return NotProved(Gap(GapKind.UNDECIDED, message, None, difference.location), suspects)
    except Unsupported as error:
        return NotProved(error.gap)


def _may_steer(type_: ValueType) -> bool:
    return type_.kind == "scalar" and (type_.width == 1 or isinstance(type_.mlir, ir.IndexType))


def _prove(question: Question, pair: Pair, work: Budget, steering: Sequence[int]) -> Proved:
    """The arguments `steering` are numbers: each flag takes both values, and each index those of the runs."""
    flags = [n for n in steering if pair.types[n].width == 1]
    indices = [n for n in steering if n not in flags]
    if len(flags) > _MOST_FLAGS:
        raise Unsupported(f"what the function does depends on more than {_MOST_FLAGS} flags", GapKind.LIMIT)
    if indices and len(steering) == len(pair.types):
        raise Unsupported("what the function does depends on all its arguments", GapKind.UNDECIDED)
    cases: dict[Sample, None] = {}
    for sample, truths in itertools.product(question.samples, itertools.product((0, 1), repeat=len(flags))):
        given = {n: sample.integers[n] for n in indices} | dict(zip(flags, truths, strict=True))
        cases[Sample(sample.shapes, tuple(map(given.get, range(len(pair.types)))))] = None
    proved, further = list(cases)[: _FIRST_SIZES << len(flags)], list(cases)[_FIRST_SIZES << len(flags) :]
    for case in proved:
        _prove_case(question, pair, work, case)
    work.left = min(work.left, _WORK_FOR_FURTHER_SIZES[question.effort])
    for _, group in itertools.groupby(sorted(further, key=_size(indices)), key=_size(indices)):
        alike = list(group)
        try:
            for case in alike:
                _prove_case(question, pair, work, case)
        except Unsupported:
            if work.left >= 0:
                raise
            break
        proved += alike
    return Proved(_statement(pair, proved, indices))


def _size(indices: Sequence[int]) -> Callable[[Sample], tuple[object, ...]]:
    """A key that puts small cases first, and keeps those together that differ only in their flags."""

    def key(case: Sample) -> tuple[object, ...]:
        numbers = [case.integers[n] or 0 for n in indices]
        return _elements(case) * (1 + sum(map(abs, numbers))), case.shapes, numbers

    return key


def _elements(case: Sample) -> int:
    return sum(map(math.prod, case.shapes))


def _prove_case(question: Question, pair: Pair, work: Budget, case: Sample) -> None:
    """A wrong proof needs bad luck in every round, for a case in which the two differ."""
    chance = 0.0
    for number in range(_MOST_ROUNDS):
        field = Field(f"{question.seed} {number}", work, is_short=not number and _elements(case) > _LARGE)
        try:
            if found := pair.differences(field, _arguments(field, pair, case)):
                raise _Differs(found[0], case)
        except TooShort:
            continue
        gained = min(field.log2_of_chance(pair.check_demands()), 0)
        chance += gained
        if chance < LOG2_OF_CHANCE:
            return
        if number and chance + gained * (_MOST_ROUNDS - 1 - number) >= LOG2_OF_CHANCE:
            break
    raise Unsupported("the formulas have too high a degree for the field to tell them apart", GapKind.LIMIT)


def _arguments(field: Field, pair: Pair, case: Sample) -> list[Array]:
    return [
        field.unknowns(f"argument {n}", shape) if number is None else as_argument(number, type_)
        for n, (type_, shape, number) in enumerate(zip(pair.types, *case, strict=True))
    ]


def _statement(pair: Pair, cases: Sequence[Sample], indices: Sequence[int]) -> str:
    dynamic = [n for n, type_ in enumerate(pair.types) if None in type_.shape or not type_.ranked]
    statement = pair.sense
    if not (fixed := sorted([*dynamic, *indices])):
        return statement

    def shown(case: Sample) -> str:
        words = ", ".join(
            str(case.integers[n]) if n in indices else show_shape(case.shapes[n]) for n in fixed
        )
        return f"({words})" if len(fixed) > 1 else words

    tried = list(dict.fromkeys(map(shown, sorted(cases, key=_size(indices)))))
    if len(fixed) > _MOST_ARGUMENTS_SHOWN or len(tried) > _MOST_CASES_SHOWN:
        what = " and ".join(["sizes"] * bool(dynamic) + ["index arguments"] * bool(indices))
        return f"{statement}, with the {what} of {len(tried)} of the runs"
    names = f"arguments ({', '.join(map(str, fixed))}) are" if len(fixed) > 1 else f"argument {fixed[0]} is"
    return f"{statement}, where {names} {' or '.join(filter(None, [', '.join(tried[:-1]), tried[-1]]))}"
