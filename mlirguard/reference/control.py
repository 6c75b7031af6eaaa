"""Running regions and functions."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.reference.checks import defined
from mlirguard.reference.memory import end_scope
from mlirguard.reference.program import Body, Instruction, Routine
from mlirguard.reference.values.partial import Datum, chosen
from mlirguard.results import GapKind

MAX_CALL_DEPTH = 1000


def run_region(blocks: list[Body], arguments: list[Datum]) -> list[Datum]:
    block = blocks[0]
    while True:
        values = block.run(arguments)
        terminator = block.terminator
        if terminator is None or terminator.semantics.jump is None:
            return values
        successor, passed = terminator.semantics.jump(terminator, values)
        block, arguments = blocks[terminator.successors[successor]], list(passed)


def run_scope(op: Instruction, arguments: list[Datum]) -> list[Datum]:
    """Run the body of `op`, whose stack buffers end with it."""
    height = len(op.machine.stack)
    results = op.body.run(arguments)
    end_scope(op.machine, height)
    return results


def call(op: Instruction, function: Routine, arguments: list[Datum]) -> list[Datum]:
    machine = op.machine
    if machine.depth >= MAX_CALL_DEPTH:
        raise op.unsupported(
            f"calls are nested more than {MAX_CALL_DEPTH:,} deep at {op}: endless recursion?", GapKind.LIMIT
        )
    # An earlier call of the same function may still be running.
    earlier, shared, height = machine.frame[function.span], machine.shared_outputs, len(machine.stack)
    machine.shared_outputs = {}
    machine.depth += 1
    try:
        return run_region(function.blocks, arguments)
    finally:
        machine.depth -= 1
        machine.frame[function.span], machine.shared_outputs = earlier, shared
        end_scope(machine, height)


def as_result(values: Sequence[Datum]) -> Datum:
    """What an op's function returns for these results."""
    return values[0] if len(values) == 1 else values


def conditional(op: Instruction, condition: Datum) -> Datum:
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
