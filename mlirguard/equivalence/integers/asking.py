"""Puts formulas to z3: whether a truth can fail, and which values a term can take."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import z3

from mlirguard.equivalence.integers.meaning import values_of
from mlirguard.equivalence.integers.terms import MODERATE_BITS, Formula, Kind
from mlirguard.equivalence.question import Effort
from mlirguard.results import GapKind
from mlirguard.solver import integers
from mlirguard.solver.asking import NoModel, Solver
from mlirguard.solver.integers import Truth
from mlirguard.support.errors import Unsupported

# The numbers of a formula's variables, by their positions.
Model: TypeAlias = dict[int, int]

# Steps of z3: for the proof or the search for inputs, and for one question.
_WORK = {Effort.ROUTINE: (2_000_000, 1_000_000), Effort.DEMANDED: (60_000_000, 20_000_000)}
_WORK_OF_A_TERM = 1_000
# Where the whole range is too hard, a fault is often found among numbers of so few bits.
_NARROW = (8, 16, 24)


class _Claim:
    """That the formula's first root holds wherever the others do."""

    def __init__(self, formula: Formula) -> None:
        self.formula, self.values = formula, values_of(formula)
        self.subject, *assumed = (self.values[root] for root in formula.roots)
        self.assumed = [each.holds for each in assumed]
        self.variables = {
            n: self.values[n].bits for n, term in enumerate(formula.terms) if term.kind is Kind.VARIABLE
        }

    def refutation(self, solver: Solver, *further: Truth) -> Model | NoModel:
        conditions = [z3.Not(self.subject.holds), *self.assumed, *further]
        numbers = solver.solve_either_way(conditions, list(self.variables.values()))
        return numbers if isinstance(numbers, NoModel) else dict(zip(self.variables, numbers, strict=True))

    def variables_of(self, arguments: Container[object]) -> list[integers.Term]:
        return [x for n, x in self.variables.items() if self.formula.terms[n].detail in arguments]


class Failure(NamedTuple):
    claim: _Claim
    # None if z3 ran out of work.
    model: Model | None
    # It holds where the arguments of type `index` are moderate.
    needs_huge_index: bool = False

    @property
    def is_undecided(self) -> bool:
        return self.model is None


class Asker:
    def __init__(self, effort: Effort, index_arguments: Container[object]) -> None:
        self._work = _WORK.get(effort, _WORK[Effort.ROUTINE])
        self._solver, self._index_arguments = Solver(*self._work), index_arguments
        self.failure_of = functools.cache(self._failure_of)

    def _failure_of(self, formula: Formula) -> Failure | None:
        """None if the first root holds wherever the others do."""
        if (claim := self._claim(formula)) is None:
            raise Unsupported("the proof takes more work than z3's budget", GapKind.LIMIT)
        found = claim.refutation(self._solver)
        if found is NoModel.IMPOSSIBLE:
            return None
        failure = Failure(claim, None if isinstance(found, NoModel) else found)
        if indices := claim.variables_of(self._index_arguments):
            moderate = claim.refutation(self._solver, *(_fits(x, MODERATE_BITS + 1) for x in indices))
            if moderate is NoModel.IMPOSSIBLE:
                return failure._replace(needs_huge_index=True)
            return failure if isinstance(moderate, NoModel) else Failure(claim, moderate)
        return failure

    def possible_bits(self, formula: Formula, most: int) -> list[int] | None:
        """All that the first root can be, without a sign. None if that is more than `most`, or too hard."""
        claim, found = self._claim(formula), list[int]()
        while claim is not None and len(found) <= most:
            bits = claim.subject.bits
            if len(found) == 1 << bits.size():
                return sorted(found)
            model = self._solver.solve_either_way(
                [*claim.assumed, *(bits != number for number in found)], [bits]
            )
            if isinstance(model, NoModel):
                return sorted(found) if model is NoModel.IMPOSSIBLE else None
            found.append(model[0] % (1 << bits.size()))
        return None

    def suspects(self, failure: Failure, ranges: Mapping[int, tuple[int, int]]) -> Iterator[Model]:
        """Values under which the claim fails, within the arguments' `ranges`, until a run shows it."""
        claim, solver = failure.claim, Solver(*_WORK[Effort.ROUTINE])
        wishes = [
            integers.between(x, *span)
            for argument, span in ranges.items()
            for x in claim.variables_of({argument})
        ]
        if failure.model is not None and not wishes:
            yield failure.model
        for attempt in ([], *_attempts(failure)) if wishes else _attempts(failure):
            if not isinstance(model := claim.refutation(solver, *wishes, *attempt), NoModel):
                yield model

    def _claim(self, formula: Formula) -> _Claim | None:
        self._solver.work_left -= _WORK_OF_A_TERM * len(formula.terms)
        return _Claim(formula) if self._solver.work_left > 0 else None


def _attempts(failure: Failure) -> list[list[Truth]]:
    claim = failure.claim
    variables, goal = claim.variables.values(), claim.formula.terms[claim.formula.roots[0]]
    if failure.is_undecided:
        return [[_fits(x, bits) for x in variables] for bits in _NARROW]
    if goal.kind is not Kind.IS_REFINED_BY:
        return []
    wanted, got = (claim.values[operand] for operand in goal.operands)
    # Compiled code makes some number of poison, which is often the right one if an operand is 0 or -1.
    return [
        [z3.Not(got.is_poison)],
        [wanted.bits != got.bits],
        [z3.UGT(x + 1, 2) for x in variables if x.size() > 2],
    ]


def _fits(x: integers.Term, bits: int) -> Truth:
    half = 1 << min(bits, x.size()) - 1
    return z3.And(-half <= x, x <= half - 1)
