"""Arithmetic on indices, taken not to wrap around."""

from __future__ import annotations

import functools
import math

from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.structure import numbers
from mlirguard.jit.races.terms import Meaning, Term, Terms, home_of

_EXACT = ("addi", "muli", "minsi", "maxsi", "floordivsi", "ceildivsi")


def _constant(terms: Terms, op: Op, result: Value) -> Term:
    return int(op.attributes["value"].value)


def _binary(operator: str) -> Meaning:
    return lambda terms, op, _: terms.combine(op, operator, *map(terms.of, op.operands))


def _difference(terms: Terms, op: Op, result: Value) -> Term:
    lhs, rhs = map(terms.of, op.operands)
    return terms.combine(op, "addi", lhs, terms.combine(op, "muli", rhs, -1))


def _unless_negative(operator: str) -> Meaning:
    """The other divisions agree with the affine ones wherever the dividend is not negative."""

    def meaning(terms: Terms, op: Op, result: Value) -> Term:
        lhs, rhs = map(terms.of, op.operands)
        affine = terms.combine(op, operator, lhs, rhs)
        return terms.variable(home_of(result), f"({lhs} < 0 or @ = {affine})")

    return meaning


def _affine(operator: str) -> Meaning:
    def meaning(terms: Terms, op: Op, result: Value) -> Term:
        results = terms.through(op, decode_map(op.attributes["map"]), list(op.operands))
        return functools.reduce(functools.partial(terms.combine, op, operator), results)

    return meaning


def _delinearized(terms: Terms, op: Op, result: Value) -> Term | None:
    position, basis = list(op.results).index(result), numbers(op, "static_basis")
    inner = basis[len(basis) + 1 - len(op.results) :]
    if min(inner, default=1) < 1:
        return None
    quotient = terms.combine(op, "floordivsi", terms.of(op.operands[0]), math.prod(inner[position:]))
    return terms.combine(op, "mod", quotient, inner[position - 1]) if position else quotient


MEANINGS: dict[str, Meaning] = {
    "arith.constant": _constant,
    "arith.subi": _difference,
    **{f"arith.{name}": _binary(name) for name in _EXACT},
    **dict.fromkeys(("arith.divsi", "arith.divui"), _unless_negative("floordivsi")),
    **dict.fromkeys(("arith.remsi", "arith.remui"), _unless_negative("mod")),
    "affine.apply": _affine("minsi"),
    "affine.min": _affine("minsi"),
    "affine.max": _affine("maxsi"),
    "affine.delinearize_index": _delinearized,
}
