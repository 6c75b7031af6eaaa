"""The memref dialect."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.types import DYNAMIC
from mlirguard.ops import Role
from mlirguard.reference import memory
from mlirguard.reference.checks import (
    checked_indices,
    checked_shape,
    claim,
    defined,
    fail,
    integer,
    merged,
    require_claimed_sizes,
    require_same_shape,
)
from mlirguard.reference.control import as_result, run_scope
from mlirguard.reference.dialects.arith import ATOMIC_KINDS
from mlirguard.reference.fast.folding import combiner
from mlirguard.reference.listening import Effect
from mlirguard.reference.memory import MemRef, row_major
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.promises import require_aligned
from mlirguard.reference.registry import OF_OWN_ALLOCATORS, executes, prepares, terminators
from mlirguard.reference.shapes import expanded_shape, kept_dimensions, slice_parameters
from mlirguard.reference.steps import Function
from mlirguard.reference.values.attributes import named_constant
from mlirguard.reference.values.integers import from_number
from mlirguard.reference.values.partial import OPEN, Datum, Partial, poisoned, spread

terminators("memref.alloca_scope.return", "memref.atomic_yield")

# Lowered deallocation stores addresses, for a helper function to compare.
_COMPARERS = frozenset({"arith.cmpi", "index.cmp", "memref.store"})
_SHOWERS = frozenset({"func.return", "vector.print"})


@executes("memref.alloc", "memref.alloca")
def alloc(op: Instruction, *operands: Datum) -> MemRef:
    dynamic, symbols = op.segments(operands)
    if symbols:
        raise op.unsupported(f"the reference cannot run {op} with symbols in its layout")
    owner = "heap" if op.name == "memref.alloc" else "stack"
    memref = memory.allocate(op, op.type, merged(op, op.type.shape, dynamic), owner)
    return _aligned(memref, op.attribute("alignment", 1))


def _aligned(memref: MemRef, alignment: int) -> MemRef:
    memref.buffer.alignment = alignment
    return memref


@executes("memref.dealloc")
def dealloc(op: Instruction, memref: MemRef) -> None:
    memory.free(op, memref.buffer)


def _own_alloc(op: Instruction, *operands: Datum) -> MemRef:
    sizes = [x for x, type_ in zip(operands, op.operand_types, strict=True) if str(type_.mlir) == "index"]
    if len(op.results) != 1 or op.type.kind != "memref" or len(sizes) < op.type.shape.count(None):
        raise op.unsupported(f"{op} must give one memref, and take an index for each dynamic size")
    return memory.allocate(op, op.type, merged(op, op.type.shape, sizes), "heap")


def _own_free(op: Instruction, *operands: Datum) -> None:
    for position in op.facts.frees(op.mlir):
        memory.free(op, operands[position].buffer)


OF_OWN_ALLOCATORS[Role.ALLOCATION] = Semantics(lambda op: functools.partial(_own_alloc, op))
OF_OWN_ALLOCATORS[Role.FREE] = Semantics(lambda op: functools.partial(_own_free, op))


@executes("memref.realloc")
def realloc(op: Instruction, old: MemRef, *dynamic: Datum) -> MemRef:
    new = memory.allocate(op, op.type, merged(op, op.type.shape, dynamic), "heap")
    memory.copy(op, old, new, slice(min(old.shape[0], new.shape[0])))
    memory.free(op, old.buffer)
    return _aligned(new, op.attribute("alignment", 1))


@executes("memref.alloca_scope")
def alloca_scope(op: Instruction) -> Datum:
    return as_result(run_scope(op, []))


def _initial_value(op: Instruction) -> Datum:
    """The contents of the global that `op` names, or None if it is declared uninitialized."""
    name, known = op.attribute("name"), op.machine.initial_values
    if name not in known:
        symbol = op.machine.program.symbols[name]
        if "initial_value" not in symbol.attributes:
            raise op.unsupported(f"the global @{name} is defined outside the module")
        checked_shape(op, op.type.sizes, op.type.dtype)
        known[name] = named_constant(symbol, "initial_value")
    return known[name]


@executes("memref.get_global", lanes=True, check=_initial_value)
def get_global(op: Instruction) -> Datum:
    name, machine = op.attribute("name"), op.machine
    if name not in machine.globals:
        value, attributes = _initial_value(op), machine.program.symbols[name].attributes
        if value is None:
            memref = memory.allocate(op, op.type, op.type.sizes, "global", OPEN)
        else:
            make = memory.borrowing if "constant" in attributes else memory.holding
            memref = make(op, op.type, value, "global")
        stated = attributes.get("alignment")
        machine.globals[name] = _aligned(memref, 1 if stated is None else stated.value)
    return machine.globals[name]


@prepares("memref.load", lanes=True)
def load(op: Instruction) -> Function:
    machine = op.machine

    def checked(memref: MemRef, *indices: Datum) -> Datum:
        if op.type.kind == "memref":
            stored: Datum = memref.array[checked_indices(op, memref.shape, indices)]
            memref.require_live(op)
            if type(stored) is not MemRef:
                fail(op, "undefined-value", "loads a memref that nothing stored")
        return memory.element(op, memref, indices)

    def quick(memref: MemRef, *indices: Datum) -> Datum:
        buffer = memref.buffer
        try:
            is_plain = not (machine.in_lanes or buffer.freed or min(indices) < 0)
            if is_plain and (buffer.mask is None or not memref.mask[indices]):  # type: ignore[index]
                return memref.array[indices]
        except (IndexError, TypeError, ValueError):
            pass
        return checked(memref, *indices)

    return (
        quick if op.type.kind == "scalar" and op.operand_types[0].shape and not machine.on_access else checked
    )


@prepares("memref.store")
def store(op: Instruction) -> Function:
    machine = op.machine

    def checked(value: Datum, memref: MemRef, *indices: Datum) -> None:
        key = checked_indices(op, memref.shape, indices)
        memref.tell(op, Effect.WRITE, key)
        if machine.active is not None:
            active, *lanes = np.broadcast_arrays(machine.active, *key)
            key, value = tuple(index[active] for index in lanes), spread(value, active.shape)[active]
        memref.put(op, key, value)

    def quick(value: Datum, memref: MemRef, *indices: Datum) -> None:
        buffer = memref.buffer
        try:
            if not (
                machine.in_lanes
                or buffer.freed
                or buffer.read_only
                or type(value) is Partial
                or min(indices) < 0
            ):
                memref.array[indices] = value
                if buffer.mask is not None:
                    memref.mask[indices] = 0  # type: ignore[index]
                return
        except (IndexError, TypeError):
            pass
        checked(value, memref, *indices)

    return quick if op.operand_types[1].shape and not machine.on_access else checked


@executes("memref.copy")
def copy(op: Instruction, source: MemRef, target: MemRef) -> None:
    require_same_shape(op, source.shape, target.shape)
    memory.copy(op, source, target)


@executes("memref.atomic_rmw")
def atomic_rmw(op: Instruction, value: Datum, memref: MemRef, *indices: Datum) -> Datum:
    key, kind = checked_indices(op, memref.shape, indices), ATOMIC_KINDS[op.attribute("kind")]
    old = memref.read(op, key)
    memref.write(op, key, value if kind == "assign" else combiner(op, kind, op.type)(old, value))
    return old


@executes("memref.generic_atomic_rmw")
def generic_atomic_rmw(op: Instruction, memref: MemRef, *indices: Datum) -> Datum:
    key = checked_indices(op, memref.shape, indices)
    old = memref.read(op, key)
    memref.write(op, key, op.body.run([old])[0])
    return old


@executes("memref.prefetch", "affine.prefetch")
def prefetch(op: Instruction, *operands: Datum) -> None:
    """Only a hint."""


@executes("memref.dim", "tensor.dim", lanes=True, diverges=True)
def dim(op: Instruction, source: Datum, axis: Datum) -> Datum:
    index = integer(op, axis)
    if not 0 <= index < len(source.shape):
        fail(op, "out-of-bounds", f"asks for dimension {index} of {len(source.shape)}")
    return np.int64(source.shape[index])


@executes("memref.rank", "tensor.rank", lanes=True)
def rank(op: Instruction, source: Datum) -> Datum:
    return np.int64(len(source.shape))


@executes("memref.memory_space_cast")
def memory_space_cast(op: Instruction, memref: MemRef) -> MemRef:
    return memref


@executes("memref.assume_alignment")
def assume_alignment(op: Instruction, memref: MemRef) -> MemRef:
    require_aligned(op, 0, memref)
    return memref


@executes("memref.distinct_objects")
def distinct_objects(op: Instruction, *memrefs: MemRef) -> Datum:
    for (i, one), (j, other) in itertools.combinations(enumerate(memrefs), 2):
        overlap = one.buffer is other.buffer and np.shares_memory(one.array, other.array)
        claim(op, not overlap, "aliased", f"claims that its operands {i} and {j} are apart, but they overlap")
    return as_result(memrefs)


@executes("memref.cast")
def cast(op: Instruction, memref: MemRef) -> MemRef:
    require_claimed_sizes(op, memref.shape)
    if op.type.ranked and 0 not in memref.shape:
        offset, strides = op.type.layout or (0, row_major(memref.shape))
        claims = zip(strides, memref.strides, memref.shape, strict=True)
        if offset not in (DYNAMIC, memref.offset) or any(
            a not in (DYNAMIC, b) and n > 1 for a, b, n in claims
        ):
            layout = f"offset {memref.offset} and strides {list(memref.strides)}"
            fail(op, "invalid-cast", f"casts {layout} to {op.type.mlir}")
    return memref


@executes("memref.subview")
def subview(op: Instruction, *operands: Datum) -> MemRef:
    source = operands[0]
    offsets, sizes, steps = slice_parameters(op, operands, source.shape)
    offset = source.offset + sum(
        start * stride for start, stride in zip(offsets, source.strides, strict=True)
    )
    strides = [step * stride for step, stride in zip(steps, source.strides, strict=True)]
    kept = op.cached(_subview_dimensions)
    claimed = op.type.layout[1] if op.type.layout else [DYNAMIC] * len(kept)
    # Which of several unit dimensions was dropped shows only in the strides of the result type.
    strides = [
        c if sizes[i] == 1 and c != DYNAMIC else strides[i] for i, c in zip(kept, claimed, strict=True)
    ]
    return source.view(op, offset, [sizes[i] for i in kept], strides)  # type: ignore[no-any-return]


def _subview_dimensions(op: Instruction) -> list[int]:
    return kept_dimensions(op.attribute("static_sizes"), op.type.shape)


@executes("memref.reinterpret_cast")
def reinterpret_cast(op: Instruction, *operands: Datum) -> Datum:
    (offset,), sizes, strides = slice_parameters(op, operands)
    try:
        return operands[0].view(op, offset, sizes, strides)
    except UndefinedBehaviour:
        # Only an access outside the buffer is undefined. If operands decide, other inputs may stay inside.
        if len(operands) > 1:
            raise
        raise op.unsupported(f"the reference cannot run {op}, whose view is larger than its buffer") from None


@executes("memref.view")
def view(op: Instruction, source: MemRef, shift: Datum, *dynamic: Datum) -> MemRef:
    """The bytes are shared with other types, so even a wide run holds them in the result's own."""
    type_, start = op.type, integer(op, shift)
    shape = checked_shape(op, merged(op, type_.shape, dynamic), type_.dtype)
    if source.buffer.data.itemsize != 1 or type_.dtype.hasobject:
        raise op.unsupported(f"the reference cannot run {op} on this buffer")
    end = start + math.prod((*shape, *type_.element_shape)) * type_.dtype.itemsize
    if start < 0 or end > source.shape[0]:
        fail(op, "out-of-bounds", f"views bytes {start} to {end} of {source.shape[0]}")
    start += source.start + source.offset
    return MemRef(source.buffer, type_.dtype, 0, shape, row_major(shape), type_.element_shape, start)


