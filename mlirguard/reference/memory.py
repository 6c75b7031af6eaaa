"""Memrefs, as strided views of buffers, and all that reads, writes, allocates and frees them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirguard.ir.evaluation import UninitializedRead
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.types import DYNAMIC, Array, DType
from mlirguard.reference.checks import (
    checked_indices,
    checked_shape,
    fail,
    require_same_shape,
    violated,
)
from mlirguard.reference.listening import Access, Effect
from mlirguard.reference.machine import Machine
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.buffers import Buffer
from mlirguard.reference.values.partial import (
    FRESH,
    OPEN,
    Datum,
    Partial,
    data_of,
    partial,
    rearranged,
    undefined,
)
from mlirguard.reference.values.types import ValueType
from mlirguard.results import GapKind

# What a buffer costs the interpreter, beyond its data.
_BOOKKEEPING_BYTES = 1024
_STACK_ALIGNMENT = 16


class MemRef:
    """`offset` and `strides` count elements. `start` is the byte at which a memref.view begins."""

    __slots__ = ("_mask", "_masked", "array", "buffer", "offset", "shape", "start", "strides", "vector")

    def __init__(
        self,
        buffer: Buffer,
        dtype: DType,
        offset: int,
        shape: Sequence[int],
        strides: Sequence[int],
        vector: tuple[int, ...] = (),
        start: int = 0,
    ) -> None:
        """Raises ValueError if it does not fit in the buffer."""
        self.buffer, self.offset, self.vector, self.start = buffer, offset, vector, start
        self.shape, self.strides = tuple(shape), tuple(strides)
        self.array = self._view(buffer.data, dtype, dtype.itemsize)
        self._masked: Array | None = None
        self._mask: Array | None = None

    def _view(self, flat: Array, dtype: DType, unit: int, inner: tuple[int, ...] = ()) -> Array:
        """This memref's elements in `flat`, where each scalar takes `unit` bytes."""
        element = unit * math.prod(self.vector)
        shape = (*self.shape, *self.vector, *inner)
        if 0 in shape:
            return np.empty(shape, dtype)
        first = low = high = self.start * flat.itemsize // self.buffer.data.itemsize + self.offset * element
        strides = []
        # NumPy's own test of the bounds overflows.
        for size, stride in zip(self.shape, self.strides, strict=True):
            # The stride of a single element, however large, leads nowhere.
            strides.append(step := stride * element if size > 1 else 0)
            if step < 0:
                low += (size - 1) * step
            else:
                high += (size - 1) * step
        if self.vector or inner:
            strides += [stride * unit for stride in row_major(self.vector)] + [1] * len(inner)
        if low < 0 or high + element > flat.nbytes:
            raise ValueError("the view leaves its buffer")
        if dtype.hasobject:
            return np.lib.stride_tricks.as_strided(flat[first // flat.itemsize :], shape, strides)
        return np.ndarray(shape, dtype, flat.view(np.uint8), first, strides)

    @property
    def mask(self) -> Array | None:
        """The buffer's mask for each element. In a view of bytes, a last axis has each of its bytes."""
        whole = self.buffer.mask
        if whole is not self._masked:
            self._masked, unit = whole, self.array.itemsize // self.buffer.data.itemsize
            inner = (unit,) if unit > 1 else ()
            self._mask = None if whole is None else self._view(whole, whole.dtype, unit, inner)
        return self._mask

    def view(self, op: Instruction, offset: int, shape: Sequence[int], strides: Sequence[int]) -> MemRef:
        """Another memref over the same memory."""
        if min(shape, default=0) < 0:
            fail(op, "negative-size", f"is given the sizes {list(shape)}")
        try:
            return MemRef(self.buffer, self.array.dtype, offset, shape, strides, self.vector, self.start)
        except ValueError:
            fail(op, "out-of-bounds", f"makes a view of sizes {list(shape)} that leaves its buffer")

    def flat(self, op: Instruction) -> MemRef:
        """All the memory from this memref's base pointer on, with one dimension."""
        size = (self.buffer.data.nbytes - self.start) // (self.array.itemsize * math.prod(self.vector))
        return self.view(op, 0, (size,), (1,))

    def peek(self, key: Any = ...) -> Datum:
        """Elements with their mask, unchecked, and not copied."""
        mask = self.mask
        if mask is None:
            return self.array[key]
        if mask.ndim > self.array.ndim:
            return partial(self.array[key], np.bitwise_or.reduce(mask[key], axis=-1))
        return partial(self.array[key], mask[key])

    def require_live(self, op: Instruction) -> None:
        if self.buffer.freed:
            ended = "its scope ended" if self.buffer.owner == "stack" else "it was freed"
            fail(op, "use-after-free", f"uses a buffer after {ended}")

    def tell(self, op: Instruction, effect: Effect, key: Any = ...) -> None:
        """Let the listener, if there is one, hear of an access."""
        if op.machine.on_access is None:
            return
        buffer, unit = self.buffer, self.array.itemsize // self.buffer.data.itemsize
        if buffer.positions is None:
            buffer.positions = np.arange(buffer.data.size)
        positions = self._view(buffer.positions, buffer.positions.dtype, unit * buffer.positions.itemsize)
        first = np.asarray(positions[key])
        # In a view of bytes, an element is several of the buffer's.
        for byte in range(unit):
            _tell(op, effect, buffer, first + byte if byte else first)

    def read(self, op: Instruction, key: Any = ...) -> Datum:
        """A copy of some elements."""
        self.require_live(op)
        if op.machine.on_access:
            self.tell(op, Effect.READ, key)
        value = self.peek(key)
        if type(value) is np.ndarray:
            return value.copy()
        if type(value) is Partial:
            return rearranged(np.copy, self.observed(op, value))
        return value

    def observed(self, op: Instruction, value: Datum) -> Datum:
        """`op` computes with `value`, which came from here: note any read of fresh memory."""
        if type(value) is not Partial or not (fresh := (value.mask & FRESH) != 0).any():
            return value
        origin, reads = self.buffer.origin, op.machine.uninitialized_reads
        if (op.node, origin) not in reads and origin is not None and violated(op, ~fresh):
            reads[op.node, origin] = UninitializedRead(op.location, locate(origin.op), name_of(origin.op))
        return Partial(value.data, np.where(fresh, OPEN, value.mask))

    def write(self, op: Instruction, key: Any, value: Datum) -> None:
        self.put(op, key, value)
        if op.machine.on_access:
            self.tell(op, Effect.WRITE, key)

    def put(self, op: Instruction, key: Any, value: Datum) -> None:
        """Write, unheard."""
        buffer = self.buffer
        self.require_live(op)
        if buffer.read_only:
            fail(op, "read-only-write", "writes to a constant")
        self.array[key] = data_of(value)
        if type(value) is Partial and buffer.mask is None:
            buffer.mask = np.zeros(buffer.data.size, np.uint8)
        mask = self.mask
        if mask is None:
            return
        if type(value) is Partial:
            mask[key] = value.mask[..., None] if mask.ndim > self.array.ndim else value.mask
        elif key is ... and self.array.nbytes == buffer.data.nbytes and self.array.flags.c_contiguous:
            buffer.mask = None
        else:
            mask[key] = 0


def _tell(op: Instruction, effect: Effect, buffer: Buffer, elements: Array) -> None:
    machine = op.machine
    assert machine.on_access is not None
    active = np.True_ if machine.active is None else machine.active
    lanes = [index for iteration in machine.iterations for index in iteration.indices]
    shape = np.broadcast_shapes(elements.shape, *map(np.shape, (active, *lanes)))
    executed = ... if machine.active is None else np.broadcast_to(active, shape)

    def each(value: Datum) -> Datum:
        return np.broadcast_to(value, shape)[executed]

    iterations = tuple(one._replace(indices=tuple(map(each, one.indices))) for one in machine.iterations)
    machine.on_access(Access(op.node, effect, buffer, each(elements), iterations))


def row_major(shape: Sequence[int]) -> list[int]:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride)
        stride *= size
    return strides[::-1]


def layout_for(type_: ValueType, shape: Sequence[int]) -> tuple[int, list[int]]:
    """An offset and strides that the type admits, as dense as it allows."""
    layout = type_.layout
    if layout is None:
        return 0, row_major(shape)
    offset, strides = layout[0], list(layout[1])
    span = 1 + sum((n - 1) * abs(s) for n, s in zip(shape, strides, strict=True) if s != DYNAMIC and n)
    for axis in reversed(range(len(shape))):
        if strides[axis] == DYNAMIC:
            strides[axis] = span
            span *= max(shape[axis], 1)
    if offset == DYNAMIC:
        offset = -sum(min((n - 1) * s, 0) for n, s in zip(shape, strides, strict=True))
    return offset, strides


def allocate(
    op: Instruction, type_: ValueType, shape: Sequence[int], owner: str, state: Datum = FRESH
) -> MemRef:
    """New memory, each element of which has the mask `state`."""
    dtype = op.machine.held(type_)
    checked_shape(op, (*shape, *type_.element_shape), dtype)
    offset, strides = layout_for(type_, shape)
    last = offset + sum(max((size - 1) * stride, 0) for size, stride in zip(shape, strides, strict=True))
    count = 0 if 0 in shape else (last + 1) * math.prod(type_.element_shape)
    buffer = op.machine.new_buffer(np.zeros(checked_shape(op, (count,), dtype), dtype), owner, op.node)
    buffer.mask = np.full(count, state)
    buffer.first_element = offset if owner == "argument" else 0
    if owner == "stack":
        _push(op, buffer)
    try:
        return MemRef(buffer, dtype, offset, shape, strides, type_.element_shape)
    except ValueError:
        raise op.unsupported(f"{op}: the layout of {type_.mlir} reaches before its buffer") from None


def _push(op: Instruction, buffer: Buffer) -> None:
    """Stack buffers pile up until their scope ends, so the limit holds for their sum."""
    stack = op.machine.stack
    total = (stack[-1][1] if stack else 0) + buffer.data.nbytes + _BOOKKEEPING_BYTES
    if total > op.machine.max_bytes + _BOOKKEEPING_BYTES:
        raise op.unsupported(
            f"{op} grows the stack past the limit of {op.machine.max_bytes:,} bytes", GapKind.LIMIT
        )
    stack.append((buffer, total))
    if (audit := op.machine.audit) is not None:
        taken = total - len(stack) * (_BOOKKEEPING_BYTES - _STACK_ALIGNMENT)
        audit.stack_peak_bytes = max(audit.stack_peak_bytes, taken)


def holding(op: Instruction, type_: ValueType, value: Datum, owner: str) -> MemRef:
    """New memory with a copy of `value`."""
    memref = allocate(op, type_, value.shape[: value.ndim - len(type_.element_shape)], owner, OPEN)
    memref.put(op, ..., value)
    return memref


def borrowing(op: Instruction, type_: ValueType, array: Array, owner: str) -> MemRef:
    """A memref that nothing will write, over `array` itself if its layout allows."""
    shape = array.shape[: array.ndim - len(type_.element_shape)]
    strides = row_major(shape)
    if not array.flags.c_contiguous or layout_for(type_, shape) != (0, strides):
        memref = holding(op, type_, array, owner)
    else:
        buffer = op.machine.new_buffer(array.reshape(-1), owner)
        memref = MemRef(buffer, array.dtype, 0, shape, strides, type_.element_shape)
    memref.buffer.read_only = True
    return memref


def copy(op: Instruction, source: MemRef, target: MemRef, key: Any = ...) -> None:
    """Copying fresh memory is not yet a read of it."""
    source.require_live(op)
    source.tell(op, Effect.READ, key)
    value = source.peek(key)
    if type(value) is Partial:
        value = rearranged(np.copy, value)
        if (value.mask & FRESH).any():
            target.buffer.origin = source.buffer.origin
    target.write(op, key, value)


def snapshot(memref: MemRef) -> Datum:
    """The contents as a tensor, in which fresh memory is like that of tensor.empty."""
    value = memref.peek()
    if type(value) is Partial:
        return Partial(value.data.copy(), np.where(value.mask & FRESH, OPEN, value.mask))
    return np.broadcast_to(value, value.shape) if memref.buffer.read_only else value.copy()


def free(op: Instruction, buffer: Buffer) -> None:
    if buffer.owner not in ("heap", "tensor"):
        fail(op, "invalid-free", f"frees {'an' if buffer.owner == 'argument' else 'a'} {buffer.owner} buffer")
    if buffer.freed:
        fail(op, "double-free", "frees a buffer that is already freed")
    buffer.freed = True
    if op.machine.on_access:
        _tell(op, Effect.FREE, buffer, np.arange(0))


def end_scope(machine: Machine, height: int) -> None:
    """Release the stack buffers above `height`."""
    while len(machine.stack) > height:
        machine.stack.pop()[0].freed = True


def read(op: Instruction, source: Datum, key: Any) -> Datum:
    """Elements of a tensor or a memref."""
    return source.read(op, key) if type(source) is MemRef else source[key]


def write(op: Instruction, target: Datum, key: Any, value: Datum) -> None:
    """Set elements of a Canvas or a memref."""
    if type(target) is MemRef:
        target.write(op, key, value)
    else:
        target[key] = value


def deliver(op: Instruction, value: Datum, destination: Datum) -> Datum:
    """`value`, as all that a tensor or a memref is to hold. A memref is written."""
    require_same_shape(op, value.shape, destination.shape)
    if type(destination) is MemRef:
        destination.write(op, ..., value)
    return value


def element(op: Instruction, source: Datum, indices: Sequence[Datum]) -> Datum:
    """One element of a tensor or a memref, or one for each lane."""
    key = checked_indices(op, source.shape, indices)
    if 0 in source.shape:
        # No lane is executed, or the check would have failed.
        return undefined((), op.dtype)
    return read(op, source, key)
