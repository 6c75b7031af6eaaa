"""Reading and writing one element, at indices that may depend on the data."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from mlirguard.equivalence import budget
from mlirguard.equivalence.algebra import algebra_of
from mlirguard.equivalence.dialects.arith import are_equal
from mlirguard.equivalence.table import ALL, known, replaces
from mlirguard.equivalence.words import WORD, has_unknown, is_unknown, numbers
from mlirguard.ir.bindings import ir
from mlirguard.reference import memory
from mlirguard.reference.checks import checked_indices, checked_shape, defined, require_same_shape
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import build
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Canvas, Datum, Partial, data_of, spread
from mlirguard.reference.values.types import ValueType, decode_type


class _Choice:
    """The elements among which some indices choose: those that their known ones leave."""

    def __init__(
        self, op: Instruction, shape: Sequence[int], indices: Sequence[Datum], type_: ValueType
    ) -> None:
        indices = [defined(op, index) for index in indices]
        axes = [axis for axis, index in enumerate(indices) if has_unknown(index)]
        self.unknown, self.sizes = [indices[axis] for axis in axes], [shape[axis] for axis in axes]
        self.positions = np.indices(self.sizes, sparse=True)
        for index, size in zip(self.unknown, self.sizes, strict=True):
            if not is_unknown(index).all():
                raise op.unsupported(f"only some of the indices of {op} depend on the data")
            algebra_of(op).demand(op, f"an index below {size}", index, np.True_)
        lanes = checked_indices(
            op, shape, [np.int64(0) if axis in axes else numbers(x, type_) for axis, x in enumerate(indices)]
        )
        # The lanes come first, and then an axis for each unknown index.
        self.key = tuple(
            self.positions[axes.index(axis)]
            if axis in axes
            else np.reshape(x, np.shape(x) + (1,) * len(axes))
            for axis, x in enumerate(lanes)
        )
        block = checked_shape(op, np.broadcast_shapes(*(x.shape for x in self.key)), WORD)
        algebra_of(op).field.budget.spend(budget.ELEMENT * math.prod(block))


def _read(op: Instruction, source: Datum, indices: Sequence[Datum], type_: ValueType) -> Datum:
    """A function of the indices, and of a random sum that stands for all that they choose among."""
    field, choice = algebra_of(op).field, _Choice(op, source.shape, indices, type_)
    elements = memory.read(op, source, choice.key)
    if not choice.unknown:
        return elements
    if type(elements) is Partial:
        raise op.unsupported(f"the data decide whether {op} reads an undefined element")
    count, lanes = math.prod(choice.sizes), elements.shape[: -len(choice.sizes)]
    sums = np.zeros((1, math.prod(lanes), 1), WORD)
    field.add_products(sums, elements.reshape(1, -1, count), field.unknowns("weights", (1, count, 1)))
    return field.hash(f"element of {choice.sizes}", sums.reshape(lanes), *choice.unknown)


def _write(op: Instruction, target: Datum, indices: Sequence[Datum], type_: ValueType, value: Datum) -> None:
    algebra, choice = algebra_of(op), _Choice(op, target.shape, indices, type_)
    hits = [
        are_equal(algebra.field, 64, *pair) for pair in zip(choice.unknown, choice.positions, strict=True)
    ]
    is_hit = functools.reduce(algebra.field.multiply, hits, np.True_)
    memory.write(op, target, choice.key, algebra.select(is_hit, value, memory.read(op, target, choice.key)))


def _known_indices(op: Instruction, indices: Sequence[Datum]) -> Sequence[Datum] | None:
    if all(index.dtype != WORD for index in indices):
        return indices
    holds_vectors = any(t.element_shape or t.dtype.hasobject for t in op.operand_types)
    if not holds_vectors and any(has_unknown(data_of(index)) for index in indices):
        return None
    return [known(op, index, op.operand_types[-1]) for index in indices]


@replaces("tensor.extract", "memref.load", data=ALL)
def load(op: Instruction, run: Function, source: Datum, *indices: Datum) -> Datum:
    plain = _known_indices(op, indices)
    return _read(op, source, indices, op.operand_types[-1]) if plain is None else run(source, *plain)


@replaces("tensor.insert", "memref.store", data=ALL)
def store(op: Instruction, run: Function, value: Datum, target: Datum, *indices: Datum) -> None:
    if (plain := _known_indices(op, indices)) is not None:
        run(value, target, *plain)
        return
    active = np.True_ if op.machine.active is None else op.machine.active
    shape = np.broadcast_shapes(*(x.shape for x in (active, value, *indices)))
    outer, op.machine.active = op.machine.active, None
    for lane in np.ndindex(shape):
        if spread(active, shape)[lane]:
            stored, *at = (spread(x, shape)[lane] for x in (value, *indices))
            _write(op, target, at, op.operand_types[-1], stored)
    op.machine.active = outer


@replaces("tm_tensor.scatter", data=ALL)
def scatter(op: Instruction, run: Function, updates: Datum, indices: Datum, original: Datum) -> Datum:
    starts, type_ = defined(op, memory.read(op, indices, ...)), op.operand_types[1]
    if not has_unknown(starts):
        return run(updates, numbers(starts, type_), original)
    field, values = algebra_of(op).field, memory.read(op, updates, ...)
    require_same_shape(op, values.shape[:1], starts.shape[:1])
    result = Canvas.copy_of(memory.read(op, original, ...), WORD)
    starts = op.cached(_widening)(starts)
    index_type = op.cached(_index_type)
    for row, *within in np.ndindex(values.shape):
        at = [np.int64(0)] * (len(result.shape) - len(within)) + [np.int64(n) for n in within]
        for start, axis in zip(starts[row], op.attribute("dimension_map"), strict=True):
            at[axis] = (
                field.add(at[axis], start) if has_unknown(start) else at[axis] + numbers(start, index_type)
            )
        (new,) = op.body.run([values[(row, *within)], _read(op, result, at, index_type)])
        _write(op, result, at, index_type, new)
    return memory.deliver(op, result.value(), original)


def _index_type(op: Instruction) -> ValueType:
    return decode_type(ir.IndexType.get(op.mlir.context))


def _widening(op: Instruction) -> Function:
    return build(op, "arith.index_cast", [op.operand_types[1].element], op.cached(_index_type))
