"""Running regions and functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirguard.reference.machine import defined
from mlirguard.reference.program import Block, FunctionBody, Node
from mlirguard.reference.registry import TERMINATORS, F
from mlirguard.reference.values.buffers import end_scope
from mlirguard.reference.values.partial import Datum, chosen
from mlirguard.support.errors import Unsupported

MAX_CALL_DEPTH = 1000

# For each terminator that stays in its region: from its operands to a successor and its arguments.
_BRANCHES: dict[str, Callable[[Node, list[Datum]], tuple[int, Sequence[Datum]]]] = {}


def branches(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        TERMINATORS.update(names)
        _BRANCHES.update(dict.fromkeys(names, function))
        return function

    return register


def run_region(blocks: list[Block], arguments: list[Datum]) -> list[Datum]:
    block = blocks[0]
    while True:
        values = block.run(arguments)
        terminator = block.terminator
        if terminator is None or terminator.name not in _BRANCHES:
            return values
        successor, passed = _BRANCHES[terminator.name](terminator, values)
        block, arguments = blocks[terminator.successors[successor]], list(passed)


def call(op: Node, function: FunctionBody, arguments: list[Datum]) -> list[Datum]:
    machine = op.machine
    if machine.depth >= MAX_CALL_DEPTH:
        raise Unsupported(f"calls are nested more than {MAX_CALL_DEPTH:,} deep at {op}: endless recursion?")
    caller, shared, height = machine.frame, machine.shared_outputs, len(machine.stack)
    machine.frame, machine.shared_outputs = [None] * len(function.types), {}
    machine.depth += 1
    try:
        return run_region(function.blocks, arguments)
    finally:
        machine.depth -= 1
        machine.frame, machine.shared_outputs = caller, shared
        end_scope(machine, height)


def as_result(values: Sequence[Datum]) -> Datum:
    """What an op's function returns for these results."""
    return values[0] if len(values) == 1 else values


def conditional(op: Node, condition: Datum) -> Datum:
    """Run the first or the second region. Lanes that disagree run both, each with its own lanes active."""
    condition = defined(op, condition, "a condition")
    if not condition.ndim:
        region = op.regions[0 if condition else 1]
        return as_result(region[0].run([])) if region else None
    machine, outer = op.machine, op.machine.active
    outcomes = []
    try:
        for region, taken in zip(op.regions, (condition, ~condition), strict=True):
            machine.active = taken if outer is None else taken & outer
            if region and machine.active.any():
                outcomes.append(region[0].run([]))
    finally:
        machine.active = outer
    if len(outcomes) < 2:
        return as_result(outcomes[0]) if outcomes else None
    return as_result([chosen(condition, *pair) for pair in zip(*outcomes, strict=True)])
