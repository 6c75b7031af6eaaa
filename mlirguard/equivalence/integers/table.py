"""The ops that run on terms: the field's, with another meaning for all that compute or choose."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.equivalence import dialects  # noqa: F401 (enters the field's ops)
from mlirguard.equivalence.integers.algebra import TermAlgebra
from mlirguard.equivalence.integers.terms import Kind, Terms, TermTable
from mlirguard.equivalence.table import ALL, computing, entered, moving
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import F
from mlirguard.reference.steps import Function

SEMANTICS = dict(entered()[0])


def new_algebra(table: TermTable, decide: Callable[[int], int | None]) -> TermAlgebra:
    return TermAlgebra(SEMANTICS, _RULES, table, decide)


def function_name(op: Instruction) -> str:
    """All that the op's result depends on, but for its operands and its fast-math flags."""
    types = [f"{type_.dtype}:{type_.width}" for type_ in (*op.operand_types, op.type)]
    return f"{op.name} {types} {op.attribute('roundingmode')}"


def opaque(op: Instruction, algebra: TermAlgebra, *operands: Terms) -> Terms:
    return algebra.table.apply(Kind.FUNCTION, op.type.width, *operands, detail=op.cached(function_name))


_RULES: dict[str, Function] = dict.fromkeys(entered()[1], opaque)


def computes(*names: str) -> Callable[[F], F]:
    """Enter `rule(op, algebra, *terms)`. Where all operands are known, the reference computes."""

    def register(rule: F) -> F:
        for name in names:
            _RULES[name], SEMANTICS[name] = rule, computing(name)
        return rule

    return register


def replaces(*names: str) -> Callable[[F], F]:
    """Enter `function(op, run, *operands)`, where `run` is the reference's own function for the op."""

    def register(function: F) -> F:
        SEMANTICS.update((name, moving(name, function, ALL)) for name in names)
        return function

    return register
