"""The slices and reshapes that tensors and memrefs have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlirguard.ir.types import DYNAMIC
from mlirguard.reference.checks import fail, false_claim, merged
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, Key

_SLICE_LISTS = ("static_offsets", "static_sizes", "static_strides")


def slice_parameters(
    op: Instruction, operands: Sequence[Datum], within: Sequence[int] = ()
) -> list[list[int]]:
    """The offsets, sizes and strides of `op`, which must stay inside the sizes `within`."""
    dynamic = op.segments(operands)[-3:]
    lists = [merged(op, op.attribute(name), given) for name, given in zip(_SLICE_LISTS, dynamic, strict=True)]
    for axis, (limit, start, size, step) in enumerate(zip(within, *lists, strict=False)):
        last = start + (size - 1) * step
        if size < 0:
            fail(op, "negative-size", f"is given the size {size}")
        if size and not (0 <= start < limit and 0 <= last < limit):
            false_claim(
                op, "out-of-bounds", f"takes indices {start} to {last} of dimension {axis}, of size {limit}"
            )
    return lists


def slice_key(offsets: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> Key:
    """The same for NumPy. A step of 0 takes one element."""
    key = []
    for start, size, step in zip(offsets, sizes, steps, strict=True):
        stop = start + size * step if step else start + 1
        key.append(slice(start, stop if stop >= 0 else None, step or 1) if size else slice(0))
    return tuple(key)


def kept_dimensions(sizes: Sequence[int], shape: Sequence[int | None]) -> list[int]:
    """Which dimensions of a slice with the static `sizes` remain in a type of `shape`."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(shape) and shape[len(kept)] == (None if size == DYNAMIC else size):
            kept.append(axis)
    return kept


def expanded_shape(op: Instruction, source: Sequence[int], dynamic: Sequence[Datum]) -> list[int]:
    shape = merged(op, op.attribute("static_output_shape"), dynamic)
    products = [math.prod(shape[axis] for axis in group) for group in op.attribute("reassociation")]
    if products != list(source) or min(shape, default=0) < 0:
        false_claim(op, "shape-mismatch", f"expands {list(source)} to {shape}")
    return shape
