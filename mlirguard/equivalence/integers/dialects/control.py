"""Branches on terms. One that only chooses among scalars runs both ways, and any other splits the path."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from mlirguard.equivalence import budget
from mlirguard.equivalence.dialects.control import only_chooses
from mlirguard.equivalence.integers.algebra import term_algebra_of
from mlirguard.equivalence.integers.dialects.affine import any_unknown, mapped
from mlirguard.equivalence.integers.table import SEMANTICS, replaces
from mlirguard.equivalence.integers.terms import Terms, as_words
from mlirguard.equivalence.table import known
from mlirguard.equivalence.words import numbers
from mlirguard.ir.affine import decode_set
from mlirguard.ir.bindings import ir
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.reference import registry
from mlirguard.reference.control import as_result, conditional
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import decode_type


def _decided(op: Instruction, truth: Terms) -> Datum:
    return known(op, as_words(truth), decode_type(ir.IntegerType.get_signless(1, op.mlir.context)))


def _branch(op: Instruction, truth: Terms) -> Datum:
    if not op.cached(only_chooses):
        return conditional(op, _decided(op, truth))
    algebra = term_algebra_of(op)
    table, outer, outcomes = algebra.table, algebra.condition, []
    algebra.require_defined(op, truth)
    opposite = table.apply("xori", 1, truth, table.constant(1, 1))
    try:
        for region, taken in zip(op.regions, (truth, opposite), strict=True):
            algebra.condition = (
                taken if outer is None else table.apply("select", 1, outer, taken, table.constant(0, 1))
            )
            outcomes.append(list(map(table.of, region[0].run([]) if region else [], op.result_types)))
    except UndefinedBehaviour:
        # It counts only on the paths that get there.
        outcomes = []
    finally:
        algebra.condition = outer
    if not outcomes:
        return conditional(op, _decided(op, truth))
    choices = zip(op.result_types, *outcomes, strict=True)
    return as_result([as_words(table.apply("select", type_.width, truth, a, b)) for type_, a, b in choices])


@replaces("scf.if")
def if_true(op: Instruction, run: Function, condition: Datum) -> Datum:
    if not any_unknown([condition]):
        return run(numbers(condition, op.operand_types[0]))
    return _branch(op, term_algebra_of(op).table.of(condition, op.operand_types[0]))


@replaces("affine.if")
def if_inside(op: Instruction, run: Function, *operands: Datum) -> Datum:
    if not any_unknown(operands):
        return run(*map(numbers, operands, op.operand_types))
    table, (constraints, equalities) = term_algebra_of(op).table, decode_set(op.mlir.attributes["condition"])
    truths = [
        table.apply("eq" if is_equality else "sge", 1, value, table.constant(0, 64))
        for value, is_equality in zip(mapped(op, constraints, operands), equalities, strict=True)
    ]
    return _branch(
        op, functools.reduce(functools.partial(table.apply, "andi", 1), truths, table.constant(1, 1))
    )


def _key(op: Instruction, key: Datum, cases: Sequence[int]) -> Datum:
    """A number that takes the same way as `key` does on this path."""
    table, type_ = term_algebra_of(op).table, op.operand_types[0]
    if not any_unknown([key]) or key.ndim:
        return known(op, key, type_)
    term, bits = table.of(key, type_), [int(case) % (1 << type_.width) for case in cases]
    term_algebra_of(op).require_defined(op, term)
    taken = (
        case for case in bits if _decided(op, table.apply("eq", 1, term, table.constant(case, type_.width)))
    )
    return wrapped(np.uint64(next(taken, min(set(range(len(bits) + 1)) - set(bits)))), type_)


@replaces("scf.index_switch")
def index_switch(op: Instruction, run: Function, key: Datum) -> Datum:
    return run(_key(op, key, op.attribute("cases")))


def _switch(op: Instruction, operands: list[Datum]) -> tuple[int, Sequence[Datum]]:
    jump = registry.SEMANTICS[op.name].jump
    assert jump is not None
    term_algebra_of(op).budget.spend(budget.OP)
    return jump(op, [_key(op, operands[0], op.attribute("case_values", ())), *operands[1:]])


SEMANTICS["cf.switch"] = SEMANTICS["cf.switch"]._replace(jump=_switch)


@replaces("cf.assert")
def assertion(op: Instruction, run: Function, condition: Datum) -> None:
    algebra = term_algebra_of(op)
    if any_unknown([condition]) or algebra.condition is not None:
        algebra.require(op, algebra.table.of(condition, op.operand_types[0]))
    else:
        run(numbers(condition, op.operand_types[0]))