@executes("memref.transpose")
def transpose(op: Instruction, source: MemRef) -> MemRef:
    order = op.attribute("permutation").plain
    return source.view(
        op, source.offset, [source.shape[i] for i in order], [source.strides[i] for i in order]
    )


@executes("memref.reshape")
def reshape(op: Instruction, source: MemRef, sizes: MemRef) -> MemRef:
    shape = defined(op, sizes.read(op), "a size").tolist()
    if math.prod(shape) != math.prod(source.shape) or not op.type.admits(tuple(shape)):
        fail(op, "shape-mismatch", f"reshapes {list(source.shape)} to {shape}")
    return source.view(op, source.offset, shape, row_major(shape))


@executes("memref.expand_shape")
def expand_shape(op: Instruction, source: MemRef, *dynamic: Datum) -> MemRef:
    shape = expanded_shape(op, source.shape, dynamic)
    strides = [1] * len(shape)
    for group, stride in zip(op.attribute("reassociation"), source.strides, strict=True):
        for axis, factor in zip(group, row_major([shape[axis] for axis in group]), strict=True):
            strides[axis] = stride * factor
    return source.view(op, source.offset, shape, strides)


@executes("memref.collapse_shape")
def collapse_shape(op: Instruction, source: MemRef) -> MemRef:
    groups = op.attribute("reassociation")
    shape = [math.prod(source.shape[axis] for axis in group) for group in groups]
    return source.view(op, source.offset, shape, [_collapsed_stride(op, source, group) for group in groups])


