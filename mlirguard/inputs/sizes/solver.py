"""Integer expressions over unknowns, conditions on them, and a search for values that meet them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.support.records import dataclass

_SMALL_VALUES = np.arange(-2, 67)
_MOST_CONSTANTS = 64
_MOST_STEPS = 60
_RANDOM_MOVES = 4096
_RANDOM_ROUNDS = 6
# Penalties, each of which outweighs all of the next: a broken condition, its distance, a wish, a move.
_BROKEN, _DISTANCE, _WISH, _MOVE = 1e6, 1e4, 1e2, 1.0


@dataclass(frozen=True, eq=False)
class Term:
    """`function` of `operands`; with no function, the unknown whose number is `operands[0]`."""

    function: Callable[..., Any] | None
    operands: tuple[Term | int, ...]
    # Whether it depends on a scalar argument, and not only on sizes.
    has_scalar: bool


# None stands for a value that is not followed.
Expression: TypeAlias = Term | int | None


class _Condition(NamedTuple):
    """`excess` is to be at most 0, wherever `guard` is not 0."""

    excess: Term | int
    guard: Term | int
    is_wish: bool
    # The source is defined without it, but then only reads padding or writes nothing.
    is_overhang: bool = False


def _distance(left: Any, right: Any) -> Any:
    return np.abs(left - right)


class System:
    def __init__(self) -> None:
        self._bounds: list[tuple[int, int]] = []
        self._leaders: list[int] = []
        self._sizes: list[int] = []
        self._terms: dict[tuple[Any, ...], Term] = {}
        self._conditions: dict[_Condition, None] = {}
        self._constants: dict[int, None] = {}

    def unknown(self, low: int, high: int, is_scalar: bool) -> Term:
        number = len(self._bounds)
        self._bounds.append((low, high))
        self._leaders.append(number)
        if not is_scalar:
            self._sizes.append(number)
        return self._terms.setdefault((None, number), Term(None, (number,), is_scalar))

    def apply(self, function: Callable[..., Any], *operands: Expression) -> Expression:
        known = tuple(operand for operand in operands if operand is not None)
        if len(known) < len(operands):
            return None
        terms = [operand for operand in known if isinstance(operand, Term)]
        if not terms:
            with np.errstate(all="ignore"):
                return int(function(*(np.int64(operand) for operand in known if isinstance(operand, int))))
        self._constants.update((operand, None) for operand in known if isinstance(operand, int))
        term = Term(function, known, any(term.has_scalar for term in terms))
        return self._terms.setdefault((function, *known), term)

    def require_equal(self, left: Expression, right: Expression, guard: Expression) -> None:
        if guard == 1 and (one := _number(left)) is not None and (other := _number(right)) is not None:
            self._join(one, other)
        elif left is not right:
            self._require(self.apply(_distance, left, right), guard)

    def require_at_most(
        self, left: Expression, right: Expression, guard: Expression, is_overhang: bool = False
    ) -> None:
        self._require(self.apply(np.subtract, left, right), guard, is_overhang=is_overhang)

    def require_true(self, condition: Expression, guard: Expression) -> None:
        if isinstance(condition, Term) and condition.function is operator.eq:
            self.require_equal(condition.operands[0], condition.operands[1], guard)
        elif isinstance(condition, Term) and condition.function is operator.and_:
            for part in condition.operands:
                self.require_true(part, guard)
        else:
            self.require_at_most(1, condition, guard)

    def wish_positive(self, size: Expression) -> None:
        """An empty tensor shows nothing. But a scalar that asks for one is to get it."""
        if isinstance(size, Term) and not size.has_scalar:
            self._require(self.apply(np.subtract, 1, size), 1, is_wish=True)

    def free_sizes(self) -> list[int]:
        """Of the unknown sizes that must be equal, the first."""
        return [number for number in self._sizes if self._leader(number) == number]

    def solve(
        self,
        preferred: Sequence[int],
        random: np.random.Generator,
        empty: bool = False,
        overhangs: bool = False,
    ) -> list[int]:
        """Values near `preferred` that meet the conditions, or as many of them as the search can.

        Only with `empty` may a size be 0, and only with `overhangs` an access start past an end.
        """
        leaders = np.array([self._leader(number) for number in range(len(preferred))], np.intp)
        low, high = np.array([self._bounds[leader] for leader in leaders], np.int64).reshape(-1, 2).T
        if not empty:
            is_size = (leaders[:, np.newaxis] == leaders[self._sizes]).any(axis=1)
            low = np.where(is_size, np.clip(1, low, high), low)
        target = np.clip(np.array(preferred, np.int64)[leaders], low, high)
        free = np.flatnonzero(leaders == np.arange(len(leaders)))

        def best_of(candidates: Array) -> tuple[Array, float]:
            candidates = np.clip(candidates, low, high)[:, leaders]
            moves = np.abs(candidates.astype(float) - target)[:, free]
            # An even size hides the remainders of tiles and vectors, and a size of 1 hides an axis.
            dull = (candidates[:, free] % 2 == 0) / 2 + (candidates[:, free] <= 1)
            penalty = _MOVE * (np.log1p(moves) + (moves > 0) * dull).sum(axis=1)
            penalty += self._penalty(candidates, wishes=not empty, overhangs=overhangs)
            return candidates[np.argmin(penalty)], float(penalty.min())

        current, score = best_of(target[np.newaxis])
        if score < _WISH:
            return [int(value) for value in current]
        values, failures = self._candidate_values(), 0
        for _ in range(_MOST_STEPS):
            if score < _WISH or failures > _RANDOM_ROUNDS:
                break
            moves = (
                _random_moves(current, free, values, random)
                if failures
                else _single_moves(current, free, values)
            )
            found, found_score = best_of(moves)
            if found_score < score:
                current, score, failures = found, found_score, 0
            else:
                failures += 1
        return [int(value) for value in current]

    def evaluate(self, values: Sequence[int]) -> dict[Term, int]:
        found = self._evaluate(np.array([values], np.int64))
        return {term: int(value[0]) for term, value in found.items()}

    def _require(
        self, excess: Expression, guard: Expression, is_wish: bool = False, is_overhang: bool = False
    ) -> None:
        if excess is None or guard is None or guard == 0:
            return
        if isinstance(excess, Term) or (excess > 0 and isinstance(guard, Term)):
            self._conditions[_Condition(excess, guard, is_wish, is_overhang)] = None

    def _leader(self, number: int) -> int:
        while self._leaders[number] != number:
            number = self._leaders[number]
        return number

    def _join(self, one: int, other: int) -> None:
        one, other = sorted((self._leader(one), self._leader(other)))
        lows, highs = zip(self._bounds[one], self._bounds[other], strict=True)
        if max(lows) <= min(highs):
            self._leaders[other] = one
            self._bounds[one] = (max(lows), min(highs))

    def _candidate_values(self) -> Array:
        constants = np.array([c for c in self._constants if 1 < abs(c) < 1 << 31][:_MOST_CONSTANTS], np.int64)
        near = [constants + offset for offset in (-1, 0, 1, 2)]
        return np.unique(np.concatenate([_SMALL_VALUES, *near, 2 * constants, 3 * constants]))

    def _evaluate(self, candidates: Array) -> dict[Term, Array]:
        values: dict[Term, Array] = {}
        with np.errstate(all="ignore"):
            for term in self._terms.values():
                if term.function is None:
                    values[term] = candidates[:, _number(term)]
                else:
                    operands = (values[o] if isinstance(o, Term) else np.int64(o) for o in term.operands)
                    values[term] = np.asarray(term.function(*operands), np.int64)
        return values

    def _penalty(self, candidates: Array, wishes: bool, overhangs: bool) -> Array:
        values = self._evaluate(candidates)
        total = np.zeros(len(candidates))
        for condition in self._conditions:
            if overhangs and condition.is_overhang:
                continue
            excess, guard = (
                values[p] if isinstance(p, Term) else p for p in (condition.excess, condition.guard)
            )
            excess = np.maximum(excess, 0) * (guard != 0)
            total += (
                wishes * _WISH * (excess > 0)
                if condition.is_wish
                else _BROKEN * (excess > 0) + _DISTANCE * np.log1p(excess)
            )
        return total


def _number(expression: Expression) -> int | None:
    """Which unknown an expression is, if it is no more than that."""
    if isinstance(expression, Term) and expression.function is None:
        assert isinstance(expression.operands[0], int)
        return expression.operands[0]
    return None


def _single_moves(current: Array, free: Array, values: Array) -> Array:
    """Every way to give one unknown another value."""
    moves = []
    for number in free:
        choices = np.concatenate(
            [values, current, np.multiply.outer(current[free], current[free]).ravel()[:256]]
        )
        moves.append(np.tile(current, (len(choices), 1)))
        moves[-1][:, number] = choices
    return np.concatenate(moves)


def _random_moves(current: Array, free: Array, values: Array, random: np.random.Generator) -> Array:
    """Changes to several unknowns at once, half of them to one common value."""
    size = (_RANDOM_MOVES, len(current))
    drawn = np.where(random.random(size) < 0.7, random.integers(0, 17, size), random.choice(values, size))
    drawn[::2] = drawn[::2, :1]
    return np.where(random.random(size) < max(0.3, 2.5 / len(free)), drawn, current)
