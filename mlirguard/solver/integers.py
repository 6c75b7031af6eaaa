"""Integer ops as terms of z3, under the names that `ops.folding` gives them. An i1 is a term of one bit."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import z3

Term: TypeAlias = Any
Truth: TypeAlias = Any


def variable(name: str, width: int) -> Term:
    return z3.BitVec(name, width)


def constant(number: int, width: int) -> Term:
    return z3.BitVecVal(number, width)


def as_bit(truth: Truth) -> Term:
    return z3.If(truth, constant(1, 1), constant(0, 1))


def resized(a: Term, width: int, signed: bool) -> Term:
    if width <= a.size():
        return z3.Extract(width - 1, 0, a)
    return (z3.SignExt if signed else z3.ZeroExt)(width - a.size(), a)


def _remainder(a: Term, b: Term, divide: Callable[[Term, Term], Term]) -> Term:
    """Written by way of the quotient, z3 sees how the two are related."""
    return a - divide(a, b) * b


def _rounded_away(a: Term, b: Term, up: bool) -> Term:
    is_inexact = _remainder(a, b, operator.truediv) != 0
    is_positive = (a < 0) == (b < 0)
    return z3.If(z3.And(is_inexact, is_positive == up), a / b + (1 if up else -1), a / b)


_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": operator.truediv,
    "divui": z3.UDiv,
    "remsi": lambda a, b: _remainder(a, b, operator.truediv),
    "remui": lambda a, b: _remainder(a, b, z3.UDiv),
    "floordivsi": lambda a, b: _rounded_away(a, b, up=False),
    "ceildivsi": lambda a, b: _rounded_away(a, b, up=True),
    "ceildivui": lambda a, b: z3.If(_remainder(a, b, z3.UDiv) == 0, z3.UDiv(a, b), z3.UDiv(a, b) + 1),
    "mod": lambda a, b: a - _rounded_away(a, b, up=False) * b,
    "minsi": lambda a, b: z3.If(a < b, a, b),
    "maxsi": lambda a, b: z3.If(a > b, a, b),
    "minui": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "maxui": lambda a, b: z3.If(z3.UGT(a, b), a, b),
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "shrui": z3.LShR,
}
_PREDICATES: dict[str, Callable[[Term, Term], Truth]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "slt": operator.lt,
    "sle": operator.le,
    "sgt": operator.gt,
    "sge": operator.ge,
    "ult": z3.ULT,
    "ule": z3.ULE,
    "ugt": z3.UGT,
    "uge": z3.UGE,
}


def _count(a: Term, counted: Callable[[int], Truth]) -> Term:
    zero, one = constant(0, a.size()), constant(1, a.size())
    return sum((z3.If(counted(bit), one, zero) for bit in range(a.size())), zero)


_UNARY: dict[str, Callable[[Term], Term]] = {
    "absi": lambda a: z3.If(a < 0, -a, a),
    "ctpop": lambda a: _count(a, lambda bit: z3.Extract(bit, bit, a) == 1),
    "ctlz": lambda a: _count(a, lambda bit: z3.Extract(a.size() - 1, bit, a) == 0),
    "cttz": lambda a: _count(a, lambda bit: z3.Extract(bit, 0, a) == 0),
}


def unary(name: str, a: Term, width: int) -> Term:
    """An op of math, or extsi, extui or trunci."""
    return _UNARY[name](a) if name in _UNARY else resized(a, width, signed=name == "extsi")


def binary(name: str, a: Term, b: Term) -> Term:
    """Means nothing where `is_undefined` holds."""
    return _BINARY[name](a, b)


def compare(predicate: str, a: Term, b: Term) -> Truth:
    return _PREDICATES[predicate](a, b)


def between(a: Term, low: int, high: int) -> Truth:
    """Read with a sign, except that an i1 is 0 or 1."""
    wide = resized(a, 64, signed=a.size() > 1)
    return z3.And(low <= wide, wide <= high)


def is_undefined(name: str, a: Term, b: Term) -> Truth:
    """A division by zero or one that overflows, or a shift by the width or more."""
    if name.startswith("sh"):
        return z3.UGT(b, a.size() - 1)
    if name in ("divsi", "floordivsi", "ceildivsi"):
        return z3.Or(b == 0, z3.And(a == 1 << a.size() - 1, b == -1))
    return b == 0 if name in ("divui", "ceildivui", "remsi", "remui", "mod") else z3.BoolVal(False)


def breaks_flag(name: str, flag: str, result: Term, a: Term, b: Term = None) -> Truth:
    """When `result` is poison because the op has the flag nsw, nuw, isExact or nonNeg."""
    signed, width = flag == "nsw", a.size()
    if flag == "nonNeg":
        return a < 0
    if flag == "isExact":
        return (result << b if name.startswith("sh") else result * b) != a
    if name == "trunci":
        return resized(result, width, signed) != a
    if name == "shli":
        return binary("shrsi" if signed else "shrui", result, b) != a
    room = 2 * width if name == "muli" else width + 1
    return binary(name, resized(a, room, signed), resized(b, room, signed)) != resized(result, room, signed)
