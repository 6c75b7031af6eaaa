"""Runs both functions on terms, path by path, and checks the compiled form's elements and needs."""

from __future__ import annotations

import functools
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.integers import dialects  # noqa: F401 (enters the ops)
from mlirguard.equivalence.integers.table import new_algebra
from mlirguard.equivalence.integers.terms import Formula, Kind, Term, Terms, TermTable, argument_of, as_words
from mlirguard.equivalence.question import Effort, Question, Sample
from mlirguard.equivalence.sides import MayBeUndefined, Side, argument_types, paired_outputs, sense_of_equal
from mlirguard.equivalence.words import as_argument
from mlirguard.ir.bindings import ir
from mlirguard.ir.evaluation import Evaluation, Output
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import element_type
from mlirguard.reference.values.partial import Datum, poisoned
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import Gap, GapKind
from mlirguard.support import importing
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

if TYPE_CHECKING:
    from mlirguard.equivalence.integers.asking import Asker, Failure

_MOST_PATHS = {Effort.ROUTINE: 16, Effort.BLUNT: 16, Effort.DEMANDED: 1024}
# Under --prove, a size or a loop bound that depends on the data takes each of its values, if they are so few.
_MOST_VALUES = 65
# Faults of a run that are surely undefined behaviour. Others, such as a target's choice, rule no path out.
_UNDEFINED = (
    "assertion",
    "division-by-zero",
    "out-of-bounds",
    "signed-overflow",
    "undefined-value",
    "undefined-dividend",
    "unreachable",
)
_WITHOUT_MEANING = (Kind.VARIABLE, Kind.CONSTANT, Kind.FUNCTION, Kind.IS_REFINED_BY)


class _Goal(NamedTuple):
    truth: int
    # What to say if it fails.
    gap: Gap


@dataclass
class Suspicion(Exception):
    """A goal was not proved. `variables` are the elements of the arguments that the failure speaks of."""

    gap: Gap
    failure: Failure
    variables: dict[int, Term]
    case: Sample


class FloatsDiffer(Exception):
    """No integer has a part in the difference."""


class _NoSuchPath(Exception):
    """The source is undefined wherever it is taken."""


