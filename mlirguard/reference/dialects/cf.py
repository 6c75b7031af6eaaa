"""The cf and ub dialects."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirguard.reference.checks import defined, fail, integer, poison_if, violated
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import branches, executes
from mlirguard.reference.values.partial import Datum

Jump = tuple[int, Sequence[Datum]]


@executes("cf.assert", lanes=True)
def assertion(op: Instruction, condition: Datum) -> None:
    if violated(op, defined(op, condition, "a condition")):
        fail(op, "assertion", f"fails: {op.attribute('msg')}")


@branches("cf.br")
def br(op: Instruction, operands: list[Datum]) -> Jump:
    return 0, operands


@branches("cf.cond_br")
def cond_br(op: Instruction, operands: list[Datum]) -> Jump:
    successor = 0 if integer(op, operands[0], "a condition") else 1
    return successor, op.segments(operands)[successor + 1]


@branches("cf.switch")
def switch(op: Instruction, operands: list[Datum]) -> Jump:
    _, default, passed = op.segments(operands)
    flag, start = integer(op, operands[0], "a condition"), 0
    for case, count in enumerate(op.attribute("case_operand_segments")):
        if op.attribute("case_values")[case] == flag:
            return case + 1, passed[start : start + count]
        start += count
    return 0, default


@branches("ub.unreachable")
def unreachable(op: Instruction, operands: list[Datum]) -> Jump:
    fail(op, "unreachable", "is reached")


def require_static(op: Instruction) -> None:
    if op.type.kind in ("memref", "handle") or None in op.type.shape or not op.type.ranked:
        raise op.unsupported(f"the reference cannot run {op} for {op.type.mlir}")


@executes("ub.poison", lanes=True, check=require_static)
def poison(op: Instruction) -> Datum:
    return poison_if(op, np.broadcast_to(np.zeros((), op.dtype), op.type.sizes), np.True_, "makes poison")
