"""Reading and writing one element, at indices that are terms."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirguard.equivalence.dialects.moving import masked
from mlirguard.equivalence.integers.algebra import term_algebra_of
from mlirguard.equivalence.integers.dialects.affine import any_unknown, index_terms, mapped
from mlirguard.equivalence.integers.table import replaces
from mlirguard.equivalence.integers.terms import Terms, as_words
from mlirguard.equivalence.table import known
from mlirguard.reference import memory
from mlirguard.reference.checks import defined, integers
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, spread


def _position(op: Instruction, shape: Sequence[int], indices: Sequence[Datum]) -> Terms | None:
    """In row-major order. None if the reference is to make the access."""
    if (
        not any_unknown(indices)
        or 0 in shape
        or any(t.element_shape or t.dtype.hasobject for t in op.operand_types)
    ):
        return None
    algebra = term_algebra_of(op)
    table, position = algebra.table, None
    terms = (
        mapped(op, op.attribute("map"), indices) if op.facts.has_affine_indices else index_terms(op, indices)
    )
    for index, size in zip(terms, shape, strict=True):
        extent = table.constant(size, 64)
        algebra.require(op, table.apply("ult", 1, index, extent))
        position = (
            index
            if position is None
            else table.apply("addi", 64, table.apply("muli", 64, position, extent), index)
        )
    return position


def _known(op: Instruction, indices: Sequence[Datum]) -> list[Datum]:
    return [known(op, index, op.operand_types[-1]) for index in indices]


@replaces("tensor.extract", "memref.load", "affine.load")
def load(op: Instruction, run: Function, source: Datum, *indices: Datum) -> Datum:
    if (position := _position(op, source.shape, indices)) is None:
        return run(source, *_known(op, indices))
    table = term_algebra_of(op).table
    return as_words(table.element(position, table.of(memory.read(op, source, ...), op.type), op.type.width))


@replaces("tensor.insert", "memref.store", "affine.store")
def store(op: Instruction, run: Function, value: Datum, target: Datum, *indices: Datum) -> None:
    if (position := _position(op, target.shape, indices)) is None:
        run(value, target, *_known(op, indices))
        return
    table, type_ = term_algebra_of(op).table, op.operand_types[0]
    elements = table.of(memory.read(op, target, ...), type_)
    places = table.of(np.arange(math.prod(target.shape)).reshape(target.shape), op.operand_types[-1])
    active = np.True_ if op.machine.active is None else op.machine.active
    lanes = np.broadcast_arrays(position, table.of(value, type_), active)
    for at, stored, is_active in zip(*(each.flat for each in lanes), strict=True):
        if is_active:
            elements = table.apply("select", type_.width, table.apply("eq", 1, at, places), stored, elements)
    memory.write(op, target, ..., spread(as_words(elements), target.shape))


@replaces("vector.gather")
def gather(op: Instruction, run: Function, base: Datum, *operands: Datum) -> Datum:
    """As the vectorizer makes it: from the start of a dense buffer."""
    *start, offsets, mask, passed = operands
    if not any_unknown([offsets]) or any_unknown([*start, mask]) or not _is_dense(op, base):
        return masked(op, run, base, *operands)
    if any(integers(op, [known(op, index, op.operand_types[1]) for index in start])):
        return masked(op, run, base, *operands)
    algebra, active = term_algebra_of(op), defined(op, known(op, mask, op.operand_types[-2]), "a mask")
    table = algebra.table
    if op.machine.vector_mask is not None:
        active = active & op.machine.vector_mask
    positions = table.apply("extsi", 64, table.of(offsets, op.operand_types[-3])[active])
    algebra.require(op, table.apply("ult", 1, positions, table.constant(math.prod(base.shape), 64)))
    result = np.array(table.of(passed, op.type))
    result[active] = table.element(positions, table.of(memory.read(op, base, ...), op.type), op.type.width)
    return as_words(result)


def _is_dense(op: Instruction, base: Datum) -> bool:
    if 0 in base.shape or type(base) is not memory.MemRef:
        return 0 not in base.shape
    is_whole = not base.offset and base.flat(op).shape == (math.prod(base.shape),)
    return is_whole and list(base.strides) == memory.row_major(base.shape)
