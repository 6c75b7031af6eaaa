"""OpenMP. The first thread of a team does all the work that is shared, in order."""

from __future__ import annotations

import itertools

import numpy as np

from mlirguard.ops import Role
from mlirguard.reference.checks import fail, integer, integers
from mlirguard.reference.control import run_region
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.threads import run_team
from mlirguard.reference.values.partial import Datum

terminators("omp.yield", "omp.terminator")

_TEAM_SIZE = 4
_SHARING = ("omp.wsloop", "omp.single", "omp.sections")


def _require_no_data_clause(op: Instruction) -> None:
    if op.body.arguments or any(type_.kind != "scalar" for type_ in op.operand_types):
        raise op.unsupported(f"the reference cannot run {op} with its clauses")


def _require_cells(op: Instruction) -> None:
    if any(type_.kind == "handle" or type_.shape for type_ in op.operand_types):
        raise op.unsupported(f"the reference cannot run {op} on anything but a memref of rank 0")


@executes("omp.parallel", check=_require_no_data_clause)
def parallel(op: Instruction, *operands: Datum) -> None:
    _, _, condition, threads, *_ = op.segments(operands)
    size = integer(op, threads[0], "a size") if threads else _TEAM_SIZE
    only_shares = len(op.regions[0]) == 1 and all(
        node.name in _SHARING or node.facts.role in (Role.CONSTANT, Role.SCALAR) for node in op.body.nodes
    )
    is_alone = only_shares or not all(integers(op, condition, "a condition"))
    run_team(op, 1 if is_alone else size, lambda: run_region(op.regions[0], []), meets=True)


@executes("omp.barrier")
def barrier(op: Instruction) -> None:
    if (thread := op.machine.thread) is not None:
        thread.meet(op, range(thread.team_size))


@executes("omp.master", "omp.masked")
def masked(op: Instruction, *chosen: Datum) -> None:
    number = 0 if op.machine.thread is None else op.machine.thread.number
    if number == (integer(op, chosen[0]) if chosen else 0):
        run_region(op.regions[0], [])


@executes(*_SHARING, check=_require_no_data_clause)
def shared_work(op: Instruction, *_: Datum) -> None:
    masked(op)
    if "nowait" not in op.mlir.attributes:
        barrier(op)


@executes("omp.critical", "omp.section", "omp.simd", "omp.atomic.capture", check=_require_no_data_clause)
def in_place(op: Instruction, *_: Datum) -> None:
    run_region(op.regions[0], [])


@executes("omp.flush")
def flush(op: Instruction, *_: Datum) -> None:
    """All threads see one memory."""


@executes("omp.loop_nest")
def loop_nest(op: Instruction, *operands: Datum) -> None:
    bounds, rank, ranges = integers(op, operands, "a bound"), len(operands) // 3, []
    for lower, upper, step in zip(bounds[:rank], bounds[rank:], bounds[2 * rank :], strict=False):
        if not step:
            fail(op, "invalid-step", "has the step 0")
        ranges.append(range(lower, upper + np.sign(step) * ("loop_inclusive" in op.mlir.attributes), step))
    for point in itertools.product(*ranges):
        run_region(op.regions[0], list(map(op.operand_types[0].dtype.type, point)))


@executes("omp.atomic.read", check=_require_cells)
def atomic_read(op: Instruction, source: MemRef, target: MemRef) -> None:
    target.write(op, (), source.read(op, ()))


@executes("omp.atomic.write", check=_require_cells)
def atomic_write(op: Instruction, target: MemRef, value: Datum) -> None:
    target.write(op, (), value)


@executes("omp.atomic.update", check=_require_cells)
def atomic_update(op: Instruction, target: MemRef) -> None:
    target.write(op, (), op.body.run([target.read(op, ())])[0])
