"""What a thread of a kernel can ask for, and do together with others."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from mlirguard.ops.dialects.gpu import subgroup_size
from mlirguard.reference import memory
from mlirguard.reference.checks import integer
from mlirguard.reference.dialects.arith import combining_op
from mlirguard.reference.fast.folding import combiner
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares
from mlirguard.reference.threads import Thread
from mlirguard.reference.values.partial import Datum, undefined
from mlirguard.support.records import dataclass

MEETINGS = frozenset(
    f"gpu.{name}"
    for name in ("barrier", "shuffle", "rotate", "subgroup_broadcast", "subgroup_reduce", "all_reduce")
)


@dataclass
class Launch:
    """As one block sees it. The lists run along x, y and z."""

    op: Instruction
    block: list[int]
    grid: list[int]
    sizes: list[int]
    dynamic_bytes: int
    dynamic_memory: MemRef | None = None

    @property
    def lanes(self) -> int:
        return self.op.cached(_lanes)


def _lanes(op: Instruction) -> int:
    return subgroup_size(op.mlir)


def along_axes(number: int, sizes: Sequence[int]) -> list[int]:
    return [number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])]


def _thread(op: Instruction) -> Thread:
    thread: Thread | None = op.machine.thread
    if thread is None or thread.launch is None:
        raise op.unsupported(f"the reference cannot run {op} outside of a kernel")
    return thread


def _position(name: str, find: Callable[[Thread, Launch, int], int]) -> None:
    @prepares(f"gpu.{name}", lanes=True)
    def prepare(op: Instruction) -> Callable[[], Datum]:
        axis = "xyz".index(op.keyword("dimension", "x"))
        return lambda: np.int64(find(_thread(op), _thread(op).launch, axis))


_position("thread_id", lambda thread, own, axis: along_axes(thread.number, own.sizes)[axis])
_position("block_id", lambda _, own, axis: own.block[axis])
_position("block_dim", lambda _, own, axis: own.sizes[axis])
_position("grid_dim", lambda _, own, axis: own.grid[axis])
_position(
    "global_id",
    lambda thread, own, axis: own.block[axis] * own.sizes[axis] + along_axes(thread.number, own.sizes)[axis],
)
_position("lane_id", lambda thread, own, _: thread.number % own.lanes)
_position("subgroup_id", lambda thread, own, _: thread.number // own.lanes)
_position("subgroup_size", lambda thread, own, _: own.lanes)
_position("num_subgroups", lambda thread, own, _: -(-thread.team_size // own.lanes))


@executes("gpu.dynamic_shared_memory")
def dynamic_shared_memory(op: Instruction) -> MemRef:
    own: Launch = _thread(op).launch
    if own.dynamic_memory is None:
        own.dynamic_memory = memory.allocate(op, op.type, [own.dynamic_bytes], "global")
    return own.dynamic_memory


def _subgroup(op: Instruction) -> range:
    thread = _thread(op)
    first = thread.number - thread.number % thread.launch.lanes
    return range(first, first + thread.launch.lanes)


@executes("gpu.barrier")
def barrier(op: Instruction, *named: Datum) -> None:
    thread = _thread(op)
    thread.meet(op, _subgroup(op) if op.keyword("scope") == "subgroup" else range(thread.team_size))


def _from_lane(op: Instruction, value: Datum, source: Callable[[int], int], width: int) -> Datum:
    thread, group = _thread(op), _subgroup(op)[:width]
    seen = thread.meet(op, group, value) if thread.number in group else {}
    other = group.start + source(thread.number - group.start)
    is_valid = thread.number in group and other in group
    return seen[other] if other in seen else undefined(op.type.sizes, op.dtype), np.bool_(is_valid)


@executes("gpu.shuffle")
def shuffle(op: Instruction, value: Datum, offset: Datum, width: Datum) -> Datum:
    step, mode = integer(op, offset), op.keyword("mode")

    def source(lane: int) -> int:
        return {"xor": lane ^ step, "up": lane - step, "down": lane + step, "idx": step}[mode]

    return _from_lane(op, value, source, integer(op, width))


@executes("gpu.rotate")
def rotate(op: Instruction, value: Datum) -> Datum:
    width = op.attribute("width")
    return _from_lane(op, value, lambda lane: (lane + op.attribute("offset")) % width, width)


@executes("gpu.subgroup_broadcast")
def subgroup_broadcast(op: Instruction, value: Datum, *lane: Datum) -> Datum:
    seen = _thread(op).meet(op, _subgroup(op), value)
    other = _subgroup(op).start + integer(op, lane[0]) if lane else min(seen)
    return seen[other] if other in seen else undefined(op.type.sizes, op.dtype)


def _total(op: Instruction, values: list[Datum]) -> Datum:
    op.machine.note_sum(len(values))
    if not (name := op.keyword("op")):
        return functools.reduce(lambda left, right: op.body.run([left, right])[0], values)
    return functools.reduce(combiner(op, combining_op(name, op.type), op.type), values)


@executes("gpu.all_reduce")
def all_reduce(op: Instruction, value: Datum) -> Datum:
    thread = _thread(op)
    seen = thread.meet(op, range(thread.team_size), value)
    # All are handed the same table, so the first to go on reduces for the rest.
    if -1 not in seen:
        seen[-1] = _total(op, list(seen.values()))
    return seen[-1]


@executes("gpu.subgroup_reduce")
def subgroup_reduce(op: Instruction, value: Datum) -> Datum:
    thread, group = _thread(op), _subgroup(op)
    size, stride = op.attribute("cluster_size", len(group)), op.attribute("cluster_stride", 1)
    seen = thread.meet(op, group, value)
    first = thread.number - (thread.number - group.start) // stride % size * stride
    return _total(op, [seen[other] for other in range(first, first + size * stride, stride) if other in seen])
