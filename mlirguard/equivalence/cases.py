"""Chooses the sizes and the steering arguments for which a proof is made, and puts them into words."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.question import Effort, Question, Sample
from mlirguard.equivalence.word_algebra import DependsOnData
from mlirguard.ir.bindings import ir
from mlirguard.ir.formats import show_shape
from mlirguard.reference.values.types import ValueType
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import listed

_MOST_FLAGS = 4
_MOST_CASES_SHOWN, _MOST_ARGUMENTS_SHOWN = 12, 3
# A proof must hold for the sizes of the first runs. It goes on to the others, while this much work lasts.
_FIRST_SIZES = 4
_WORK_FOR_FURTHER_SIZES = {Effort.ROUTINE: 10**8, Effort.BLUNT: 3 * 10**8, Effort.DEMANDED: 2 * 10**9}


class Extent(NamedTuple):
    # Goes on from "for all values". Empty if the proof holds for every call.
    words: str
    fixes_indices: bool


def prove_cases(
    question: Question, types: Sequence[ValueType], work: Budget, prove_case: Callable[[Sample], None]
) -> Extent:
    """`prove_case` returns only if the two are equal for these shapes and integers. It spends `work`."""
    try:
        return _prove(question, types, work, prove_case, [])
    except DependsOnData:
        # Sizes, offsets and flags are often arguments. No other integer is taken as it was in the runs.
        steering = [n for n, type_ in enumerate(types) if _may_steer(type_)]
        if not steering or question.is_proved_in_part:
            raise
        return _prove(question, types, work, prove_case, steering)


def _may_steer(type_: ValueType) -> bool:
    return type_.kind == "scalar" and (type_.width == 1 or isinstance(type_.mlir, ir.IndexType))


def _prove(
    question: Question,
    types: Sequence[ValueType],
    work: Budget,
    prove_case: Callable[[Sample], None],
    steering: Sequence[int],
) -> Extent:
    """The arguments `steering` are numbers: each flag takes both values, and each index those of the runs."""
    flags = [n for n in steering if types[n].width == 1]
    indices = [n for n in steering if n not in flags]
    if len(flags) > _MOST_FLAGS:
        raise Unsupported(f"what the function does depends on more than {_MOST_FLAGS} flags", GapKind.LIMIT)
    if indices and len(steering) == len(types):
        raise Unsupported("what the function does depends on all its arguments", GapKind.UNDECIDED)
    cases: dict[Sample, None] = {}
    for sample, truths in itertools.product(question.samples, itertools.product((0, 1), repeat=len(flags))):
        given = {n: sample.integers[n] for n in indices} | dict(zip(flags, truths, strict=True))
        cases[Sample(sample.shapes, tuple(map(given.get, range(len(types)))))] = None
    proved, further = list(cases)[: _FIRST_SIZES << len(flags)], list(cases)[_FIRST_SIZES << len(flags) :]
    for case in proved:
        prove_case(case)
    work.left = min(work.left, _WORK_FOR_FURTHER_SIZES[question.effort])
    for _, group in itertools.groupby(sorted(further, key=_size(indices)), key=_size(indices)):
        alike = list(group)
        try:
            for case in alike:
                prove_case(case)
        except Unsupported:
            if work.left >= 0:
                raise
            break
        proved += alike
    return Extent(_restriction(types, proved, indices), bool(indices))


def _size(indices: Sequence[int]) -> Callable[[Sample], tuple[object, ...]]:
    """A key that puts small cases first, and keeps those together that differ only in their flags."""

    def key(case: Sample) -> tuple[object, ...]:
        numbers = [case.integers[n] or 0 for n in indices]
        return element_count(case) * (1 + sum(map(abs, numbers))), case.shapes, numbers

    return key


def element_count(case: Sample) -> int:
    return sum(map(math.prod, case.shapes))


def _restriction(types: Sequence[ValueType], cases: Sequence[Sample], indices: Sequence[int]) -> str:
    dynamic = [n for n, type_ in enumerate(types) if None in type_.shape or not type_.ranked]
    if not (fixed := sorted([*dynamic, *indices])):
        return ""

    def shown(case: Sample) -> str:
        words = ", ".join(
            str(case.integers[n]) if n in indices else show_shape(case.shapes[n]) for n in fixed
        )
        return f"({words})" if len(fixed) > 1 else words

    tried = list(dict.fromkeys(map(shown, sorted(cases, key=_size(indices)))))
    if len(fixed) > _MOST_ARGUMENTS_SHOWN or len(tried) > _MOST_CASES_SHOWN:
        what = " and ".join(["sizes"] * bool(dynamic) + ["index arguments"] * bool(indices))
        return f", with the {what} of {len(tried)} of the runs"
    names = f"arguments ({', '.join(map(str, fixed))}) are" if len(fixed) > 1 else f"argument {fixed[0]} is"
    return f", where {names} {listed(tried, 'or')}"
