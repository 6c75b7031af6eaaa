"""The async dialect. A task runs where it starts, so all that is awaited is ready, and a value is itself."""

from __future__ import annotations

import numpy as np

from mlirguard.reference.control import as_result, run_scope
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.values.partial import Datum

terminators("async.yield")


@executes("async.execute")
def execute(op: Instruction, *operands: Datum) -> Datum:
    _, values = op.segments(operands)
    return as_result([None, *run_scope(op, list(values))])


@executes("async.await", "async.await_all")
def await_op(op: Instruction, value: Datum) -> Datum:
    return value


@executes("async.create_group")
def create_group(op: Instruction, size: Datum) -> list[Datum]:
    return []


@executes("async.add_to_group")
def add_to_group(op: Instruction, member: Datum, group: list[Datum]) -> Datum:
    group.append(member)
    return np.int64(len(group) - 1)
