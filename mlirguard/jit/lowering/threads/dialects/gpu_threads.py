"""What a thread of a kernel can ask for, and do together with others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.types import element_type
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.lowering.threads import regions
from mlirguard.jit.lowering.threads.teams import Teams
from mlirguard.jit.memrefs import stored_bytes
from mlirguard.ops.promises import flag_words
from mlirguard.runtime import SHOWN_BYTES, Meeting, Slot
from mlirguard.support.records import dataclass


@dataclass
class Thread:
    teams: Teams
    # Each along x, y and z.
    block: list[Value]
    ids: list[Value]
    grid: list[Value]
    sizes: list[Value]
    subgroup_size: int
    has_asked_for_lanes: bool = False

    def lanes(self) -> int:
        self.has_asked_for_lanes = True
        return self.subgroup_size

    def number(self) -> Value:
        x, y, z = self.ids
        return _add(x, b.times(self.sizes[0], _add(y, b.times(self.sizes[1], z))))

    def count(self) -> Value:
        return b.index(b.times(self.sizes[0], b.times(self.sizes[1], self.sizes[2])))

    def lane(self) -> Value:
        return b.binary("arith.remui", self.number(), self.lanes())

    def first_lane(self) -> Value:
        return b.binary("arith.subi", self.number(), self.lane())

    def show(self, op: Op, content: Value, first: b.Index, count: b.Index, kind: Meeting) -> None:
        lanes = math.prod(content.type.shape) if isinstance(content.type, ir.VectorType) else 1
        if (size := lanes * stored_bytes(element_type(content.type))) > SHOWN_BYTES:
            raise refusal(op, f"exchanges more than {SHOWN_BYTES} bytes")
        calls.write_slot(Slot.DATA, content)
        self.teams.meet(op, kind, first, count, size)

    def shown_by(self, thread: b.Index, type_: Type) -> Value:
        self.teams.calls.plain("fetch", [calls.as_word(b.index(thread))])
        return calls.read_slot(Slot.DATA, type_)


Rewrite: TypeAlias = Callable[[Thread, Op], list[Value]]


def _add(left: b.Index, right: b.Index) -> Value:
    return b.binary("arith.addi", left, right)


def _word(op: Op, name: str) -> str:
    """The case of an attribute that is an enum."""
    return flag_words(op.attributes[name])[-1]


def _along(choose: Callable[[Thread, int], Value]) -> Rewrite:
    return lambda thread, op: [choose(thread, "xyz".index(_word(op, "dimension")))]


def _barrier(thread: Thread, op: Op) -> list[Value]:
    scope = _word(op, "scope") if "scope" in op.attributes else "workgroup"
    if len(op.operands) or scope not in ("workgroup", "subgroup"):
        raise refusal(op, "is named or spans a cluster, which cannot be simulated")
    fences = "address_spaces" not in op.attributes or len(op.attributes["address_spaces"]) > 0
    group = (0, thread.count()) if scope == "workgroup" else (thread.first_lane(), thread.lanes())
    thread.teams.meet(op, Meeting.BARRIER if fences else Meeting.EXCHANGE, *group)
    return []


def _from_lane(thread: Thread, op: Op, source: Value, width: Value) -> list[Value]:
    """Only the first `width` lanes take part. One that gets no valid value keeps its own."""
    content, first = op.operands[0], thread.first_lane()
    width = b.binary("arith.minsi", width, thread.lanes())
    takes_part = b.compare("slt", thread.lane(), width)
    is_valid = b.binary("arith.andi", takes_part, b.compare("ult", source, width))

    def exchange() -> Value:
        thread.show(op, content, first, width, Meeting.EXCHANGE)
        return thread.shown_by(b.select(is_valid, _add(first, source), thread.number()), content.type)

    return [*b.branch(takes_part, exchange, lambda: content, content.type), is_valid]


def _shuffle(thread: Thread, op: Op) -> list[Value]:
    offset, width = map(regions.as_index, list(op.operands)[1:])
    operator = {"xor": "xori", "up": "subi", "down": "addi"}.get(_word(op, "mode"))
    source = b.binary(f"arith.{operator}", thread.lane(), offset) if operator else offset
    return _from_lane(thread, op, source, width)


def _rotate(thread: Thread, op: Op) -> list[Value]:
    offset, width = (op.attributes[name].value for name in ("offset", "width"))
    return _from_lane(
        thread, op, b.binary("arith.remui", _add(thread.lane(), offset), width), b.constant(width)
    )


def _broadcast(thread: Thread, op: Op) -> list[Value]:
    content, *lane = op.operands
    first = thread.first_lane()
    thread.show(op, content, first, thread.lanes(), Meeting.LOOSE_EXCHANGE)
    return [thread.shown_by(_add(first, regions.as_index(lane[0])) if lane else first, content.type)]


def _combined(op: Op, left: Value, right: Value) -> list[Value]:
    if "op" not in op.attributes:
        return regions.copy_here(op, [left, right])
    name, suffix = _word(op, "op"), "f" if isinstance(element_type(left.type), ir.FloatType) else "i"
    return [b.binary(f"arith.{name}{suffix * (name in ('add', 'mul', 'and', 'or', 'xor'))}", left, right)]


def _reduce(
    thread: Thread, op: Op, group: tuple[b.Index, b.Index], leader: b.Index, span: b.Index, stride: int
) -> list[Value]:
    """The whole `group` meets. The leader of each part reduces, and then shows the result."""
    content = op.operands[0]
    kind = Meeting.EXCHANGE if "uniform" in op.attributes else Meeting.LOOSE_EXCHANGE
    thread.show(op, content, *group, kind)

    def total() -> Value:
        end = b.binary("arith.minsi", _add(leader, span), thread.count())

        def step(other: Value, so_far: Value) -> list[Value]:
            return _combined(op, so_far, thread.shown_by(other, content.type))

        return regions.loop(_add(leader, stride), end, stride, step, [content])[0]

    (own,) = b.branch(b.compare("eq", thread.number(), leader), total, lambda: content, content.type)
    thread.show(op, own, *group, kind)
    return [thread.shown_by(leader, content.type)]


def _subgroup_reduce(thread: Thread, op: Op) -> list[Value]:
    size = op.attributes["cluster_size"].value if "cluster_size" in op.attributes else thread.lanes()
    stride = op.attributes["cluster_stride"].value if "cluster_stride" in op.attributes else 1
    rank = b.binary("arith.remui", b.binary("arith.divui", thread.lane(), stride), size)
    leader = b.binary("arith.subi", thread.number(), b.times(rank, stride))
    return _reduce(thread, op, (thread.first_lane(), thread.lanes()), leader, size * stride, stride)


MEETINGS: dict[str, Rewrite] = {
    "gpu.barrier": _barrier,
    "gpu.shuffle": _shuffle,
    "gpu.rotate": _rotate,
    "gpu.subgroup_broadcast": _broadcast,
    "gpu.subgroup_reduce": _subgroup_reduce,
    "gpu.all_reduce": lambda thread, op: _reduce(thread, op, (0, thread.count()), 0, thread.count(), 1),
}
REWRITES: dict[str, Rewrite] = {
    **MEETINGS,
    "gpu.thread_id": _along(lambda thread, axis: thread.ids[axis]),
    "gpu.block_id": _along(lambda thread, axis: thread.block[axis]),
    "gpu.block_dim": _along(lambda thread, axis: thread.sizes[axis]),
    "gpu.grid_dim": _along(lambda thread, axis: thread.grid[axis]),
    "gpu.global_id": _along(lambda t, axis: _add(b.times(t.block[axis], t.sizes[axis]), t.ids[axis])),
    "gpu.lane_id": lambda thread, _: [thread.lane()],
    "gpu.subgroup_id": lambda thread, _: [b.binary("arith.divui", thread.number(), thread.lanes())],
    "gpu.subgroup_size": lambda thread, _: [b.constant(thread.lanes())],
    "gpu.num_subgroups": lambda thread, _: [b.binary("arith.ceildivui", thread.count(), thread.lanes())],
}
