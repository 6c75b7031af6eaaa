"""Ops on buffers."""

from __future__ import annotations

from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.structure import operand_groups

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