def _collapsed_stride(op: Instruction, source: MemRef, group: Sequence[int]) -> int:
    axes = [axis for axis in group if source.shape[axis] != 1] or group[-1:]
    for outer, inner in itertools.pairwise(axes):
        if source.strides[outer] != source.strides[inner] * source.shape[inner] and 0 not in source.shape:
            fail(op, "invalid-cast", f"collapses dimensions {outer} and {inner}, which are not contiguous")
    return source.strides[axes[-1]]


@executes("memref.extract_strided_metadata")
def extract_strided_metadata(op: Instruction, source: MemRef) -> Datum:
    try:
        base = MemRef(source.buffer, source.array.dtype, 0, (), (), source.vector, source.start)
    except ValueError:
        # An empty buffer has no first element, but can still be freed through its base.
        base = source.view(op, 0, (0,), (1,))
    return base, *(
        from_number(n, op.result_types[1]) for n in (source.offset, *source.shape, *source.strides)
    )


def _is_compared(op: Instruction) -> bool:
    """Whether the address that `op` gives is only compared, or else only shown. Raises if it is neither."""
    users, pending = set(), [op.results[0]]
    while pending:
        for user, _ in op.routine.users.get(pending.pop(), ()):
            if user.name in ("arith.index_cast", "arith.index_castui"):
                pending.append(user.results[0])
            else:
                users.add(user.name)
    if not (users <= _COMPARERS or users <= _SHOWERS):
        raise op.unsupported(f"the reference cannot compute with the address from {op}")
    return users <= _COMPARERS


@executes("memref.extract_aligned_pointer_as_index", check=lambda op: op.cached(_is_compared))
def aligned_pointer(op: Instruction, source: MemRef) -> Datum:
    address = np.int64(source.buffer.address + source.start)
    return poisoned(address, np.bool_(not op.cached(_is_compared)))
