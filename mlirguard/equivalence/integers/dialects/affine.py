"""Affine maps on terms. A sum or a product that overflows is poison, and a divisor must be positive."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlirguard.equivalence.dialects.moving import index_arithmetic
from mlirguard.equivalence.integers.algebra import term_algebra_of
from mlirguard.equivalence.integers.table import replaces
from mlirguard.equivalence.integers.terms import Kind, Term, Terms, as_words
from mlirguard.equivalence.words import has_unknown, numbers
from mlirguard.ir.affine import AffineMap
from mlirguard.ir.types import DYNAMIC
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.affine import is_disjoint
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, data_of

_WIDTH = 64


def any_unknown(values: Sequence[Datum]) -> bool:
    return any(has_unknown(data_of(value)) for value in values)


def index_terms(op: Instruction, indices: Sequence[Datum]) -> list[Terms]:
    """Of the op's last operands."""
    return [term_algebra_of(op).table.of(index, op.operand_types[-1]) for index in indices]


def mapped(op: Instruction, affine_map: AffineMap, operands: Sequence[Datum]) -> list[Terms]:
    return affine_map.evaluate(
        index_terms(op, operands), functools.partial(_number, op), functools.partial(_operator, op)
    )


def _number(op: Instruction, number: int) -> Terms:
    return term_algebra_of(op).table.constant(number, _WIDTH)


def _operator(op: Instruction, name: str, a: Terms, b: Terms) -> Terms:
    algebra = term_algebra_of(op)
    if name in ("addi", "muli"):
        return algebra.table.apply(name, _WIDTH, a, b, detail=("nsw",))
    algebra.require(op, algebra.table.apply("sgt", 1, b, _number(op, 0)))
    return algebra.table.apply(name, _WIDTH, a, b)


def _poison_unless(op: Instruction, truth: Terms, value: Terms) -> Terms:
    table = term_algebra_of(op).table
    return table.apply("select", _WIDTH, truth, value, table.enter(Term(Kind.POISON, _WIDTH)))


def _on_numbers(op: Instruction, run: Function, operands: Sequence[Datum]) -> Datum:
    return index_arithmetic(op, run, *map(numbers, operands, op.operand_types))


@replaces("affine.apply", "affine.min", "affine.max")
def apply(op: Instruction, run: Function, *operands: Datum) -> Datum:
    if not any_unknown(operands):
        return _on_numbers(op, run, operands)
    pick = functools.partial(
        term_algebra_of(op).table.apply, "minsi" if op.name == "affine.min" else "maxsi", _WIDTH
    )
    return as_words(functools.reduce(pick, mapped(op, op.attribute("map"), operands)))


def _basis(op: Instruction, dynamic: Sequence[Datum]) -> list[Terms]:
    given = iter(index_terms(op, dynamic))
    return [next(given) if n == DYNAMIC else _number(op, n) for n in op.attribute("static_basis")]


@replaces("affine.delinearize_index")
def delinearize_index(op: Instruction, run: Function, *operands: Datum) -> Datum:
    if not any_unknown(operands):
        return _on_numbers(op, run, operands)
    algebra, basis = term_algebra_of(op), _basis(op, operands[1:])
    for size in basis:
        algebra.require(op, algebra.table.apply("sgt", 1, size, _number(op, 0)))
    (rest,), results, product = index_terms(op, operands[:1]), [], _number(op, 1)
    for size in basis[::-1][: len(op.results) - 1]:
        results.append(_operator(op, "mod", rest, size))
        rest, product = _operator(op, "floordivsi", rest, size), _operator(op, "muli", product, size)
    # A lowering may multiply the basis out.
    fits = algebra.table.apply(Kind.IS_DEFINED, 1, product)
    return as_result([as_words(_poison_unless(op, fits, x)) for x in (rest, *reversed(results))])


@replaces("affine.linearize_index")
def linearize_index(op: Instruction, run: Function, *operands: Datum) -> Datum:
    if not any_unknown(operands):
        return _on_numbers(op, run, operands)
    table, (given, dynamic) = term_algebra_of(op).table, op.segments(operands)
    indices, basis = index_terms(op, given), _basis(op, dynamic)
    total, outer, truths = indices[0], len(basis) - len(indices) + 1, []
    for index, size in zip(indices[1:], basis[outer:], strict=True):
        total = _operator(op, "addi", _operator(op, "muli", total, size), index)
        truths += [table.apply("sge", 1, index, _number(op, 0)), table.apply("slt", 1, index, size)]
    # The first index may be negative even so.
    truths += [table.apply("slt", 1, indices[0], basis[0])] if outer else []
    for truth in truths if op.cached(is_disjoint) else ():
        total = _poison_unless(op, truth, total)
    return as_words(total)
