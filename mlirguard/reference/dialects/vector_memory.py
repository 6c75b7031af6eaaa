"""The ops of the vector dialect that read and write memrefs and tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from mlirguard.reference import memory
from mlirguard.reference.checks import checked_indices, defined, fail, integers
from mlirguard.reference.memory import MemRef, row_major
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes
from mlirguard.reference.values.partial import (
    Canvas,
    Datum,
    poisoned,
    reshaped,
    spread,
    transposed,
    undefined,
)

_FAR = 1 << 61
_MOST_LANES = 1 << 16

# Loads and stores address consecutive memory: as on a CPU, they may run on past the end of a row.


def _block(base: MemRef, indices: Sequence[int], shape: Sequence[int]) -> tuple[Datum, ...] | None:
    """The key of a block of `shape` at `indices`, if all of it is inside `base`."""
    outer, limits = len(indices) - len(shape), base.shape
    if outer < 0:
        return None
    key: list[Datum] = list(indices)
    for axis, start in enumerate(indices):
        if not 0 <= start < limits[axis]:
            return None
        if axis >= outer:
            key[axis] = slice(start, start + shape[axis - outer])
            if key[axis].stop > limits[axis]:
                return None
    return tuple(key)


def _addresses(op: Instruction, base: MemRef, indices: Sequence[int], active: Datum) -> Datum:
    """Where in `base.flat` each lane of a vector at `indices` is."""
    strides = (
        [0] * active.ndim + [_near(stride * _MOST_LANES) // _MOST_LANES for stride in base.strides[:-1]] + [1]
    )
    steps = zip(np.indices(active.shape, sparse=True), strides[len(strides) - active.ndim :], strict=True)
    return np.asarray(_start(op, base, indices, active) + sum(lane * stride for lane, stride in steps))


def _start(op: Instruction, base: Datum, indices: Sequence[int], active: Datum) -> int:
    offset, strides = (base.offset, base.strides) if type(base) is MemRef else (0, row_major(base.shape))
    start = offset + sum(index * stride for index, stride in zip(indices, strides, strict=True))
    if abs(start) > _FAR and active.any():
        checked_indices(op, base.shape, indices)
    return _near(start)


def _near(index: int) -> int:
    """An index that is outside any buffer stays so, but lanes can be added to it without overflow."""
    return max(-_FAR, min(index, _FAR))


def _read_lanes(op: Instruction, source: Datum, key: Sequence[Datum], active: Datum, other: Datum) -> Datum:
    """`source[key]` where `active` holds, and `other` elsewhere."""
    shape = active.shape
    result = Canvas.copy_of(spread(other, shape + _vector_of(source)), op.dtype)
    if active.any():
        inside = checked_indices(op, source.shape, [np.broadcast_to(index, shape)[active] for index in key])
        result[active] = memory.read(op, source, inside)
    return result.value()


def _write_lanes(op: Instruction, target: Datum, key: Sequence[Datum], active: Datum, value: Datum) -> None:
    if active.any():
        inside = checked_indices(
            op, target.shape, [np.broadcast_to(index, active.shape)[active] for index in key]
        )
        memory.write(op, target, inside, value[active] if inside else value[active][-1])


def _vector_of(source: Datum) -> tuple[int, ...]:
    return source.vector if type(source) is MemRef else ()


@executes("vector.load")
def load(op: Instruction, base: MemRef, *operands: Datum) -> Datum:
    """MLIR lets a load run past the end of its buffer, and leaves the values of those lanes open."""
    if base.vector:
        return memory.element(op, base, operands)
    indices, shape = integers(op, operands), op.type.sizes
    if (key := _block(base, indices, shape)) is not None:
        return base.read(op, key)
    flat, addresses = base.flat(op), _addresses(op, base, indices, np.ones(shape, bool))
    checked_indices(op, flat.shape, [addresses.flat[0]])
    return _read_lanes(op, flat, [addresses], addresses < flat.shape[0], undefined((), op.dtype))


@executes("vector.store")
def store(op: Instruction, value: Datum, base: MemRef, *operands: Datum) -> None:
    indices = integers(op, operands)
    key = checked_indices(op, base.shape, indices) if base.vector else _block(base, indices, value.shape)
    if key is not None:
        base.write(op, key, value)
    else:
        active = np.ones(value.shape, bool)
        _write_lanes(op, base.flat(op), [_addresses(op, base, indices, active)], active, value)


@executes("vector.maskedload", "vector.expandload")
def masked_load(op: Instruction, base: MemRef, *operands: Datum) -> Datum:
    *indices, mask, other = operands
    active = defined(op, mask, "a mask")
    return _read_lanes(op, base.flat(op), [_masked_addresses(op, base, indices, active)], active, other)


@executes("vector.maskedstore", "vector.compressstore")
def masked_store(op: Instruction, base: MemRef, *operands: Datum) -> None:
    *indices, mask, value = operands
    active = defined(op, mask, "a mask")
    _write_lanes(op, base.flat(op), [_masked_addresses(op, base, indices, active)], active, value)


def _masked_addresses(op: Instruction, base: MemRef, indices: Sequence[Datum], active: Datum) -> Datum:
    addresses = _addresses(op, base, integers(op, indices), active)
    if op.name in ("vector.expandload", "vector.compressstore"):
        return addresses[..., :1] + np.cumsum(active, axis=-1) - 1
    return addresses


def _scattered(op: Instruction, base: Datum, operands: Sequence[Datum]) -> tuple[Datum, list[Datum], Datum]:
    """For a gather or a scatter: what to index, with which key, and in which lanes."""
    *indices, offsets, mask, _ = operands
    active = defined(op, mask, "a mask")
    if op.machine.vector_mask is not None:
        active = active & op.machine.vector_mask
    steps = np.zeros(active.shape, np.int64)
    steps[active] = defined(op, offsets[active])
    start = integers(op, indices)
    stride = _near(base.strides[-1]) if start and type(base) is MemRef else 1
    reach = _FAR // max(abs(stride), 1)
    steps = np.clip(steps, -reach, reach)
    if type(base) is MemRef:
        return base.flat(op), [_start(op, base, start, active) + steps * stride], active
    linear = _start(op, base, start, active) + steps
    checked_indices(op, [math.prod(base.shape)], [linear[active]])
    return base, list(np.unravel_index(linear * active, base.shape)) if active.any() else [], active


@executes("vector.gather")
def gather(op: Instruction, base: Datum, *operands: Datum) -> Datum:
    return _read_lanes(op, *_scattered(op, base, operands), operands[-1])


@executes("vector.scatter", updates=0)
def scatter(op: Instruction, base: Datum, *operands: Datum) -> None:
    """MLIR does not say which of several lanes with one address is written."""
    target, key, active = _scattered(op, base, operands)
    value = operands[-1]
    if key:
        _, which, counts = np.unique(
            np.stack([index[active] for index in key]), axis=1, return_inverse=True, return_counts=True
        )
        is_shared = np.zeros(active.shape, np.bool_)
        is_shared[active] = counts[which.ravel()] > 1
        value = poisoned(value, is_shared)
    _write_lanes(op, target, key, active, value)


@executes("vector.type_cast")
def type_cast(op: Instruction, source: MemRef) -> MemRef:
    shape, vector, itemsize = op.type.sizes, op.type.element_shape, source.array.itemsize
    inner = vector[-1] if vector else 1
    if inner & (inner - 1) and math.prod((*shape, *vector)) != inner and not source.vector:
        raise op.unsupported(f"{op} depends on how the target pads a vector of {inner} elements")
    start = source.start + source.offset * itemsize * math.prod(source.vector)
    return MemRef(source.buffer, source.array.dtype, 0, shape, row_major(shape), vector, start)


# Transfers address each dimension on its own, and pad or drop what is outside.


class _Transfer:
    """A transfer, seen as a block that has the transferred dimensions in the order of the source."""

    def __init__(self, op: Instruction) -> None:
        is_read = op.name == "vector.transfer_read"
        self.sizes = (op.type if is_read else op.operand_types[0]).sizes
        # For each dimension of the vector, the source's; None if it is broadcast.
        dimensions = op.attribute("permutation_map").plain
        self.axes = sorted(axis for axis in dimensions if axis is not None)
        self.shape = [self.sizes[dimensions.index(axis)] for axis in self.axes]
        self.promised = [op.attribute("in_bounds")[dimensions.index(axis)] for axis in self.axes]
        self.is_permuted = dimensions != self.axes
        # Elements may be vectors themselves, whose dimensions stay last.
        self.inner = list(self.sizes[len(dimensions) :])
        order = [self.axes.index(axis) for axis in dimensions if axis is not None]
        self.order = order + list(range(len(order), len(order) + len(self.inner)))
        self.unbroadcast = [
            1 if axis is None else size for axis, size in zip(dimensions, self.sizes, strict=False)
        ]

    def slices(self, limits: Sequence[int], indices: Sequence[int]) -> tuple[Datum, ...] | None:
        """The block's key, if all of it is in bounds."""
        key: list[Datum] = list(indices)
        for axis, size in zip(self.axes, self.shape, strict=True):
            if indices[axis] + size > limits[axis]:
                return None
            key[axis] = slice(indices[axis], indices[axis] + size)
        return tuple(key) if all(0 <= i < limit for i, limit in zip(indices, limits, strict=True)) else None

    def lanes(
        self, op: Instruction, limits: Sequence[int], indices: Sequence[int], mask: Datum
    ) -> tuple[Datum, Datum]:
        """The index arrays of the block, and which of its lanes are transferred."""
        key: list[Datum] = list(indices)
        enabled = np.ones(self.shape, np.bool_) if mask is None else mask.reshape(self.shape)
        active = enabled
        for axis, lane, promised in zip(
            self.axes, np.indices(self.shape, sparse=True), self.promised, strict=True
        ):
            key[axis] = _near(indices[axis]) + lane
            inside = key[axis] < limits[axis]
            if promised and not (inside | ~enabled).all():
                fail(
                    op,
                    "out-of-bounds",
                    f"is marked in_bounds, but passes the size {limits[axis]} of dimension {axis}",
                )
            active = active & inside
        return key, np.asarray(active)


