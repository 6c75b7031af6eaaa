"""Evaluates a linalg op from its indexing maps and its body, by the cheapest way that keeps its meaning.

Its meaning is the plain loop nest. Each output is looked at alone where the body allows: one that
every iteration writes afresh is computed in slabs, and one that is accumulated is a reduction.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from mlirguard.ir.affine import AffineMap
from mlirguard.ir.formats import may_overlap
from mlirguard.ops import Role
from mlirguard.reference import memory
from mlirguard.reference.checks import checked_indices, checked_shape, fail
from mlirguard.reference.control import as_result
from mlirguard.reference.fast.lanes import Cone, fits_lanes, index_lanes
from mlirguard.reference.fast.reductions import Accumulation, accumulate, find_accumulation, step_through
from mlirguard.reference.fast.space import Space, over_space
from mlirguard.reference.listening import Effect
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import (
    FRESH,
    SLAB,
    Canvas,
    Datum,
    Partial,
    points,
    rearranged,
    reshaped,
    slab_shape,
    slabs,
    spread,
    transposed,
)

_OVERLAP_EFFORT = 1000


class _Plan:
    """What can be known of an op before it runs."""

    def __init__(self, op: Instruction) -> None:
        self.op, self.yielded = op, op.body.yielded
        self.first_output = len(op.operands) - len(self.yielded)
        self.outputs = range(self.first_output, len(op.operands))
        self.used = [i for i, slot in enumerate(op.body.arguments) if slot in op.body.uses]
        self._cones: dict[tuple[int, ...], Cone] = {}
        # The outputs whose old values each output's new value depends on.
        self.reads = {i: set(self.cone([i]).arguments) & set(self.outputs) for i in self.outputs}
        self.accumulations: dict[int, Accumulation | None] = {
            i: find_accumulation(op, i, self.yielded[i - self.first_output]) for i in self.outputs
        }
        # The memrefs that the body reads on its own.
        self.captured = {
            slot
            for node in op.nested()
            for slot, type_ in zip(node.operands, node.operand_types, strict=True)
            if type_.kind == "memref" and slot not in op.body.slots
        }
        self.reads_other_memory = any(node.facts.role in (Role.CALL, Role.GLOBAL) for node in op.nested())

    @functools.cached_property
    def parallel(self) -> Sequence[int]:
        return self.op.facts.parallel_dimensions(self.op.mlir)

    def cone(self, outputs: Sequence[int]) -> Cone:
        key = tuple(outputs)
        if key not in self._cones:
            self._cones[key] = Cone(self.op, [self.yielded[i - self.first_output] for i in outputs])
        return self._cones[key]


def evaluate(op: Instruction, maps: Sequence[AffineMap], operands: Sequence[Datum]) -> Datum:
    for operand in operands:
        if type(operand) is MemRef:
            operand.require_live(op)
    plan = op.cached(_Plan)
    is_plain = all(
        t.kind != "vector" and not t.element_shape and not t.dtype.hasobject for t in op.operand_types
    )
    shapes = [() if t.kind == "vector" else x.shape for x, t in zip(operands, op.operand_types, strict=True)]
    space = Space(op, maps, operands, shapes)
    if 0 in space.sizes:
        return as_result([operands[i] for i in plan.outputs])
    is_fast = op.machine.fast and is_plain and op.cached(fits_lanes)
    if op.machine.on_access and (plan.captured or plan.reads_other_memory):
        # Only the plain loops know in which iteration the body makes an access of its own.
        is_fast = False
    values = _in_slabs(plan, space) if is_fast else None
    if values is None:
        results = _in_order(plan, space)
    else:
        if op.machine.on_access:
            _tell_accesses(plan, space)
        if len(values) > 1 and not op.results:
            # A value may be a view of memory that another output is about to overwrite.
            values = {i: rearranged(np.copy, value) for i, value in values.items()}
        results = [_stored(space, i, values[i]) for i in plan.outputs]
    op.body.clear()
    return as_result(results)


def _tell_accesses(plan: _Plan, space: Space) -> None:
    """Those that the plain loops would make."""
    op, loops = space.op, range(len(space.sizes))
    accesses = [*((i, Effect.READ) for i in plan.used), *((i, Effect.WRITE) for i in plan.outputs)]
    whole = index_lanes(tuple(slice(0, size) for size in space.sizes), loops)
    for point in op.machine.each_iteration(op.node, [whole], plan.parallel):
        for position, effect in accesses:
            if type(operand := space.operands[position]) is MemRef:
                operand.tell(op, effect, space.maps[position].apply(*point))


def _in_slabs(plan: _Plan, space: Space) -> dict[int, Datum] | None:
    """The new value of each output, over the space; None if only the plain loops are right."""
    reduced = {i: _reduced_loops(space.maps[i], space.sizes) for i in plan.outputs}
    if None in reduced.values() or not plan.outputs or _may_interfere(plan, space, any(reduced.values())):
        return None
    if any(reduced[other] != reduced[i] for i in plan.outputs for other in plan.reads[i]):
        return None
    values: dict[int, Datum] = {}
    groups: dict[tuple[int, ...], list[int]] = {}
    for i in plan.outputs:
        loops, accumulation = reduced[i] or (), plan.accumulations[i]
        is_shared = any(i in plan.reads[other] for other in plan.outputs if other != i)
        if loops and accumulation is not None and not is_shared:
            values[i] = accumulate(space, accumulation, loops)
        else:
            groups.setdefault(loops, []).append(i)
    for loops, outputs in groups.items():
        cone = plan.cone(outputs)
        if loops and (not set(cone.arguments) & set(plan.outputs) <= set(outputs)):
            return None
        results = step_through(space, cone, outputs, loops) if loops else _map(space, cone, outputs)
        values.update(zip(outputs, results, strict=True))
    return values


def _reduced_loops(affine_map: AffineMap, sizes: Sequence[int]) -> tuple[int, ...] | None:
    """The loops that an output's map ignores; None unless the others all reach different elements."""
    distinct: set[int] = set()
    mentioned: set[int] = set()
    for form in affine_map.linear:
        if form is None:
            return None
        loops = [loop for loop in form.terms if sizes[loop] > 1]
        mentioned.update(loops)
        if not may_overlap([sizes[loop] for loop in loops], [form.terms[loop] for loop in loops]):
            distinct.update(loops)
    if distinct != mentioned:
        return None
    return tuple(loop for loop, size in enumerate(sizes) if size > 1 and loop not in mentioned)


