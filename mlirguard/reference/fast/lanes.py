"""Runs a region of scalar ops on whole arrays: each element, or lane, is one execution of it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mlirguard.ops import Role
from mlirguard.reference.checks import Divergent
from mlirguard.reference.machine import ELEMENT_WORK, OP_WORK
from mlirguard.reference.program import Instruction, compile_steps
from mlirguard.reference.steps import Step, picker
from mlirguard.reference.values.partial import SLAB, Canvas, Datum, Key, slab_shape, slabs, spread


def fits_lanes(op: Instruction) -> bool:
    """Whether the body of `op` is free of side effects, and computes only with scalars."""
    return all_fit_lanes(op.nested())


def all_fit_lanes(nodes: Iterable[Instruction]) -> bool:
    pending, called = list(nodes), set()
    while pending:
        node = pending.pop()
        semantics = node.semantics
        if semantics.prepare and not (semantics.lanes or (semantics.lanes_if and semantics.lanes_if(node))):
            return False
        if node.callee is not None and node.callee not in called:
            called.add(node.callee)
            pending += node.callee.nodes
        if (node.operands or node.regions) and any(type_.kind != "scalar" for type_ in node.result_types):
            return False
    return True


class Cone:
    """The part of the body of `op` that computes `slots`, with its assertions unless `bare`."""

    def __init__(self, op: Instruction, slots: Iterable[int], bare: bool = False) -> None:
        self.op, self.slots = op, list(slots)
        self.nodes: list[Instruction] = []
        self.needed = set(self.slots)
        for node in reversed(op.body.nodes):
            is_check = not bare and any(
                not inner.results for inner in (node, *node.nested()) if inner.semantics.prepare
            )
            if is_check or self.needed.intersection(node.results):
                self.nodes.insert(0, node)
                self.needed |= node.uses
        # The positions of the block arguments that it reads, and the loop indices.
        self.arguments = [i for i, slot in enumerate(op.body.arguments) if slot in self.needed]
        everything = [inner for node in self.nodes for inner in (node, *node.nested())]
        self.dimensions = {
            node.attribute("dim") for node in everything if node.facts.role is Role.POSITION
        } - {None}
        self._argument_slots = [op.body.arguments[i] for i in self.arguments]
        self._pick = picker(self.slots)
        self._steps: dict[int, list[Step]] = {}

    def run(self, values: Sequence[Datum], indices: Sequence[Datum] = ()) -> Sequence[Datum]:
        """`values` go with `arguments`. The results broadcast to the shape of the lanes."""
        machine = self.op.machine
        outer = machine.indices, machine.in_lanes
        machine.in_lanes = True
        try:
            return self._run(values, indices) if machine.fast else self._lane_by_lane(values, indices)
        except Divergent:
            return self._lane_by_lane(values, indices)
        finally:
            machine.indices, machine.in_lanes = outer

    def _run(self, values: Sequence[Datum], indices: Sequence[Datum]) -> Sequence[Datum]:
        machine = self.op.machine
        steps = self._steps.get(machine.mode)
        if steps is None:
            steps = self._steps[machine.mode] = compile_steps(self.nodes)
        frame, machine.indices = machine.frame, indices
        lanes = max((math.prod(value.shape) for value in values), default=1)
        machine.work += len(steps) * (OP_WORK + ELEMENT_WORK * lanes) + OP_WORK
        for slot, value in zip(self._argument_slots, values, strict=True):
            frame[slot] = value
        for step in steps:
            step(frame)
        return self._pick(frame)

    def _lane_by_lane(self, values: Sequence[Datum], indices: Sequence[Datum]) -> Sequence[Datum]:
        shape = np.broadcast_shapes(*(x.shape for x in (*values, *indices)))
        values, indices = ([spread(x, shape) for x in group] for group in (values, indices))
        canvases: list[Canvas] = []
        if 0 in shape:
            return self._run(values, indices)
        self.op.machine.in_lanes = False
        for lane in np.ndindex(shape):
            results = self._run([x[lane] for x in values], [x[lane] for x in indices])
            canvases = canvases or [Canvas(np.empty(shape, _roomy(self.op, x))) for x in results]
            for canvas, result in zip(canvases, results, strict=True):
                canvas[lane] = result
        return [canvas.value() for canvas in canvases]


def _roomy(op: Instruction, sample: Datum) -> Datum:
    """In a wide run one lane may give a narrow float that it only moved, and the next a wide one."""
    if op.machine.algebra is not None:
        return op.machine.algebra.dtype
    is_exact = sample.dtype.kind in "biu" or not op.machine.wide
    return sample.dtype if is_exact else np.complex128 if sample.dtype.kind == "c" else np.float64


def index_lanes(key: Key, dimensions: Iterable[int]) -> list[Datum]:
    """The loop indices of the slab `key`. Those outside `dimensions` are not needed."""
    indices: list[Datum] = [np.int64(0)] * len(key)
    for axis in dimensions:
        lanes = np.arange(key[axis].start, key[axis].stop)
        indices[axis] = lanes.reshape([-1 if other == axis else 1 for other in range(len(key))])
    return indices


def whole_body(op: Instruction) -> Cone:
    return Cone(op, op.body.yielded)


def tabulate(op: Instruction, shape: Sequence[int]) -> Datum:
    """The array whose elements the body of `op` computes from their indices."""
    if 0 in shape:
        return np.empty(shape, op.dtype)
    if not (op.machine.fast and op.cached(fits_lanes)):
        canvas = Canvas(np.empty(shape, op.dtype))
        for point in np.ndindex(*shape):
            canvas[point] = op.body.run([np.int64(index) for index in point])[0]
        return canvas.value()
    cone = op.cached(whole_body)
    varying = [size if axis in cone.arguments else 1 for axis, size in enumerate(shape)]
    canvas = Canvas(np.empty(varying, op.dtype))
    for key in slabs(varying, slab_shape(varying, SLAB)):
        indices = index_lanes(key, cone.arguments)
        canvas[key] = cone.run([indices[axis] for axis in cone.arguments])[0]
    return spread(canvas.value(), shape)
