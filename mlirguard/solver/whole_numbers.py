"""Restates a question about bits as one about whole numbers, where division by a constant is easy.

What is not linear becomes a function of which nothing is known. So no solution is lost, but one that is
found may be none of the first question.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import z3

from mlirguard.solver.integers import Term, Truth, binary

_LOGIC: dict[int, Callable[..., Truth]] = {
    z3.Z3_OP_AND: z3.And,
    z3.Z3_OP_OR: z3.Or,
    z3.Z3_OP_NOT: z3.Not,
    z3.Z3_OP_ITE: z3.If,
    z3.Z3_OP_EQ: operator.eq,
    z3.Z3_OP_DISTINCT: operator.ne,
    z3.Z3_OP_TRUE: lambda: z3.BoolVal(True),
    z3.Z3_OP_FALSE: lambda: z3.BoolVal(False),
    z3.Z3_OP_SLT: operator.lt,
    z3.Z3_OP_SLEQ: operator.le,
    z3.Z3_OP_SGT: operator.gt,
    z3.Z3_OP_SGEQ: operator.ge,
}
_UNSIGNED_ORDER: dict[int, Callable[..., Truth]] = {
    z3.Z3_OP_ULT: operator.lt,
    z3.Z3_OP_ULEQ: operator.le,
    z3.Z3_OP_UGT: operator.gt,
    z3.Z3_OP_UGEQ: operator.ge,
}
_ON_ONE_BIT = {z3.Z3_OP_BAND: z3.And, z3.Z3_OP_BOR: z3.Or, z3.Z3_OP_BXOR: z3.Xor}


class _Number(NamedTuple):
    """The bounds show where nothing wraps."""

    term: Term
    low: int
    high: int

    def plus(self, other: _Number) -> _Number:
        return _Number(self.term + other.term, self.low + other.low, self.high + other.high)

    def times(self, factor: int) -> _Number:
        return _Number(self.term * factor, *sorted((self.low * factor, self.high * factor)))

    def floor_divided(self, divisor: int) -> _Number:
        return _Number(self.term / divisor, self.low // divisor, self.high // divisor)

    def ceil_divided(self, divisor: int) -> _Number:
        """All ways to round share one quotient and one remainder, so the solver need not relate several."""
        return self.floor_divided(divisor).plus(_one_if(self.term % divisor != 0))

    def modulo(self, divisor: int) -> _Number:
        return _Number(self.term % divisor, 0, divisor - 1)

    def divided(self, divisor: int) -> _Number:
        """Toward zero."""
        quotient = self.floor_divided(abs(divisor)).plus(self._rounds_up(abs(divisor)))
        return quotient.times(-1) if divisor < 0 else quotient

    def remainder(self, divisor: int) -> _Number:
        return self.modulo(divisor).plus(self._rounds_up(divisor).times(-divisor))

    def _rounds_up(self, divisor: int) -> _Number:
        return _one_if(z3.And(self.term < 0, self.term % divisor != 0)) if self.low < 0 else _constant(0)

    def unsigned(self, width: int) -> _Number:
        if self.low >= 0:
            return self
        return _Number(z3.If(self.term < 0, self.term + (1 << width), self.term), 0, (1 << width) - 1)

    def wrapped(self, width: int) -> _Number:
        half = 1 << width - 1
        if -half <= self.low and self.high < half:
            return self
        x, whole = self.term, 2 * half
        if -3 * half <= self.low and self.high < 3 * half:
            outside = z3.If(x < 0, x + whole, x - whole)
        else:
            outside = (x + half) % whole - half
        # Most values do not wrap, and the solver gets furthest with the plain term.
        return _Number(z3.If(z3.And(-half <= x, x < half), x, outside), -half, half - 1)


def _constant(number: int) -> _Number:
    return _Number(z3.IntVal(number), number, number)


def _one_if(truth: Truth) -> _Number:
    return _Number(z3.If(truth, 1, 0), 0, 1)


class WholeNumbers:
    def __init__(self) -> None:
        # The range of each variable and function. They belong to any question that is restated.
        self.facts: list[Truth] = []
        self._known: dict[int, tuple[Term, Any]] = {}

    def restated(self, root: Term) -> Term:
        """A truth, or a term read as signed."""
        pending = [root]
        while pending:
            parts = (term := pending[-1]).children()
            if missing := [part for part in parts if part.get_id() not in self._known]:
                pending += missing
            elif pending.pop().get_id() not in self._known:
                operands = [self._known[part.get_id()][1] for part in parts]
                # Holding the term keeps its id its own.
                self._known[term.get_id()] = term, self._restate(term, parts, operands)
        return _plain(self._known[root.get_id()][1])

    def _restate(self, term: Term, parts: list[Term], operands: list[Any]) -> Any:
        kind = term.decl().kind()
        if kind in (z3.Z3_OP_BSDIV, z3.Z3_OP_BUDIV) and 0 < operands[1].low == operands[1].high:
            self._foresee_divisions(parts, operands[0], operands[1].low)
        if z3.is_bv(term) and (number := _linear(term, parts, operands)) is not None:
            return number.wrapped(term.size())
        if kind in _LOGIC:
            return _LOGIC[kind](*map(_plain, operands))
        if kind in _UNSIGNED_ORDER:
            return _UNSIGNED_ORDER[kind](*(x.unsigned(parts[0].size()).term for x in operands))
        name = f"{term.decl()} {term.params()} {[part.sort() for part in parts]} {term.sort()}"
        plain = list(map(_plain, operands))
        sort = z3.IntSort() if z3.is_bv(term) else z3.BoolSort()
        unknown = z3.Function(name, *(x.sort() for x in plain), sort)(*plain)
        if not z3.is_bv(term):
            return unknown
        half = 1 << term.size() - 1
        self.facts += [-half <= unknown, unknown < half]
        return _Number(unknown, -half, half - 1)

    def _foresee_divisions(self, parts: list[Term], x: _Number, divisor: int) -> None:
        """The ops that are made of this quotient are far simpler here than their parts."""
        width = parts[0].size()
        for name, number in {
            "floordivsi": x.floor_divided(divisor),
            "ceildivsi": x.ceil_divided(divisor),
            "ceildivui": x.unsigned(width).ceil_divided(divisor),
            "mod": x.modulo(divisor),
            "remui": x.unsigned(width).modulo(divisor),
            "remsi": x.remainder(divisor),
        }.items():
            term = binary(name, *parts)
            self._known.setdefault(term.get_id(), (term, number.wrapped(width)))


def _plain(x: Any) -> Term:
    return x.term if isinstance(x, _Number) else x


def _linear(term: Term, parts: list[Term], operands: list[Any]) -> _Number | None:
    """The value before it wraps."""
    kind, width = term.decl().kind(), term.size()
    if kind == z3.Z3_OP_BNUM:
        return _constant(term.as_signed_long())
    if kind == z3.Z3_OP_ITE:
        condition, a, b = operands
        return _Number(z3.If(condition, a.term, b.term), min(a.low, b.low), max(a.high, b.high))
    if kind in _ON_ONE_BIT and width == 1:
        return _Number(z3.If(_ON_ONE_BIT[kind](*(x.term != 0 for x in operands)), -1, 0), -1, 0)
    if not operands:
        return None
    first: _Number = operands[0]
    match kind:
        case z3.Z3_OP_BADD:
            return functools.reduce(_Number.plus, operands[1:], first)
        case z3.Z3_OP_BSUB:
            return first.plus(operands[1].times(-1))
        case z3.Z3_OP_BNEG:
            return first.times(-1)
        case z3.Z3_OP_SIGN_EXT:
            return first
        case z3.Z3_OP_ZERO_EXT:
            return first.unsigned(parts[0].size())
        case z3.Z3_OP_EXTRACT if not term.params()[1]:
            return first
    if len(operands) != 2:
        return None
    is_swapped = kind in (z3.Z3_OP_BMUL, z3.Z3_OP_BAND) and first.low == first.high
    x, constant = reversed(operands) if is_swapped else operands
    return _with_constant(kind, x, constant.low, width) if constant.low == constant.high else None


def _with_constant(kind: int, x: _Number, number: int, width: int) -> _Number | None:
    match kind:
        case z3.Z3_OP_BMUL:
            return x.times(number)
        case z3.Z3_OP_BSDIV if number:
            return x.divided(number)
        case z3.Z3_OP_BUDIV if number:
            return x.unsigned(width).floor_divided(number % (1 << width))
        case z3.Z3_OP_BAND if number >= 0 and not number & (number + 1):
            return x.modulo(number + 1)
        case z3.Z3_OP_BSHL if 0 <= number < width:
            return x.times(1 << number)
        case z3.Z3_OP_BASHR if 0 <= number < width:
            return x.floor_divided(1 << number)
        case z3.Z3_OP_BLSHR if 0 <= number < width:
            return x.unsigned(width).floor_divided(1 << number)
    return None
