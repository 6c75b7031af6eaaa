"""The ops that the field can run, and the ways to enter one. Any other op stands in the way of a proof."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence

import numpy as np

from mlirguard.equivalence import budget
from mlirguard.equivalence.algebra import FieldAlgebra
from mlirguard.equivalence.word_algebra import word_algebra_of
from mlirguard.equivalence.words import WORD, held, is_unknown, numbers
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

ALL = range(1 << 31)
_FILLS_MEMORY = (Role.ALLOCATION, Role.COPY, Role.STRUCTURED)

_SEMANTICS: dict[str, Semantics] = {}
# `rule(op, field, *operands)`, for each op that computes.
_RULES: dict[str, Function] = {}


def new_algebra(is_source: bool) -> FieldAlgebra:
    return FieldAlgebra(_SEMANTICS, _RULES, is_source)


def entered() -> tuple[Mapping[str, Semantics], Collection[str]]:
    """For another algebra to start from: all the ops, and the names of those that compute."""
    return _SEMANTICS, _RULES.keys()


def known(op: Instruction, value: Datum, type_: ValueType) -> Datum:
    """An integer on which control flow, a size, a mask or an address depends."""
    return word_algebra_of(op).known(op, value, type_)


def moves(*names: str, data: Container[int] = (), check: Callable[[Instruction], None] | None = None) -> None:
    """Enter ops that the reference runs without a look at any float, or at the operands `data`.

    Their other integer operands must be known.
    """
    for name in names:
        _SEMANTICS[name] = moving(name, None, data, check)


def replaces(*names: str, data: Container[int] = ()) -> Callable[[F], F]:
    """Enter `function(op, run, *operands)`, where `run` is the reference's own function for the op."""

    def register(function: F) -> F:
        for name in names:
            _SEMANTICS[name] = moving(name, function, data)
        return function

    return register


def branches(*names: str) -> None:
    """Enter terminators whose first operand chooses the successor."""

    def jump(op: Instruction, operands: list[Datum]) -> tuple[int, Sequence[Datum]]:
        own = SEMANTICS[op.name].jump
        assert own is not None
        word_algebra_of(op).budget.spend(budget.OP)
        return own(op, [known(op, operands[0], op.operand_types[0]), *operands[1:]])

    _SEMANTICS.update((name, SEMANTICS[name]._replace(jump=jump)) for name in names)


def computes(*names: str) -> Callable[[F], F]:
    """Enter `rule(op, field, *operands)`. Where all operands are known, the reference computes."""

    def register(rule: F) -> F:
        for name in names:
            _RULES[name] = rule
            _SEMANTICS[name] = computing(name)
        return rule

    return register


def computing(name: str) -> Semantics:
    """Of an elementwise op that the algebra computes, and the reference where all operands are known."""
    return SEMANTICS[name]._replace(prepare=_prepare_computing, check=_check_types)


def _check_types(op: Instruction) -> None:
    word_algebra_of(op).has_floats |= any(type_.is_float for type_ in (*op.operand_types, *op.result_types))
    if any(type_.dtype.kind == "c" for type_ in (*op.operand_types, *op.result_types)):
        raise op.unsupported(f"{op} works on complex numbers")
    if any(type_.kind == "vector" and type_.mlir.scalable for type_ in op.result_types):
        raise op.unsupported(f"{op} makes a vector whose length is left to the target")


def moving(
    name: str,
    function: Function | None,
    data: Container[int],
    check: Callable[[Instruction], None] | None = None,
) -> Semantics:
    """Of an op for `moves` or, with a function, for `replaces`."""
    own = SEMANTICS[name]

    def checks(op: Instruction) -> None:
        for each in (_check_types, check, own.check):
            if each is not None:
                each(op)

    def prepare(op: Instruction) -> Function:
        assert own.prepare is not None
        run = own.prepare(op)
        return _guarded(op, functools.partial(function, op, run) if function else run, data)

    return own._replace(prepare=own.prepare and prepare, check=checks)


def _cost(op: Instruction) -> int:
    if op.facts.role is Role.STRUCTURED:
        return budget.STRUCTURED_OP
    if lanes := [math.prod(t.sizes) for t in (*op.operand_types, *op.result_types) if t.kind == "vector"]:
        return budget.VECTOR_OP + budget.ELEMENT * max(lanes)
    return budget.OP if all(type_.kind == "scalar" for type_ in op.result_types) else budget.VIEW_OP


def _guarded(op: Instruction, function: Function, data: Container[int]) -> Function:
    algebra, fills = word_algebra_of(op), op.facts.role in _FILLS_MEMORY
    controls = [
        (position, type_)
        for position, type_ in enumerate(op.operand_types)
        if position not in data and type_.kind != "memref" and type_.dtype.kind in "biu"
    ]
    cost = _cost(op)

    def run(*operands: Datum) -> Datum:
        algebra.budget.spend(cost)
        for position, type_ in controls:
            if operands[position].dtype == WORD:
                number = known(op, operands[position], type_)
                operands = (*operands[:position], number, *operands[position + 1 :])
        result = function(*operands)
        if fills:
            filled = result if op.facts.role is Role.ALLOCATION else operands[-1]
            algebra.budget.spend(budget.ELEMENT * math.prod(filled.shape))
        return result

    return run


def _prepare_computing(op: Instruction) -> Function:
    algebra = word_algebra_of(op)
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
            return algebra.compute(op, *operands)
        if not unknown.any():
            return by_reference([x[()] for x in operands], op.machine.active)
        wanted = ~unknown if op.machine.active is None else ~unknown & op.machine.active
        shape = np.broadcast_shapes(wanted.shape, *(x.shape for x in operands))
        result, wanted = (
            Canvas.copy_of(spread(algebra.compute(op, *operands), shape), WORD),
            spread(wanted, shape),
        )
        result[wanted] = by_reference([spread(x, shape)[wanted] for x in operands], None)
        return result.value()

    def run(*operands: Datum) -> Datum:
        algebra.budget.spend(budget.OP + math.prod(operands[0].shape))
        if all(x.dtype != WORD for x in operands):
            return by_reference(operands, op.machine.active)
        if Partial not in map(type, operands):
            return on_words(operands)
        is_open = functools.reduce(np.logical_or, (compact(mask_of(x)) != 0 for x in operands))
        return partial(on_words([data_of(x) for x in operands]), is_open * OPEN)

    return functools.partial(on_tensors, op, run) if op.type.kind == "tensor" else run