def _mask(op: Instruction, given: Sequence[Datum]) -> Datum:
    if not given and op.machine.vector_mask is None:
        return None
    masks = [defined(op, mask, "a mask") for mask in (*given, op.machine.vector_mask) if mask is not None]
    return functools.reduce(np.logical_and, masks)


@executes("vector.transfer_read")
def transfer_read(op: Instruction, *operands: Datum) -> Datum:
    (source,), at, (padding,), masks = op.segments(operands)
    transfer, indices, mask = op.cached(_Transfer), integers(op, at), _mask(op, masks)
    key = transfer.slices(source.shape, indices) if mask is None else None
    if key is not None:
        block = memory.read(op, source, key)
    else:
        block = _read_lanes(op, source, *transfer.lanes(op, source.shape, indices, mask), padding)
    if not transfer.is_permuted:
        return block
    return spread(
        reshaped(transposed(block, transfer.order), transfer.unbroadcast + transfer.inner), op.type.sizes
    )


@executes("vector.transfer_write", updates=1)
def transfer_write(op: Instruction, *operands: Datum) -> None:
    (vector,), (target,), at, masks = op.segments(operands)
    transfer, indices, mask = op.cached(_Transfer), integers(op, at), _mask(op, masks)
    block = transposed(vector, np.argsort(transfer.order).tolist()) if transfer.is_permuted else vector
    key = transfer.slices(target.shape, indices) if mask is None else None
    if key is not None:
        memory.write(op, target, key, block)
    else:
        _write_lanes(op, target, *transfer.lanes(op, target.shape, indices, mask), block)
