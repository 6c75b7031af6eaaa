"""The scf dialect. Parallel loops run their iterations in order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from mlirguard.reference.checks import defined, fail, integer, integers, merged
from mlirguard.reference.control import as_result, conditional, run_region, run_scope
from mlirguard.reference.fast.loops import run_in_lanes
from mlirguard.reference.memory import end_scope
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares, terminators
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import from_number, signed, unsigned
from mlirguard.reference.values.partial import Canvas, Datum, points

terminators("scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return")
executes("scf.if", lanes=True)(conditional)

_HIGHEST_INDEX = (1 << 63) - 1


def loop_ranges(
    op: Instruction,
    lower: Sequence[int],
    upper: Sequence[int],
    steps: Sequence[int],
    *,
    highest: int = _HIGHEST_INDEX,
) -> list[range]:
    ranges = []
    for start, stop, step in zip(lower, upper, steps, strict=True):
        if step <= 0:
            fail(op, "invalid-step", f"has the step {step}, which is not positive")
        if start < stop and (end := stop + (start - stop) % step) > highest:
            fail(op, "counter-overflow", f"steps its counter to {end}, and its type ends at {highest}")
        ranges.append(range(start, stop, step))
    return ranges


def parallel_points(op: Instruction, ranges: Sequence[range]) -> Iterable[tuple[Datum, ...]]:
    """The iterations of a parallel loop that are left to run one by one: all or none."""
    if run_in_lanes(op, ranges):
        return ()
    return op.machine.each_iteration(op.node, points(ranges), range(len(ranges)))


def iterate(op: Instruction, positions: Iterable[Datum], initial: Sequence[Datum]) -> Datum:
    """Run the body of a counted loop once for each position."""
    carried, run = list(initial), op.body.run
    for position in positions:
        carried.insert(0, position)
        carried = run(carried)
    return as_result(carried)


@prepares("scf.for", lanes=True)
def for_loop(op: Instruction) -> Function:
    type_, is_unsigned = op.operand_types[0], op.attribute("unsignedCmp")
    is_index = type_.width == 64 and not is_unsigned
    highest = (1 << type_.width - (not is_unsigned)) - 1

    def number(bound: Datum) -> int:
        value = signed(defined(op, bound, "a bound"))
        return integer(op, unsigned(value, type_.width) if is_unsigned else value)

    def run(lower: Datum, upper: Datum, step: Datum, *initial: Datum) -> Datum:
        if (
            is_index
            and type(lower) is type(upper) is type(step) is np.int64
            and 0 < int(step) <= highest - int(upper)
        ):
            numbers = range(lower, upper, step)
        elif number(lower) >= number(upper):
            numbers = range(0)
        else:
            (numbers,) = loop_ranges(op, [number(lower)], [number(upper)], [number(step)], highest=highest)
        if not is_index:
            return iterate(op, (from_number(n, type_) for n in numbers), initial)
        return None if run_in_lanes(op, [numbers]) else iterate(op, map(np.int64, numbers), initial)

    return run


@executes("scf.while", lanes=True)
def while_loop(op: Instruction, *initial: Datum) -> Datum:
    before, after = op.body, op.regions[1][0]
    carried = list(initial)
    while True:
        carried = before.run(carried)
        if not integer(op, carried.pop(0), "a condition"):
            return as_result(carried)
        carried = after.run(carried)


@executes("scf.index_switch", lanes=True, diverges=True)
def index_switch(op: Instruction, flag: Datum) -> Datum:
    cases, value = op.attribute("cases"), integer(op, flag, "a condition")
    return as_result(op.regions[cases.index(value) + 1 if value in cases else 0][0].run([]))


@executes("scf.execute_region", lanes=True)
def execute_region(op: Instruction) -> Datum:
    return as_result(run_region(op.regions[0], []))


@executes("scf.parallel")
def parallel(op: Instruction, *operands: Datum) -> Datum:
    *bounds, initial = op.segments(operands)
    totals, reduce = list(initial), op.body.terminator
    assert reduce is not None
    ranges = loop_ranges(op, *(integers(op, group, "a bound") for group in bounds))
    for point in parallel_points(op, ranges):
        height = len(op.machine.stack)
        for position, value in enumerate(op.body.run(list(point))):
            (totals[position],) = reduce.regions[position][0].run([totals[position], value])
        end_scope(op.machine, height)
    return as_result(totals)


@executes("scf.forall")
def forall(op: Instruction, *operands: Datum) -> Datum:
    """Each iteration sees the outputs as they were before the loop: to see another's writes is a race."""
    *dynamic, outputs = op.segments(operands)
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    bounds = [merged(op, op.attribute(name), group) for name, group in zip(names, dynamic, strict=True)]
    machine, slots = op.machine, op.body.arguments[len(bounds[0]) :]
    canvases = [
        Canvas.copy_of(x, machine.held(type_)) for x, type_ in zip(outputs, op.result_types, strict=True)
    ]
    machine.shared_outputs.update(zip(slots, canvases, strict=True))
    for point in parallel_points(op, loop_ranges(op, *bounds)):
        run_scope(op, [*point, *outputs])
    return as_result([machine.shared_outputs.pop(slot).value() for slot in slots])


@executes("scf.forall.in_parallel")
def in_parallel(op: Instruction) -> None:
    op.body.run([])
