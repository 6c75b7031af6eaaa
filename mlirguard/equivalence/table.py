"""The ops that the field can run, and the ways to enter one. Any other op stands in the way of a proof."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container, Sequence

import numpy as np

from mlirguard.equivalence import budget
from mlirguard.equivalence.algebra import FieldAlgebra, algebra_of
from mlirguard.equivalence.words import WORD, has_unknown, held, is_unknown, numbers
from mlirguard.ops import Role
from mlirguard.reference.elementwise import on_tensors
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.registry import SEMANTICS, F
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import (
    OPEN,
    UNSPECIFIED,
    Canvas,
    Datum,
    Partial,
    compact,
    data_of,
    mask_of,
    partial,
    spread,
)
from mlirguard.reference.values.types import ValueType
from mlirguard.support.errors import Unsupported

ALL = range(1 << 31)
_FILLS_MEMORY = (Role.ALLOCATION, Role.COPY, Role.STRUCTURED)

_SEMANTICS: dict[str, Semantics] = {}
# `rule(op, field, *operands)`, for each op that computes.
_RULES: dict[str, Function] = {}


class DependsOnData(Unsupported):
    """An op needs a number where an argument has a part."""


def new_algebra(is_source: bool) -> FieldAlgebra:
    return FieldAlgebra(_SEMANTICS, _RULES, is_source)


def known(op: Instruction, value: Datum, type_: ValueType) -> Datum:
    """An integer on which control flow, a size, a mask or an address depends."""
    if value.dtype == WORD and has_unknown(data_of(value)):
        raise DependsOnData(f"what {op} does depends on the data", op=op.name, location=op.location)
    return numbers(value, type_)


def moves(*names: str, data: Container[int] = (), check: Callable[[Instruction], None] | None = None) -> None:
    """Enter ops that the reference runs without a look at any float, or at the operands `data`.

    Their other integer operands must be known.
    """
    for name in names:
        _enter(name, None, data, check)


def replaces(*names: str, data: Container[int] = ()) -> Callable[[F], F]:
    """Enter `function(op, run, *operands)`, where `run` is the reference's own function for the op."""

    def register(function: F) -> F:
        for name in names:
            _enter(name, function, data, None)
        return function

    return register


def branches(*names: str) -> None:
    """Enter terminators whose first operand chooses the successor."""

    def jump(op: Instruction, operands: list[Datum]) -> tuple[int, Sequence[Datum]]:
        own = SEMANTICS[op.name].jump
        assert own is not None
        algebra_of(op).field.budget.spend(budget.OP)
        return own(op, [known(op, operands[0], op.operand_types[0]), *operands[1:]])

    _SEMANTICS.update((name, SEMANTICS[name]._replace(jump=jump)) for name in names)


def computes(*names: str) -> Callable[[F], F]:
    """Enter `rule(op, field, *operands)`. Where all operands are known, the reference computes."""

    def register(rule: F) -> F:
        for name in names:
            _RULES[name] = rule
            _SEMANTICS[name] = SEMANTICS[name]._replace(prepare=_prepare_computing, check=_check_types)
        return rule

    return register


def _check_types(op: Instruction) -> None:
    algebra_of(op).has_floats |= any(type_.is_float for type_ in (*op.operand_types, *op.result_types))
    if any(type_.dtype.kind == "c" for type_ in (*op.operand_types, *op.result_types)):
        raise op.unsupported(f"{op} works on complex numbers")
    if any(type_.kind == "vector" and type_.mlir.scalable for type_ in op.result_types):
        raise op.unsupported(f"{op} makes a vector whose length is left to the target")


def _enter(
    name: str, function: Function | None, data: Container[int], check: Callable[[Instruction], None] | None
) -> None:
    own = SEMANTICS[name]

    def checks(op: Instruction) -> None:
        for each in (_check_types, check, own.check):
            if each is not None:
                each(op)

    def prepare(op: Instruction) -> Function:
        assert own.prepare is not None
        run = own.prepare(op)
        return _guarded(op, functools.partial(function, op, run) if function else run, data)

    _SEMANTICS[name] = own._replace(prepare=own.prepare and prepare, check=checks)


def _cost(op: Instruction) -> int:
    if op.facts.role is Role.STRUCTURED:
        return budget.STRUCTURED_OP
    if lanes := [math.prod(t.sizes) for t in (*op.operand_types, *op.result_types) if t.kind == "vector"]:
        return budget.VECTOR_OP + budget.ELEMENT * max(lanes)
    return budget.OP if all(type_.kind == "scalar" for type_ in op.result_types) else budget.VIEW_OP


def _guarded(op: Instruction, function: Function, data: Container[int]) -> Function:
    algebra, fills = algebra_of(op), op.facts.role in _FILLS_MEMORY
    controls = [
        (position, type_)
        for position, type_ in enumerate(op.operand_types)
        if position not in data and type_.kind != "memref" and type_.dtype.kind in "biu"
    ]
    cost = _cost(op)

    def run(*operands: Datum) -> Datum:
        algebra.field.budget.spend(cost)
        for position, type_ in controls:
            if operands[position].dtype == WORD:
                number = known(op, operands[position], type_)
                operands = (*operands[:position], number, *operands[position + 1 :])
        result = function(*operands)
        if fills:
            filled = result if op.facts.role is Role.ALLOCATION else operands[-1]
            algebra.field.budget.spend(budget.ELEMENT * math.prod(filled.shape))
        return result

    return run


def _prepare_computing(op: Instruction) -> Function:
    algebra, rule = algebra_of(op), _RULES[op.name]
    types = [type_.element for type_ in op.operand_types]
    plain = algebra.on_numbers(op, op.name, types, [op.type.element])
    on_numbers = plain.prepared()

    def by_reference(operands: Sequence[Datum], active: Datum) -> Datum:
        plain.machine.active = active
        result = on_numbers(*map(numbers, operands, types))
        plain.machine.active = None
        if type(result) is Partial:
            if (result.mask & UNSPECIFIED).any():
                raise op.unsupported(f"the result of {op} is left to the target")
            # Over the reals, a zero has no sign.
            result = partial(result.data, result.mask & OPEN)
        return held(result)

    def on_words(operands: Sequence[Datum]) -> Datum:
        unknown = functools.reduce(np.logical_or, map(is_unknown, operands))
        if unknown.all():
            return rule(op, algebra.field, *operands)
        if not unknown.any():
            return by_reference([x[()] for x in operands], op.machine.active)
        wanted = ~unknown if op.machine.active is None else ~unknown & op.machine.active
        shape = np.broadcast_shapes(wanted.shape, *(x.shape for x in operands))
        result, wanted = (
            Canvas.copy_of(spread(rule(op, algebra.field, *operands), shape), WORD),
            spread(wanted, shape),
        )
        result[wanted] = by_reference([spread(x, shape)[wanted] for x in operands], None)
        return result.value()

    def run(*operands: Datum) -> Datum:
        algebra.field.budget.spend(budget.OP + math.prod(operands[0].shape))
        if all(x.dtype != WORD for x in operands):
            return by_reference(operands, op.machine.active)
        if Partial not in map(type, operands):
            return on_words(operands)
        is_open = functools.reduce(np.logical_or, (compact(mask_of(x)) != 0 for x in operands))
        return partial(on_words([data_of(x) for x in operands]), is_open * OPEN)

    return functools.partial(on_tensors, op, run) if op.type.kind == "tensor" else run
