"""Proves equal values over the reals, by evaluating both functions at a random point of a prime field."""

from __future__ import annotations

import functools

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.cases import element_count, prove_cases
from mlirguard.equivalence.field import Field, TooShort
from mlirguard.equivalence.pair import Difference, Pair
from mlirguard.equivalence.question import Effort, NotProved, Proved, Question, Sample
from mlirguard.equivalence.witness import candidates
from mlirguard.equivalence.words import as_argument
from mlirguard.ir.types import Array
from mlirguard.results import Gap, GapKind
from mlirguard.support.errors import Unsupported

# The chance of a wrong proof stays below 2 to this power.
LOG2_OF_CHANCE = -40
_MOST_ROUNDS = 8
_WORK = {Effort.ROUTINE: 3 * 10**8, Effort.BLUNT: 2 * 10**9, Effort.DEMANDED: 10**11}
# With arguments of more elements, a first round in shorter numbers saves time and memory.
_LARGE = 1 << 22


class _Differs(Exception):
    def __init__(self, difference: Difference, sample: Sample) -> None:
        self.difference, self.sample = difference, sample


def prove_over_the_reals(question: Question) -> Proved | NotProved:
    work = Budget(_WORK[question.effort], question.effort.advice)
    try:
        pair = Pair(question)
        scope = prove_cases(question, pair.types, work, functools.partial(_prove_case, question, pair, work))
        return Proved(pair.sense + scope.words, is_partial=scope.fixes_indices or pair.may_yield_poison)
    except _Differs as differs:
        difference = differs.difference
        message = f"{difference} is not the same formula in the compiled form, though it may be equal"
        suspects = candidates(question, pair, differs.sample, difference)
        return NotProved(Gap(GapKind.UNDECIDED, message, None, difference.location), suspects)
    except Unsupported as error:
        return NotProved(error.gap)


def _prove_case(question: Question, pair: Pair, work: Budget, case: Sample) -> None:
    """A wrong proof needs bad luck in every round, for a case in which the two differ."""
    chance = 0.0
    for number in range(_MOST_ROUNDS):
        field = Field(f"{question.seed} {number}", work, is_short=not number and element_count(case) > _LARGE)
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
