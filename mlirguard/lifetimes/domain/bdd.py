"""Boolean conditions as binary decision diagrams, so that equal conditions are equal numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeAlias, TypeVar

# A node's number, doubled. The low bit negates, so `condition ^ 1` is "not".
Condition: TypeAlias = int
FALSE: Condition = 0
TRUE: Condition = 1
_WORK_OF_TRANSLATING = 50

T = TypeVar("T")
R = TypeVar("R")


class OutOfBudget(Exception):
    """The analysis has done all the work that it may."""


class Diagrams(Generic[T]):
    """Newer variables lie nearer the root, so adding one to a long history costs one node."""

    def __init__(self, budget: int) -> None:
        self.work = 0
        self.budget = budget
        # What each variable stands for.
        self.meanings: list[T] = []
        self._nodes: list[tuple[int, Condition, Condition]] = [(-1, FALSE, FALSE)]
        self._unique: dict[tuple[int, Condition, Condition], Condition] = {}
        self._conjunctions: dict[int, Condition] = {}

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > self.budget:
            raise OutOfBudget

    def variable(self, meaning: T) -> Condition:
        self.meanings.append(meaning)
        return self._node(len(self.meanings) - 1, FALSE, TRUE)

    def both(self, first: Condition, second: Condition) -> Condition:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first >> 1 == second >> 1:
            return first if first == second else FALSE
        key = first << 32 | second
        found = self._conjunctions.get(key)
        if found is not None:
            return found
        self.spend(1)
        top, low, high = self._nodes[first >> 1]
        other_top, other_low, other_high = self._nodes[second >> 1]
        if top >= other_top:
            low, high = low ^ first & 1, high ^ first & 1
        else:
            low = high = first
        if other_top >= top:
            top, other_low, other_high = other_top, other_low ^ second & 1, other_high ^ second & 1
        else:
            other_low = other_high = second
        found = self._node(top, self.both(low, other_low), self.both(high, other_high))
        self._conjunctions[key] = found
        return found

    def either(self, first: Condition, second: Condition) -> Condition:
        return self.both(first ^ 1, second ^ 1) ^ 1

    def unless(self, condition: Condition, exception: Condition) -> Condition:
        return self.both(condition, exception ^ 1)

    def select(self, condition: Condition, then: Condition, otherwise: Condition) -> Condition:
        return self.either(self.both(condition, then), self.unless(otherwise, condition))

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        found = FALSE
        for condition in conditions:
            found = self.either(found, condition)
        return found

    def eliminator(self, chosen: Callable[[T], bool], first: int = 0) -> Callable[[Condition], Condition]:
        """A function that gives "for some value of the chosen variables", among those from `first` on."""
        known: dict[Condition, Condition] = {}

        def for_some(condition: Condition) -> Condition:
            top, low, high = self._nodes[condition >> 1]
            if top < first:
                return condition
            if condition not in known:
                self.spend(1)
                low, high = for_some(low ^ condition & 1), for_some(high ^ condition & 1)
                drop = chosen(self.meanings[top])
                known[condition] = self.either(low, high) if drop else self._node(top, low, high)
            return known[condition]

        return for_some

    def translator(
        self, constant: Callable[[bool], R], choice: Callable[[int, R, R], R]
    ) -> Callable[[Condition], R]:
        """A function that rebuilds a condition from `choice(variable, then, otherwise)`."""
        known = {FALSE: constant(False), TRUE: constant(True)}

        def translated(condition: Condition) -> R:
            if condition not in known:
                self.spend(_WORK_OF_TRANSLATING)
                top, low, high = self._nodes[condition >> 1]
                known[condition] = choice(top, *(translated(side ^ condition & 1) for side in (high, low)))
            return known[condition]

        return translated

    def support(self, condition: Condition) -> list[T]:
        """The meanings of the variables that a condition depends on, oldest first."""
        seen = {0}
        variables = set()
        pending = [condition >> 1]
        while pending:
            number = pending.pop()
            if number not in seen:
                seen.add(number)
                top, low, high = self._nodes[number]
                variables.add(top)
                pending += (low >> 1, high >> 1)
        return [self.meanings[variable] for variable in sorted(variables)]

    def _node(self, top: int, low: Condition, high: Condition) -> Condition:
        if low == high:
            return low
        negated = low & 1
        key = (top, low ^ negated, high ^ negated)
        found = self._unique.get(key)
        if found is None:
            found = self._unique[key] = 2 * len(self._nodes)
            self._nodes.append(key)
        return found ^ negated
