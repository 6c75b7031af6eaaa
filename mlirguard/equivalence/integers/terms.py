"""Formulas over the elements of the arguments. Each has a number, and equal formulas have the same one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from mlirguard.equivalence.budget import HASH, Budget
from mlirguard.equivalence.words import WORD, is_unknown, numbers
from mlirguard.ir.types import Array
from mlirguard.reference.values.partial import Datum, Partial, compact, data_of, spread
from mlirguard.reference.values.types import ValueType

# The number of a term, or an array of them.
Terms: TypeAlias = Datum

# An index of so many bits and a sign is far from overflowing in the sums and products of a map.
MODERATE_BITS = 32

_WORK_OF_A_CALL, _WORK_OF_A_TERM, _WORK_OF_AN_ELEMENT = 40_000, 3_000, 10
# Far more than it takes: what is mostly floats is for the field, so it is given up on early.
_WORK_OF_A_FUNCTION = 100_000
_FIRST_UNKNOWN_WORD = 2
# Of a longer table, only that it is the same table is kept.
_LONGEST_TABLE = 64
_CASTS = ("extsi", "extui")
_COMMUTATIVE = frozenset(
    ["addi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui", "eq", "ne"]
)


class Kind(Enum):
    """What a term may be, besides an integer op or a predicate, which goes by arith's name for it."""

    # The detail is (argument, element).
    VARIABLE = auto()
    CONSTANT = auto()
    POISON = auto()
    # Only its name, the detail, is known. That is all that is known of an op on floats.
    FUNCTION = auto()
    # The same, and poison for some operands.
    PARTIAL_FUNCTION = auto()
    # The operands are an index and the elements that it chooses among.
    ELEMENT = auto()
    # The rest are truths that are never poison.
    IS_DEFINED = auto()
    # Whether its bits are those of the detail, be it poison or not.
    HAS_BITS = auto()
    # The detail is the name of the division.
    MAY_DIVIDE = auto()
    # The first operand is poison, or the second is the same value.
    IS_REFINED_BY = auto()


_POISONING = (Kind.POISON, Kind.PARTIAL_FUNCTION, "shli", "shrsi", "shrui")


class Term(NamedTuple):
    kind: Kind | str
    width: int
    operands: tuple[int, ...] = ()
    # For an integer op, its flags.
    detail: Hashable = ()


class Formula(NamedTuple):
    """Some terms on their own, numbered afresh. Those of two elements of an elementwise op are equal."""

    terms: tuple[Term, ...]
    roots: tuple[int, ...]


