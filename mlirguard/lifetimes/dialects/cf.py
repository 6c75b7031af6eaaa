"""Assertions and traps. Branches between blocks are in `regions.py`."""

from __future__ import annotations

from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node
from mlirguard.ops import Role


@transfer(Role.ASSERT)
def assert_op(machine: Machine, node: Node) -> None:
    if machine.setting.precision.thorough:
        machine.stop(machine.logic.unless(machine.when, machine.flag(node.operands[0])))
    else:
        machine.certainty = max(machine.certainty, Certainty.POSSIBLE)


@transfer(Role.UNREACHABLE)
def trap(machine: Machine, node: Node) -> None:
    machine.stop(machine.when)