def _may_interfere(plan: _Plan, space: Space, reduces: bool) -> bool:
    """Whether one iteration may read, through another memref, what an earlier one wrote."""
    op = space.op
    for i in plan.outputs:
        output = space.operands[i]
        if type(output) is not MemRef:
            continue
        if plan.reads_other_memory and output.buffer.owner == "global":
            return True
        if any(op.machine.frame[slot].buffer is output.buffer for slot in plan.captured):
            return True
        for position, other in enumerate(space.operands):
            if position == i or type(other) is not MemRef or other.buffer is not output.buffer:
                continue
            is_same = space.maps[position] == space.maps[i] and _placement(other) == _placement(output)
            if (reduces or not is_same or position in plan.outputs) and _overlap(other, output):
                return True
        if may_overlap(output.shape, output.strides):
            return True
    return False


def _placement(memref: MemRef) -> object:
    return memref.start, memref.offset, memref.strides, memref.array.dtype


def _overlap(first: MemRef, second: MemRef) -> bool:
    try:
        return bool(np.shares_memory(first.array, second.array, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _map(space: Space, cone: Cone, outputs: Sequence[int]) -> Sequence[Datum]:
    """Each iteration has elements of its own. A loop that changes nothing is run once."""
    op, varying = space.op, space.varying(cone)
    sizes = [size if loop in varying else 1 for loop, size in enumerate(space.sizes)]
    is_view = not cone.nodes and all(space.view(i) is not None for i in cone.arguments)
    if is_view or math.prod(sizes) <= SLAB:
        return space.run(cone, tuple(slice(0, size) for size in sizes))
    dtypes = [op.machine.held(op.operand_types[i]) for i in outputs]
    # Follow the memory of the largest operand, which is often the transpose of another array.
    strides = space.strides(cone)
    order = list(range(len(sizes)))
    if all(strides[i] for i in varying):
        order.sort(key=lambda loop: -strides[loop])
    back = np.argsort(order).tolist()
    ordered = [sizes[loop] for loop in order]
    canvases = [
        Canvas(np.empty(checked_shape(op, ordered, dtype), dtype).transpose(back)) for dtype in dtypes
    ]
    for ordered_key in slabs(ordered, slab_shape(ordered, SLAB)):
        key = tuple(ordered_key[position] for position in back)
        for canvas, result in zip(canvases, space.run(cone, key), strict=True):
            canvas[key] = result
    return [canvas.value() for canvas in canvases]


def _stored(space: Space, position: int, value: Datum) -> Datum:
    """The output `position` with `value`, which is laid out over the space, put in its place."""
    op, output, affine_map = space.op, space.operands[position], space.maps[position]
    loops = [loop for loop in affine_map.plain if loop is not None]
    if len(set(loops)) == len(affine_map.plain):
        # The map only permutes and drops loops, so every element is written.
        value = spread(value, [size if loop in loops else 1 for loop, size in enumerate(space.sizes)])
        order = loops + [loop for loop in range(len(space.sizes)) if loop not in loops]
        value = reshaped(transposed(value, order), output.shape)
        key: Datum = ...
    else:
        grid = np.indices(output.shape, sparse=True)
        key = tuple(over_space(np.broadcast_to(axis, output.shape), affine_map, space.sizes) for axis in grid)
        value = spread(value, key[0].shape)
    if type(output) is MemRef:
        if type(value) is Partial and (value.mask & FRESH).any() and type(space.operands[0]) is MemRef:
            output.buffer.origin = space.operands[0].buffer.origin
        output.put(op, key, value)
        return None
    if key is ...:
        # A tensor must not change when the memref that it was read from does.
        return rearranged(np.copy, value) if MemRef in map(type, space.operands) else value
    canvas = Canvas.copy_of(output, op.machine.held(op.operand_types[position]))
    canvas[key] = value
    return canvas.value()


def _in_order(plan: _Plan, space: Space) -> list[Datum]:
    """The plain loops."""
    op, machine, body = space.op, space.op.machine, space.op.body
    operands = list(space.operands)
    for i in plan.outputs:
        if type(operands[i]) is not MemRef:
            operands[i] = Canvas.copy_of(operands[i], machine.held(op.operand_types[i]))

    def place(position: int, point: Sequence[Datum]) -> tuple[Datum, ...]:
        try:
            indices = space.maps[position].apply(*point)
        except ZeroDivisionError:
            fail(op, "division-by-zero", "divides by a number that is not positive")
        return checked_indices(op, operands[position].shape, indices) if indices else ()

    outer = machine.indices
    parallel = plan.parallel if machine.is_heard else ()
    for point in machine.each_iteration(op.node, points([range(size) for size in space.sizes]), parallel):
        arguments: list[Datum] = [None] * len(body.arguments)
        for i in plan.used:
            arguments[i] = memory.read(op, operands[i], place(i, point))
        machine.indices = point
        for i, value in zip(plan.outputs, body.run(arguments), strict=True):
            memory.write(op, operands[i], place(i, point), value)
    machine.indices = outer
    return [operands[i].value() for i in plan.outputs if type(operands[i]) is Canvas]
