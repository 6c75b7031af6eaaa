"""Runs the ops of a function one at a time, on operands of the caller's choice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.ir.evaluation import Arithmetic
from mlirguard.model.program import Kind, Node
from mlirguard.reference.machine import OP_WORK
from mlirguard.reference.program import Body, Routine, compile_steps
from mlirguard.reference.steps import Step
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import ValueType


class TopLevelOp(NamedTuple):
    node: Node
    # The values from outside that it, or any op inside it, takes.
    inputs: tuple[int, ...]
    result_types: Sequence[ValueType]


def can_step(routine: Routine) -> bool:
    """Whether it is a row of ops on values, which may be run again and in any order."""
    return len(routine.blocks) == 1 and Kind.REFERENCE not in routine.machine.program.kinds


class Stepper:
    def __init__(self, body: Body, arguments: Sequence[Datum]) -> None:
        self._body, self._machine = body, body.machine
        self.arguments, self.returned = dict(zip(body.arguments, arguments, strict=True)), body.yielded
        outer = frozenset(body.arguments).union(*(op.results for op in body.nodes))
        self.ops = [TopLevelOp(op.node, tuple(sorted(op.uses & outer)), op.result_types) for op in body.nodes]
        self._steps: dict[tuple[int, int], list[Step]] = {}

    def run(
        self, position: int, values: Mapping[int, Datum], arithmetic: Arithmetic
    ) -> tuple[list[Datum], int, int]:
        """The results of `ops[position]`, the most terms that one of its sums took, and the work done."""
        machine, op = self._machine, self._body.nodes[position]
        if arithmetic.jitter is not None:
            # Or else all ops would move their results alike.
            arithmetic = arithmetic._replace(jitter=arithmetic.jitter * len(self.ops) + position)
        machine.reset(arithmetic)
        for slot in self.ops[position].inputs:
            machine.frame[slot] = values[slot]
        if (key := (position, machine.mode)) not in self._steps:
            self._steps[key] = compile_steps([op])
        with np.errstate(all="ignore"):
            for step in self._steps[key]:
                step(machine.frame)
        return [machine.frame[slot] for slot in op.results], machine.longest_sum, machine.work + OP_WORK