class Refinement:
    """Raises Unsupported for whatever stands in the way."""

    def __init__(self, question: Question, work: Budget) -> None:
        self.types, self._effort = argument_types(question), question.effort
        self._results = list(map(decode_type, signature(functions(question.source)[question.entry]).results))
        self._table = TermTable(work)
        self._source, self._compiled = (
            Side(question, new_algebra(self._table, self._decide), first) for first in (True, False)
        )
        # The bits that the path gives each term on which it turns.
        self._path: dict[int, int] = {}
        self._other_paths: deque[dict[int, int]] = deque()
        self._paths = 0
        # The first goal that held only for moderate `index` arguments.
        self.beyond_moderate: Suspicion | None = None

    @property
    def sense(self) -> str:
        return sense_of_equal(self.types, self._source.algebra, self._compiled.algebra)

    @functools.cached_property
    def asker(self) -> Asker:
        with importing.quickly():
            from mlirguard.equivalence.integers.asking import Asker

        indices = {n for n, type_ in enumerate(self.types) if _holds_indices(type_)}
        return Asker(self._effort, indices)

    def prove(self, case: Sample, are_splats: bool = False) -> None:
        """With `are_splats`, only for arguments whose elements are all the same, which costs far less."""
        arguments = [self._argument(n, case, are_splats) for n in range(len(self.types))]
        self._other_paths, self._paths = deque([{}]), 1
        while self._other_paths:
            self._path = self._other_paths.popleft()
            try:
                goals = self._run(arguments)
            except _NoSuchPath:
                continue
            assumptions = _Assumptions(self._table, list(self._source.algebra.needs), case)
            for goal in goals:
                self._check(goal, [*self._taken(), *assumptions.bearing_on(goal.truth)], case)

    def _argument(self, position: int, case: Sample, is_splat: bool) -> Datum:
        type_, shape, number = self.types[position], case.shapes[position], case.integers[position]
        if number is not None:
            return as_argument(number, type_)
        terms = self._table.variables(position, type_.width, 1 if is_splat else math.prod(shape))
        return as_words(np.broadcast_to(terms[0], shape) if is_splat else terms.reshape(shape))

    def _run(self, arguments: Sequence[Datum]) -> Iterator[_Goal]:
        for side in (self._source, self._compiled):
            side.algebra.needs.clear()
        try:
            wanted = self._source.run(arguments)
        except MayBeUndefined as undefined:
            if self._path and undefined.cause.kind in _UNDEFINED:
                raise _NoSuchPath from None
            raise
        try:
            return self._goals(wanted, self._compiled.run(arguments))
        except MayBeUndefined as undefined:
            return iter([_Goal(self._table.constant(0, 1), undefined.gap)])

    def _goals(self, wanted: Evaluation, got: Evaluation) -> Iterator[_Goal]:
        for truth, op in self._compiled.algebra.needs.items():
            if truth not in self._source.algebra.needs:
                message = f"{op} may be undefined in the compiled form where the source is defined"
                yield _Goal(truth, Gap(GapKind.UNDECIDED, message, op.name, op.location))
        for output, other in paired_outputs(wanted, got):
            a, b = self._terms(output), self._terms(other)
            differs = a != b if output.undefined is None else (a != b) & ~output.undefined
            message = f"{output.kind} {output.index} may differ, or be poison, in the compiled form"
            gap = Gap(GapKind.UNDECIDED, message, None, output.location)
            truths = self._table.apply(Kind.IS_REFINED_BY, 1, a[differs], b[differs])
            yield from (_Goal(truth, gap) for truth in np.unique(truths).tolist())

    def _terms(self, output: Output) -> Terms:
        type_ = (self._results if output.kind == "result" else self.types)[output.index]
        value = output.array if output.undefined is None else poisoned(output.array, output.undefined)
        return self._table.of(value, type_)

    def _taken(self) -> list[int]:
        return [self._table.enter(Term(Kind.HAS_BITS, 1, (term,), bits)) for term, bits in self._path.items()]

    def _check(self, goal: _Goal, assumed: list[int], case: Sample) -> None:
        formula, variables = self._table.formula([goal.truth, *assumed])
        if self._is_about_floats(formula):
            raise FloatsDiffer
        failure = self.asker.failure_of(formula)
        if failure is None:
            return
        gap = goal.gap
        if failure.is_undecided:
            message = f"{gap.message}: z3 could not tell within its budget{self._effort.advice}"
            gap = Gap(GapKind.UNDECIDED, message, gap.op, gap.location)
        suspicion = Suspicion(gap, failure, variables, case)
        if not failure.needs_huge_index:
            raise suspicion
        self.beyond_moderate = self.beyond_moderate or suspicion

    def _is_about_floats(self, formula: Formula) -> bool:
        kinds = {term.kind for term in formula.terms}
        return Kind.FUNCTION in kinds and kinds.issubset(_WITHOUT_MEANING)

    def _decide(self, term: int) -> int | None:
        """Takes one of the values that the term can have, and keeps the others for later."""
        if term not in self._path:
            if self._table[term].width > 1 and self._effort is not Effort.DEMANDED:
                return None
            formula, _ = self._table.formula([term, *self._taken(), *self._source.algebra.needs])
            values = self.asker.possible_bits(formula, _MOST_VALUES)
            if values is None:
                return None
            if not values:
                raise _NoSuchPath
            self._paths += len(values) - 1
            if self._paths > (most := _MOST_PATHS[self._effort]):
                raise Unsupported(f"the data choose among more than {most} paths", GapKind.LIMIT)
            self._other_paths += [{**self._path, term: bits} for bits in values[1:]]
            self._path[term] = values[0]
        return self._path[term]


def _holds_indices(type_: ValueType) -> bool:
    return isinstance(element_type(type_.mlir), ir.IndexType)


class _Assumptions:
    """What the source needs. A goal gets only that about its own elements, so that all elements ask alike."""

    def __init__(self, table: TermTable, truths: list[int], case: Sample) -> None:
        self._table, self._truths, self._shapes = table, truths, case.shapes

    def bearing_on(self, goal: int) -> list[int]:
        if not self._truths:
            return []
        own = self._elements(goal)
        near = [each for key in (-1, *sorted(own)) for each in self._by_last_element.get(key, ())]
        self._table.spend_on_elements(len(near))
        return [truth for truth, elements in near if elements <= own]

    @functools.cached_property
    def _by_last_element(self) -> dict[int, list[tuple[int, set[int]]]]:
        found = defaultdict(list)
        for truth in self._truths:
            elements = self._elements(truth)
            found[max(elements, default=-1)].append((truth, elements))
        return found

    def _elements(self, root: int) -> set[int]:
        """Its variables, but for the scalar arguments."""
        terms = ((number, self._table[number]) for number in self._table.cone([root]))
        return {n for n, term in terms if term.kind is Kind.VARIABLE and self._shapes[argument_of(term)]}
