"""Proves that the compiled form refines the source, or turns the solver's models into inputs to run."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.cases import element_count, prove_cases
from mlirguard.equivalence.integers.refinement import FloatsDiffer, Refinement, Suspicion
from mlirguard.equivalence.integers.terms import MODERATE_BITS, argument_of, element_of
from mlirguard.equivalence.question import Candidate, Effort, NotProved, Proved, Question
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

_WORK = {Effort.ROUTINE: 3 * 10**8, Effort.BLUNT: 3 * 10**8, Effort.DEMANDED: 10**10}
# Without --prove, a function with more floats among its arguments is left to the field.
_MOST_FLOATS = 1 << 12
_LARGEST_SPLAT = 1 << 22


def prove_for_integers(question: Question) -> Proved | NotProved | None:
    if not _is_about_integers(question):
        return None
    work = Budget(_WORK[question.effort], question.effort.advice)
    try:
        refinement = Refinement(question, work)
        scope = prove_cases(question, refinement.types, work, refinement.prove)
    except FloatsDiffer:
        return None
    except Suspicion as suspicion:
        further = _splat_candidates(question) if suspicion.failure.is_undecided else ()
        return NotProved(
            suspicion.gap, itertools.chain(further, _candidates(question, refinement, suspicion))
        )
    except Unsupported as error:
        return NotProved(error.gap, _splat_candidates(question) if error.gap.kind is GapKind.LIMIT else ())
    if refinement.beyond_moderate is None:
        return Proved(refinement.sense + scope.words, scope.fixes_indices)
    statement = f"{refinement.sense}{scope.words}, if no index in the arguments is beyond ±2^{MODERATE_BITS}"
    return Proved(statement, True, _candidates(question, refinement, refinement.beyond_moderate))


def _is_about_integers(question: Question) -> bool:
    declared = signature(functions(question.source)[question.entry])
    arguments, results = ([decode_type(t) for t in types] for types in (declared.arguments, declared.results))
    shapes = question.samples[0].shapes
    floats = sum(math.prod(shape) for shape, type_ in zip(shapes, arguments, strict=True) if type_.is_float)
    has_integers = any(type_.dtype.kind in "biu" for type_ in (*arguments, *results))
    return question.effort is Effort.DEMANDED or (has_integers and floats <= _MOST_FLOATS)


def _splat_candidates(question: Question) -> Iterator[Candidate]:
    """With too many elements for a proof, a fault of each element, or of a long sum, shows on splats too."""
    case = question.samples[0]
    if not any(case.shapes) or element_count(case) > _LARGEST_SPLAT:
        return
    question, work = replace(question, samples=[case], effort=Effort.ROUTINE), Budget(_WORK[Effort.ROUTINE])
    try:
        refinement = Refinement(question, work)
        prove_cases(question, refinement.types, work, functools.partial(refinement.prove, are_splats=True))
    except Suspicion as suspicion:
        yield from _candidates(question, refinement, suspicion)
    except (FloatsDiffer, Unsupported):
        return


def _integer_ranges(question: Question, types: Sequence[ValueType]) -> dict[int, tuple[int, int]]:
    spans: dict[int, tuple[float, float]] = {}
    if question.skips_extremes:
        limits = {n: 1 << type_.width // 2 for n, type_ in enumerate(types) if type_.width > 8}
        spans = {n: (-limit, limit) for n, limit in limits.items()}
    spans.update(question.ranges)
    return {n: allowed_integers(types[n].mlir, span) for n, span in spans.items() if not types[n].is_float}


def _candidates(question: Question, refinement: Refinement, suspicion: Suspicion) -> Iterator[Candidate]:
    types, chance = refinement.types, np.random.default_rng(question.seed)
    ranges = _integer_ranges(question, types)
    for model in refinement.asker.suspects(suspicion.failure, ranges):
        # Of a float, the solver knows only which others it equals.
        chosen: list[dict[int, int]] = [{} for _ in types]
        for position, variable in suspicion.variables.items():
            if not types[argument_of(variable)].is_float:
                chosen[argument_of(variable)][element_of(variable)] = model[position]
        has_unchosen = any(
            shape and not some for shape, some in zip(suspicion.case.shapes, chosen, strict=True)
        )
        for is_varied in (False, True)[: 1 + has_unchosen]:
            arguments = [
                _argument(
                    type_,
                    shape,
                    some if number is None else {0: number},
                    question.ranges.get(n),
                    is_varied,
                    chance,
                )
                for n, (type_, some, shape, number) in enumerate(
                    zip(types, chosen, *suspicion.case, strict=True)
                )
            ]
            yield Candidate(arguments, "inputs that z3 found")


def _argument(
    type_: ValueType,
    shape: tuple[int, ...],
    chosen: dict[int, int],
    span: tuple[float, float] | None,
    is_varied: bool,
    chance: np.random.Generator,
) -> Array:
    """The other elements repeat a chosen one, on which the source is known to be defined."""
    if type_.is_float:
        low, high = span or (-2, 2)
        return np.asarray(chance.uniform(low, high, shape)).astype(type_.dtype)
    if chosen:
        array = np.full(shape, next(iter(chosen.values())), np.int64)
        array.put(list(chosen), list(chosen.values()))
    else:
        drawn = (
            chance.integers(type_.width > 1, min(1 << type_.width, 100), shape)
            if is_varied
            else np.ones(shape, np.int64)
        )
        array = np.clip(drawn, *allowed_integers(type_.mlir, span))
    return np.asarray(array).astype(type_.dtype)
