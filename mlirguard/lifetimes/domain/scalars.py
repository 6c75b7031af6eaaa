"""Arithmetic on symbolic integers. Comparisons with constants are exact, wrapping included."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.values import (
    SOME_BUFFER,
    UNTRACKED,
    Addresses,
    Buffer,
    Cases,
    Formula,
    Freedom,
    Logic,
    Merged,
    Storage,
    Symbol,
    Term,
    gather,
    merge_cases,
)
from mlirguard.ops import folding
from mlirguard.ops.folding import wrap

# No size or trip count is larger.
LARGEST_COUNT = 1 << 48
_MOST_COMBINATIONS = 256
_MOST_UNKNOWNS = 10
_LOWEST_ADDRESS = 1 << 16
_IDENTITIES = {
    **dict.fromkeys(("subi", "ori", "xori"), 0),
    **dict.fromkeys(("muli", "divsi", "divui", "floordivsi", "ceildivsi", "ceildivui"), 1),
}
_GIVEN_STORAGE = {Storage.ARGUMENT, Storage.BORROWED, Storage.GLOBAL, Storage.CONSTANT}


def limits(width: int) -> tuple[int, int]:
    return -(1 << width - 1), (1 << width - 1) - 1


def flag_cases(flag: Condition) -> Cases:
    """A flag as a 1-bit signed integer."""
    return {term: when for term, when in (((None, -1), flag), ((None, 0), flag ^ 1)) if when}


class Scalars:
    def __init__(self, logic: Logic, may_be_address: Callable[[int], object]) -> None:
        self.logic = logic
        self._may_be_address = may_be_address
        # Set while a loop tests its own bounds, which every iteration is known to lie within.
        self.testing_bounds = False
        self._clock = 0
        self._derived: dict[Hashable, Symbol] = {}
        self._sameness: dict[tuple[int, int], tuple[Condition, Cases, Cases]] = {}
        self._relations: dict[Hashable, Condition] = {}

    def tick(self) -> int:
        self._clock += 1
        return self._clock

    def symbol(self, width: int, value: int | None = None, freedom: Freedom = Freedom.DATA) -> Symbol:
        return Symbol(self.tick(), *limits(width), freedom, value)

    def unknown_flag(self, value: int | None = None, freedom: Freedom = Freedom.DATA) -> Condition:
        return self.at_most(self.symbol(1, value, freedom), -1)

    def as_flag(self, cases: Cases) -> Condition:
        return self.logic.any_of(
            self.logic.both(when, self.within(term, -1, -1, 1)) for term, when in cases.items()
        )

    def at_most(self, symbol: Symbol, bound: int) -> Condition:
        """Each new cut lies between its neighbours, so every assignment of the variables is some number."""
        if bound not in symbol.at_most:
            cuts, logic = symbol.cuts, self.logic
            place = bisect.bisect(cuts, bound)
            if symbol.low <= bound < symbol.high:
                below = symbol.at_most[cuts[place - 1]] if place else FALSE
                above = symbol.at_most[cuts[place]] if place < len(cuts) else TRUE
                symbol.at_most[bound] = logic.either(below, logic.both(above, logic.variable(symbol)))
            else:
                symbol.at_most[bound] = int(bound >= symbol.high)
            cuts.insert(place, bound)
        return symbol.at_most[bound]

    def intervals(self, symbol: Symbol) -> list[tuple[int, int, Condition]]:
        """The ranges that the symbol's cuts divide it into, each with the condition of lying in it."""
        found = []
        low, below = symbol.low, FALSE
        for cut in symbol.cuts:
            if symbol.low <= cut < symbol.high:
                found.append((low, cut, self.logic.unless(symbol.at_most[cut], below)))
                low, below = cut + 1, symbol.at_most[cut]
        return [*found, (low, symbol.high, below ^ 1)]

    def within(self, term: Term, low: int, high: int, width: int) -> Condition:
        """Whether a term lies from `low` to `high`, modulo 2 to the width."""
        symbol, offset = term
        if high < low:
            return FALSE
        if symbol is None:
            return int((offset - low) % (1 << width) <= high - low)
        start = wrap(low - offset, width)
        end = start + high - low
        from_start = self.at_most(symbol, start - 1) ^ 1
        if end <= limits(width)[1]:
            return self.logic.both(from_start, self.at_most(symbol, end))
        return self.logic.either(from_start, self.at_most(symbol, end - (1 << width)))

    def equal(self, first: Cases, second: Cases, width: int) -> Condition:
        if isinstance(first, Addresses) and isinstance(second, Addresses):
            return self.same_buffer(first.buffers, second.buffers)
        if _too_varied(first, second):
            return self.unknown_flag(None, Freedom.OUTCOME)
        return self._compare(first, second, lambda a, b: self._equal(a, b, width))

    def less(self, first: Cases, second: Cases, width: int, signed: bool = True) -> Condition:
        if _too_varied(first, second):
            return self.unknown_flag(None, Freedom.OUTCOME)
        return self._compare(first, second, lambda a, b: self._less(a, b, width, signed))

    def same_buffer(self, first: Cases, second: Cases) -> Condition:
        """When two references have the same address."""
        if isinstance(second, Merged) and not (isinstance(first, Merged) and first.serial > second.serial):
            first, second = second, first
        if not isinstance(first, Merged) or UNTRACKED in first or UNTRACKED in second:
            return self._compare(first, second, self._same_address)
        key = (id(first), id(second))
        if key not in self._sameness:
            parts = (self.logic.both(when, self.same_buffer(part, second)) for when, part in first.parts)
            # The entry keeps both alive, so that their ids stay theirs.
            self._sameness[key] = (TRUE if first is second else self.logic.any_of(parts), first, second)
        return self._sameness[key][0]

    def _same_address(self, first: Buffer, second: Buffer) -> Condition:
        if UNTRACKED in (first, second):
            return self.unknown_flag()
        if first is second:
            return TRUE
        first, second = (first, second) if first.born < second.born else (second, first)
        storages = {first.storage, second.storage}
        if storages <= _GIVEN_STORAGE:
            possible = int(not storages <= {Storage.GLOBAL, Storage.CONSTANT})
        elif (first.storage is Storage.STACK) == (second.storage is Storage.STACK):
            # An allocator hands a freed address out again.
            possible = self.logic.any_of(when for time, when, _ in first.frees if time < second.born)
        else:
            possible = FALSE
        return possible and self.logic.both(
            possible, self._relation((first, second), Symbol(second.born, -1, 0))
        )

    def address(self, buffer: Buffer) -> Symbol:
        if buffer.address is None:
            buffer.address = Symbol(buffer.born, *limits(64), address_of=buffer, points_into=buffer)
        return buffer.address

    def _relation(self, key: Hashable, fact: Symbol) -> Condition:
        """An unknown fact, the same whenever it is asked under this key."""
        if key not in self._relations:
            self._relations[key] = self.at_most(fact, -1)
        return self._relations[key]

    def _relate(self, key: Hashable, predicate: str, a: Term, b: Term, width: int) -> Condition:
        """A comparison of two symbols, the older first."""
        older, newer = a[0], b[0]
        assert older is not None and newer is not None
        # How a counter stood to the other number in earlier iterations is forgotten.
        forgetful = (newer.counts or older.counts) and not self.testing_bounds
        fact = Symbol(newer.born, -1, 0, Freedom.OUTCOME if forgetful else Freedom.DATA, newer.value)
        fact.formula = Formula(predicate, (a, b), width)
        return self._relation((key, width), fact)

    def add(self, first: Cases, second: Cases, width: int, result: int | None = None) -> Cases:
        def fold(a: Term, b: Term) -> Term | None:
            return (a[0] or b[0], wrap(a[1] + b[1], width)) if a[0] is None or b[0] is None else None

        return self.apply("addi", [first, second], width, result, fold)

    def binary(self, name: str, first: Cases, second: Cases, width: int, result: int | None) -> Cases:
        """An op by arith's name for it."""
        if name == "addi":
            return self.add(first, second, width, result)
        if name.startswith(("min", "max")):
            takes_first = self.less(first, second, width, name.endswith("si")) ^ name.startswith("max")
            return merge_cases(self.logic, [(takes_first, first), (takes_first ^ 1, second)])

        def fold(a: Term, b: Term) -> Term | None:
            if name == "subi" and b[0] in (None, a[0]):
                return None if b[0] else a[0], wrap(a[1] - b[1], width)
            if a[0] is None and b[0] is None:
                number = folding.fold(name, a[1], b[1], width)
                return None if number is None else (None, number)
            return a if b == (None, _IDENTITIES.get(name)) else None

        def bounds(_: Term, b: Term) -> tuple[int, int] | None:
            if b[0] is None and b[1] > 0:
                return {"remui": (0, b[1] - 1), "mod": (0, b[1] - 1), "andi": (0, b[1])}.get(name)
            return None

        return self.apply(name, [first, second], width, result, fold, bounds)

    def apply(
        self,
        function: Hashable,
        operands: Sequence[Cases],
        width: int,
        result: int | None,
        fold: Callable[..., Term | None] | None = None,
        bounds: Callable[..., tuple[int, int] | None] | None = None,
        operand_width: int | None = None,
    ) -> Cases:
        """A pure function. Where `fold` gives no term, equal operands still give the same symbol.

        A function with a `fold` is one that a Formula can name.
        """
        count = math.prod(map(len, operands))
        if count > _MOST_COMBINATIONS:
            return {(self.symbol(width, result), 0): TRUE}
        self.logic.spend(count)
        cases = []
        for combination in itertools.product(*(operand.items() for operand in operands)):
            when = TRUE
            for _, condition in combination:
                when = self.logic.both(when, condition)
            if when:
                terms = tuple(term for term, _ in combination)
                term = fold(*terms) if fold else None
                if term is None:
                    low, high = (bounds and bounds(*terms)) or limits(width)
                    symbol = self._derive((function, width, operand_width), terms, low, high, result)
                    symbol.formula = fold and Formula(str(function), terms, operand_width or width)
                    term = (symbol, 0)
                cases.append((term, when))
        return gather(self.logic, cases)

    def _derive(
        self, name: Hashable, terms: tuple[Term, ...], low: int, high: int, result: int | None
    ) -> Symbol:
        key = (name, terms)
        if key not in self._derived:
            symbols = [symbol for symbol, _ in terms if symbol]
            born = max((symbol.born for symbol in symbols), default=0)
            buffers = [buffer for buffer in map(self._pointee, symbols) if buffer]
            is_plain = len(buffers) == 1 and not 0 <= low <= high < _LOWEST_ADDRESS
            pointed = buffers[0] if is_plain else SOME_BUFFER if buffers else None
            self._derived[key] = Symbol(born, low, high, value=result, points_into=pointed)
        return self._derived[key]

    def _pointee(self, symbol: Symbol) -> Buffer | None:
        if symbol.points_into is None and symbol.value is not None and self._may_be_address(symbol.value):
            return SOME_BUFFER
        return symbol.points_into

    def _compare(self, first: Cases, second: Cases, test: Callable[[Any, Any], Condition]) -> Condition:
        """When `test` holds between the cases that the two values are in."""
        logic = self.logic
        logic.spend(len(first) * len(second) // 4)
        found = FALSE
        for a, when_a in first.items():
            for b, when_b in second.items():
                if holds := test(a, b):
                    found = logic.either(found, logic.both(holds, logic.both(when_a, when_b)))
        return found

    def _equal(self, a: Term, b: Term, width: int) -> Condition:
        if a[0] is None:
            return self.within(b, a[1], a[1], width)
        if b[0] is None:
            return self.within(a, b[1], b[1], width)
        if a[0].address_of and b[0].address_of and a[1] == b[1]:
            return self._same_address(a[0].address_of, b[0].address_of)
        if a[0] is b[0]:
            return int(a[1] == b[1])
        if _order(a[0]) > _order(b[0]):
            return self._equal(b, a, width)
        return self._relate((a[0], b[0], wrap(b[1] - a[1], width)), "eq", a, b, width)

    def _less(self, a: Term, b: Term, width: int, signed: bool) -> Condition:
        least, most = limits(width) if signed else (0, (1 << width) - 1)
        if a[0] is None:
            return self.within(b, (a[1] if signed else a[1] & most) + 1, most, width)
        if b[0] is None:
            return self.within(a, least, (b[1] if signed else b[1] & most) - 1, width)
        if a[0] is b[0]:
            gap = (b[1] - a[1]) % (1 << width)
            return self.within(a, least, most - gap, width) if gap else FALSE
        swapped = _order(a[0]) > _order(b[0])
        pair = (b, a) if swapped else (a, b)
        ordered = self._relate((pair, signed), "slt" if signed else "ult", *pair, width)
        return self.logic.unless(ordered ^ swapped, self._equal(a, b, width))


def _too_varied(first: Cases, second: Cases) -> bool:
    """A choice among many unknowns, each tested on its own, makes a condition of exponential size."""
    if len(first) + len(second) <= _MOST_UNKNOWNS:
        return False
    return len({one for one, _ in (*first, *second) if one and not one.address_of}) > _MOST_UNKNOWNS


def _order(symbol: Symbol) -> tuple[int, int]:
    return symbol.born, id(symbol)
