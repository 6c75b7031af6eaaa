"""Asks z3 for sizes and integers that reach a block, or for the certainty that none do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field

import z3

from mlirguard.model.blocks import OptionalBlock
from mlirguard.model.scope import Scope
from mlirguard.reach.encoding import Encoding
from mlirguard.reach.unknowns import Input, Unknowns, variables_of
from mlirguard.solver.asking import NoModel, Solver
from mlirguard.solver.integers import Term, Truth, between
from mlirguard.support.records import dataclass

# In all, and for one question.
_WORK_ON_INTEGERS, _WORK_ON_BITS = (5_000_000, 100_000), (15_000_000, 1_500_000)
# Each input is held to the first of these that it can be: small ones run quickly, and 0 or 1 show little.
_RANGES = ((2, 9), (0, 9), (0, 130), (-130, 1100), (0, 70_000), (0, 1 << 22))
_MOST_MODELS = 3


@dataclass
class Suggestion:
    """By the position of the argument. What is left out does not matter."""

    scalars: dict[int, int] = field(default_factory=dict)
    sizes: dict[tuple[int, int], int] = field(default_factory=dict)
    elements: dict[tuple[int, tuple[int, ...]], int] = field(default_factory=dict)


class Search:
    """`shapes` and `ranges` are the user's limits on the arguments."""

    def __init__(
        self,
        source: Scope,
        compiled: Scope,
        shapes: Mapping[int, Sequence[int]],
        ranges: Mapping[int, tuple[int, int]],
    ) -> None:
        self._unknowns, self._shapes, self._ranges = Unknowns(), shapes, ranges
        self._compiled = Encoding(compiled, self._unknowns)
        self._solvers = [Solver(*_WORK_ON_INTEGERS, as_integers=True), Solver(*_WORK_ON_BITS)]
        self._unknowns.facts += Encoding(source, self._unknowns).demands()
        self._argument_count = len(source.arguments)
        self._variables: dict[int, set[str]] = {}

    def is_dead(self, block: OptionalBlock) -> bool:
        conditions, _ = self._question(block)
        return self._solve(conditions) is NoModel.IMPOSSIBLE

    def suggestions(self, block: OptionalBlock) -> Iterator[Suggestion]:
        """Each may fail to reach the block, since not all that decides it is followed."""
        conditions, names = self._question(block)
        # An out-parameter is no argument of the source.
        chosen = (each for name, each in self._unknowns.inputs.items() if name in names)
        inputs = [each for each in chosen if each.position < self._argument_count]
        inputs.sort(key=lambda each: (each.axis is None, each.indices is not None))
        wishes = [wish for wish in self._unknowns.wishes if names & self._variables_of(wish)]
        wanted = [each.term for each in inputs] + [index for each in inputs for index in each.indices or ()]
        for attempt in range(_MOST_MODELS if inputs else 0):
            values = self._smallest(
                [*conditions, *wishes] if attempt == 0 else conditions, wanted, len(inputs)
            )
            if values is not None:
                yield _suggestion(inputs, values)
                conditions.append(
                    z3.Or([t != v for t, v in zip(wanted, values[: len(inputs)], strict=False)])
                )
            elif attempt or not wishes:
                return

    def _question(self, block: OptionalBlock) -> tuple[list[Truth], set[str]]:
        """The block's condition and all that bears on it, and their variables."""
        conditions = [self._compiled.first_entry(block)]
        names, facts = variables_of(conditions[0]), list(self._unknowns.facts)
        while related := [fact for fact in facts if names & self._variables_of(fact)]:
            facts = [fact for fact in facts if not names & self._variables_of(fact)]
            conditions += related
            names = names.union(*map(self._variables_of, related))
        for each in (each for name, each in self._unknowns.inputs.items() if name in names):
            if each.axis is not None and each.position in self._shapes:
                conditions.append(each.term == self._shapes[each.position][each.axis])
            elif each.axis is None and each.indices is None and each.position in self._ranges:
                conditions.append(between(each.term, *self._ranges[each.position]))
        return conditions, names

    def _solve(self, conditions: list[Truth], wanted: Sequence[Term] = ()) -> list[int] | NoModel:
        answers = (solver.solve(conditions, wanted) for solver in self._solvers)
        return next((answer for answer in answers if answer is not NoModel.UNDECIDED), NoModel.UNDECIDED)

    def _variables_of(self, truth: Truth) -> set[str]:
        if truth.get_id() not in self._variables:
            self._variables[truth.get_id()] = variables_of(truth)
        return self._variables[truth.get_id()]

    def _smallest(self, conditions: list[Truth], wanted: list[Term], count: int) -> list[int] | None:
        """Values of `wanted`, the first `count` of which are made small, one after the other."""
        values = self._solve(conditions, wanted)
        for low, high in _RANGES[2:]:
            if values is NoModel.UNDECIDED:
                narrowed = self._solve(
                    [*conditions, *(between(t, low, high) for t in wanted[:count])], wanted
                )
                values = values if isinstance(narrowed, NoModel) else narrowed
        if isinstance(values, NoModel):
            return None
        for number, term in enumerate(wanted[:count]):
            for low, high in _RANGES if term.size() > 1 else ():
                narrowed = [*conditions, between(term, low, high)]
                found = values if low <= values[number] <= high else self._solve(narrowed, wanted)
                if not isinstance(found, NoModel):
                    conditions, values = narrowed, found
                    break
        return values


def _suggestion(inputs: list[Input], values: list[int]) -> Suggestion:
    suggestion, indices = Suggestion(), iter(values[len(inputs) :])
    for each, value in zip(inputs, values, strict=False):
        number = value & 1 if each.term.size() == 1 else value
        if each.indices is not None:
            suggestion.elements[each.position, tuple(next(indices) for _ in each.indices)] = number
        elif each.axis is not None:
            suggestion.sizes[each.position, each.axis] = number
        else:
            suggestion.scalars[each.position] = number
    return suggestion
