"""Ops on buffers, and copies spelt with them."""

from __future__ import annotations

from mlirguard.flow.buffer_ops import is_realloc
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.layouts import contiguous, dynamic_axes
from mlirguard.ir.structure import operand_groups, producer
from mlirguard.ir.types import DYNAMIC

CAST, DIM, FREE = "memref.cast", "memref.dim", "memref.dealloc"
# What stock deallocation finds a buffer's start and its address with.
BOOKKEEPING = frozenset({CAST, "memref.extract_aligned_pointer_as_index", "memref.extract_strided_metadata"})
_SEGMENT_OF_SIZES = {"memref.alloc": 0, "memref.reinterpret_cast": 2, "memref.subview": 2}


def stated_size(op: Op, axis: int) -> Value | None:
    """The operand that gives the result its dynamic size along `axis`."""
    if op.name not in _SEGMENT_OF_SIZES:
        return None
    sizes, axes = operand_groups(op)[_SEGMENT_OF_SIZES[op.name]], dynamic_axes(op.result.type)
    return sizes[axes.index(axis)] if len(sizes) == len(axes) else None


def as_alloc(site: Op) -> Op | None:
    """Spell a clone or a realloc as an allocation and a copy. None if its layout forbids that."""
    source, type_ = site.operands[0], site.result.type
    if (dense := contiguous(type_)) is None:
        return None
    with b.at(site):
        if is_realloc(site):
            alloc = b.alloc(dense, site.operands[1:], **attributes_of(site))
            size = site.operands[1] if len(site.operands) > 1 else b.constant(dense.shape[0])
            common = b.binary("arith.minsi", b.dim(source, 0), size)
            prefix = ir.MemRefType.get([DYNAMIC], dense.element_type, memory_space=dense.memory_space)
            b.create("memref.copy", [b.dense_view(each, prefix, [common]) for each in (source, alloc)])
        else:
            alloc = _dense_copy(source, dense, attributes_of(site))
        site.result.replace_all_uses_with(b.cast(alloc, type_))
    site.erase()
    return producer(alloc)


def return_copy(end: Op, value: Value) -> None:
    """Have the return `end` hand out a fresh copy of `value`."""
    with b.at(end, value.location):
        if (dense := contiguous(value.type)) is None:
            copy = b.value("bufferization.clone", [value], value.type)
        else:
            copy = b.cast(_dense_copy(value, dense, {}), value.type)
    end.replace_uses_of_with(value, copy)


def _dense_copy(source: Value, dense: Type, attributes: dict[str, Attribute]) -> Value:
    copy = b.alloc(dense, [b.dim(source, axis) for axis in dynamic_axes(dense)], **attributes)
    b.create("memref.copy", [source, copy])
    return copy
