"""Runs the iterations of a scalar loop as lanes, where they provably touch different memory.

That is so if, for each memref that the loop writes, every access has one and the same index in some
dimension, and that index changes with the loop's variable and with nothing else in the loop.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from mlirguard.ir.affine import Linear
from mlirguard.ir.formats import may_overlap
from mlirguard.ops import Role
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import SLAB, Datum, points, slab_shape, slabs

# With fewer iterations than this, scalars are faster than arrays.
_FEWEST_LANES = 24


class _Dependences:
    """`independent` holds the positions of the variables of `op` along which its iterations are."""

    def __init__(self, op: Instruction) -> None:
        self._op, self._nodes = op, list(op.nested())
        self._makers = {node.results[0]: node for node in self._nodes if len(node.results) == 1}
        self._accesses = [
            (node.operands[at], node) for node in self._nodes if (at := _memref(node)) is not None
        ]
        self.written = {memref for memref, node in self._accesses if not node.results}
        self.accessed = {memref for memref, _ in self._accesses}
        is_simple = all(map(_fits, self._nodes)) and not any(slot in op.body.slots for slot in self.accessed)
        self.independent = [
            position
            for position, variable in enumerate(op.body.arguments)
            if is_simple
            and all(self._separates(variable, m) for m in self.written)
            and self._keeps_step(variable)
        ]

    def _separates(self, variable: int, memref: int) -> bool:
        indices = [self._indices(node) for slot, node in self._accesses if slot == memref]
        for first, *others in zip(*indices, strict=True):
            changing = [slot for slot in first.terms if slot in self._op.body.slots] if first else []
            if changing == [variable] and all(other == first for other in others):
                return True
        return False

    def _indices(self, access: Instruction) -> list[Linear | None]:
        operands = access.operands[(access.facts.indexed or 0) + 1 :]
        if not access.facts.has_affine_indices:
            return [self._linear(slot) for slot in operands]
        return [self._substituted(form, operands) for form in access.attribute("map").linear]

    def _linear(self, slot: int) -> Linear:
        """An index as a sum over other values."""
        node = self._makers.get(slot)
        form = node.semantics.linear(node) if node and node.semantics.linear else None
        return (node and self._substituted(form, node.operands)) or Linear({slot: 1})

    def _substituted(self, form: Linear | None, operands: Sequence[int]) -> Linear | None:
        if form is None:
            return None
        terms: dict[int, int] = {}
        constant = form.constant
        for position, factor in form.terms.items():
            inner = self._linear(operands[position])
            constant += factor * inner.constant
            for slot, coefficient in inner.terms.items():
                terms[slot] = terms.get(slot, 0) + factor * coefficient
        return Linear({slot: factor for slot, factor in terms.items() if factor}, constant)

    def _keeps_step(self, variable: int) -> bool:
        """Whether all lanes agree on the bounds of every inner loop."""
        varying = {variable}
        for node in self._nodes:
            if varying.isdisjoint(node.uses):
                continue
            bounds = node.operands[: len(node.operands) - len(node.results)]
            if node.semantics.diverges:
                return False
            if node.facts.ranges:
                if not varying.isdisjoint(bounds):
                    return False
                varying.update(node.body.arguments[1:] if node.results else ())
            varying.update(node.results)
        return True


def _memref(node: Instruction) -> int | None:
    """For a load or a store, which operand is the memref."""
    at = node.facts.indexed
    is_access = (
        at is not None and node.facts.role is not Role.ATOMIC and node.operand_types[at].kind == "memref"
    )
    return at if is_access else None


def _fits(node: Instruction) -> bool:
    if any(type_.kind != "scalar" for type_ in node.result_types):
        return False
    if _memref(node) is not None:
        return not any(type_.kind == "vector" or type_.dtype.hasobject for type_ in node.operand_types)
    if node.facts.ranges and node.facts.is_parallel:
        return not node.results
    if node.regions:
        return node.facts.ranges is not None or node.facts.role in (Role.CHOICE, Role.YIELD)
    return node.semantics.prepare is None or node.semantics.lanes


def run_in_lanes(op: Instruction, ranges: Sequence[range]) -> bool:
    """Run the loop `op`, whose variables take `ranges`, if arrays will do that better. False if not."""
    if op.results or not op.machine.fast or not (found := op.cached(_Dependences)).independent:
        return False
    machine, outer = op.machine, op.machine.loop_lanes
    budget = SLAB // math.prod(outer)
    # The lanes of a linalg body have a shape that is not known here; nor can such a body store.
    if budget < 2 or (machine.in_lanes and not outer):
        return False
    lanes = math.prod([len(ranges[position][:_FEWEST_LANES]) for position in found.independent])
    if (not outer and lanes < _FEWEST_LANES) or _aliases(op, found):
        return False
    machine.in_lanes = True
    try:
        parallel = range(len(ranges) if op.facts.is_parallel else 0)
        batches = _batches(ranges, found.independent, budget, len(outer))
        for variables in machine.each_iteration(op.node, batches, parallel):
            machine.loop_lanes = (*(variables[position].size for position in found.independent), *outer)
            op.body.run(variables)
    finally:
        machine.in_lanes, machine.loop_lanes = bool(outer), outer
    for slot in () if outer else found.written:
        machine.frame[slot].buffer.drop_clear_mask()
    return True


def _aliases(op: Instruction, found: _Dependences) -> bool:
    frame = op.machine.frame
    for slot in found.written:
        memref = frame[slot]
        if any(other != slot and frame[other].buffer is memref.buffer for other in found.accessed):
            return True
        if may_overlap(memref.shape, memref.strides):
            return True
    return False


def _batches(
    ranges: Sequence[range], independent: Sequence[int], budget: int, outer_axes: int
) -> Iterator[list[Datum]]:
    """The variables, for many lanes at a time. Each independent one gets a new leading axis."""
    sizes = [len(ranges[position][: sys.maxsize]) for position in independent]
    stepped = [range(1) if position in independent else steps for position, steps in enumerate(ranges)]
    for key in slabs(sizes, slab_shape(sizes, budget)):
        cuts = [ranges[position][cut] for position, cut in zip(independent, key, strict=True)]
        grid = np.ix_(*(np.arange(cut.start, cut.stop, cut.step) for cut in cuts))
        for point in points(stepped):
            variables = list(point)
            for position, lanes in zip(independent, grid, strict=True):
                variables[position] = lanes.reshape(lanes.shape + (1,) * outer_axes)
            yield variables