class TermTable:
    def __init__(self, work: Budget) -> None:
        self.budget = work
        self._terms: list[Term] = []
        self._numbers: dict[Term, int] = {}

    def __getitem__(self, number: int) -> Term:
        return self._terms[number]

    def enter(self, term: Term) -> int:
        number = self._numbers.setdefault(term, len(self._terms))
        if number == len(self._terms):
            self._terms.append(term)
        return number

    def apply(self, kind: Kind | str, width: int, *operands: Terms, detail: Hashable = ()) -> Terms:
        """For each element of `operands`, which broadcast."""
        shape = np.broadcast_shapes(*map(np.shape, operands))
        if (
            kind in _CASTS
            and not detail
            and np.size(operands[0])
            and self[np.ravel(operands[0])[0]].width == width
        ):
            return operands[0]
        if kind in _COMMUTATIVE:
            operands = (np.minimum(*operands), np.maximum(*operands))
        columns = np.broadcast_arrays(*map(self._without_repeats, operands))
        price = _WORK_OF_A_FUNCTION if kind is Kind.FUNCTION else _WORK_OF_A_TERM
        self.budget.spend(_WORK_OF_A_CALL + price * columns[0].size)
        rows = zip(*(column.ravel().tolist() for column in columns), strict=True)
        found = [self.enter(Term(kind, width, row, detail)) for row in rows]
        return spread(np.array(found, np.int64).reshape(columns[0].shape), shape)

    def constant(self, number: int, width: int) -> int:
        return self.enter(Term(Kind.CONSTANT, width, (), number % (1 << width)))

    def variables(self, argument: int, width: int, count: int) -> Terms:
        self.budget.spend(_WORK_OF_A_TERM * count)
        found = [self.enter(Term(Kind.VARIABLE, width, (), (argument, n))) for n in range(count)]
        return np.array(found, np.int64)

    def element(self, index: Terms, elements: Terms, width: int) -> Terms:
        """`elements.flat[index]`"""
        choices = tuple(elements.ravel().tolist())
        self.spend_on_elements(len(choices))
        if len(choices) <= _LONGEST_TABLE:
            return self.apply(Kind.ELEMENT, width, index, *choices)
        name = f"table {self.enter(Term(Kind.FUNCTION, width, choices))}"
        return self.apply(Kind.PARTIAL_FUNCTION, width, index, detail=name)

    def of(self, value: Datum, type_: ValueType) -> Terms:
        """The terms of a value of the run: words, numbers, or both."""
        part = compact(value)
        data = np.asarray(data_of(part))
        found = np.empty(data.shape, np.int64)
        is_number = spread(np.asarray(~is_unknown(data)), data.shape)
        if data.dtype == WORD:
            found[...] = data.imag.view(np.int64) - _FIRST_UNKNOWN_WORD
        if is_number.any():
            plain = numbers(data[is_number], type_)
            self.budget.spend(HASH * plain.size)
            distinct, places = np.unique(plain.view(f"u{plain.itemsize}"), return_inverse=True)
            self.budget.spend(_WORK_OF_A_TERM * distinct.size)
            found[is_number] = np.array([self.constant(n, type_.width) for n in distinct.tolist()])[places]
        if type(part) is Partial:
            found[part.mask != 0] = self.enter(Term(Kind.POISON, type_.width))
        return spread(found, value.shape)

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The terms and all that they are made of, each after its operands."""
        seen = set(roots)
        pending = list(seen)
        while pending:
            fresh = [operand for operand in self._terms[pending.pop()].operands if operand not in seen]
            seen.update(fresh)
            pending += fresh
        self.budget.spend(_WORK_OF_A_TERM * len(seen))
        return sorted(seen)

    def may_be_poison(self, root: int) -> bool:
        return any(
            kind in _POISONING or (isinstance(kind, str) and detail)
            for kind, _, _, detail in map(self.__getitem__, self.cone([root]))
        )

    def formula(self, roots: list[int]) -> tuple[Formula, dict[int, Term]]:
        """With it comes the variable that each of its own stands for, by position."""
        positions = {number: position for position, number in enumerate(self.cone(roots))}
        terms, variables = [], {}
        for number, position in positions.items():
            kind, width, operands, detail = term = self._terms[number]
            if kind is Kind.VARIABLE:
                variables[position], detail = term, argument_of(term)
            terms.append(Term(kind, width, tuple(map(positions.__getitem__, operands)), detail))
        return Formula(tuple(terms), tuple(map(positions.__getitem__, roots))), variables

    def spend_on_elements(self, count: int) -> None:
        self.budget.spend(_WORK_OF_AN_ELEMENT * count)

    def _without_repeats(self, terms: Terms) -> Array:
        array: Array = compact(np.asarray(terms))
        self.spend_on_elements(array.size)
        return array.flat[:1].reshape(()) if array.size > 1 and array.min() == array.max() else array


def argument_of(variable: Term) -> int:
    assert isinstance(variable.detail, tuple)
    return int(variable.detail[0])


def element_of(variable: Term) -> int:
    assert isinstance(variable.detail, tuple)
    return int(variable.detail[1])


def as_words(terms: Terms) -> Datum:
    """The terms as a value of the run."""
    part = compact(np.asarray(terms))
    words = np.zeros(part.shape, WORD)
    words.imag.view(np.int64)[...] = part + _FIRST_UNKNOWN_WORD
    return spread(words, np.shape(terms))[()]
