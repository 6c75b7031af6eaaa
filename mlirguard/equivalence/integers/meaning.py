"""What terms mean, for z3: the bits of each, and when it is poison."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import z3

from mlirguard.equivalence.integers.terms import Formula, Kind, Term
from mlirguard.ops.folding import PREDICATES
from mlirguard.solver import integers
from mlirguard.solver.integers import Truth

_NEVER = z3.BoolVal(False)


class Value(NamedTuple):
    bits: integers.Term
    is_poison: Truth = _NEVER

    @property
    def holds(self) -> Truth:
        return z3.And(self.bits == 1, z3.Not(self.is_poison))


def values_of(formula: Formula) -> list[Value]:
    values: list[Value] = []
    for position, term in enumerate(formula.terms):
        if term.kind is Kind.VARIABLE:
            values.append(Value(integers.variable(f"v{position}", term.width)))
        else:
            rule = _RULES.get(term.kind, _integer_op)
            values.append(rule(term, *(values[operand] for operand in term.operands)))
    return values


def _any(*truths: Truth) -> Truth:
    open_ = [truth for truth in truths if truth is not _NEVER]
    return z3.Or(open_) if open_ else _NEVER


def _truth(truth: Truth) -> Value:
    return Value(integers.as_bit(truth))


def _integer_op(term: Term, *operands: Value) -> Value:
    name, bits = str(term.kind), [operand.bits for operand in operands]
    flags: Any = term.detail
    if name in PREDICATES:
        result = integers.as_bit(integers.compare(name, *bits))
    elif len(bits) == 1:
        result = integers.unary(name, bits[0], term.width)
    else:
        result = integers.binary(name, *bits)
    broken = [integers.breaks_flag(name, flag, result, *bits) for flag in flags]
    if name.startswith("sh"):
        broken.append(integers.is_undefined(name, *bits))
    return Value(result, _any(*broken, *(operand.is_poison for operand in operands)))


def _select(_: Term, condition: Value, a: Value, b: Value) -> Value:
    holds = condition.bits == 1
    chosen = _NEVER if a.is_poison is b.is_poison is _NEVER else z3.If(holds, a.is_poison, b.is_poison)
    return Value(z3.If(holds, a.bits, b.bits), _any(condition.is_poison, chosen))


def _function(term: Term, *operands: Value) -> Value:
    bits = [operand.bits for operand in operands]
    sorts = [each.sort() for each in bits]
    poisons = [operand.is_poison for operand in operands]
    if term.kind is Kind.PARTIAL_FUNCTION:
        poisons.append(z3.Function(f"{term.detail} is poison", *sorts, z3.BoolSort())(*bits))
    return Value(z3.Function(str(term.detail), *sorts, z3.BitVecSort(term.width))(*bits), _any(*poisons))


def _element(term: Term, index: Value, *elements: Value) -> Value:
    chosen = elements[0]
    for position, element in enumerate(elements[1:], 1):
        chosen = _select(term, _truth(index.bits == position), element, chosen)
    return Value(chosen.bits, _any(index.is_poison, chosen.is_poison))


def _may_divide(term: Term, a: Value, b: Value) -> Value:
    # A dividend that is poison may be the one that overflows.
    lowest = integers.constant(1 << a.bits.size() - 1, a.bits.size())
    dividend = a.bits if a.is_poison is _NEVER else z3.If(a.is_poison, lowest, a.bits)
    name = "divsi" if term.detail == "remsi" else str(term.detail)
    return _truth(z3.Not(_any(b.is_poison, integers.is_undefined(name, dividend, b.bits))))


_RULES: dict[Kind | str, Callable[..., Value]] = {
    "select": _select,
    Kind.CONSTANT: lambda term: Value(integers.constant(term.detail, term.width)),
    Kind.POISON: lambda term: Value(integers.constant(0, term.width), z3.BoolVal(True)),
    Kind.FUNCTION: _function,
    Kind.PARTIAL_FUNCTION: _function,
    Kind.ELEMENT: _element,
    Kind.IS_DEFINED: lambda _, x: _truth(z3.Not(x.is_poison)),
    Kind.HAS_BITS: lambda term, x: _truth(x.bits == term.detail),
    Kind.MAY_DIVIDE: _may_divide,
    Kind.IS_REFINED_BY: lambda _, a, b: _truth(
        z3.Or(a.is_poison, z3.And(z3.Not(b.is_poison), a.bits == b.bits))
    ),
}
