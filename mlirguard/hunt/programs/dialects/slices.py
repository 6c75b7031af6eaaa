"""Slices and regroupings of dimensions, which tensors and memrefs share."""

from __future__ import annotations

import math
from typing import NamedTuple

from mlirguard.hunt.programs.values import Extent, Type, Value, joined, product
from mlirguard.hunt.programs.writer import Writer


class Slice(NamedTuple):
    # `[offsets] [sizes] [strides]`.
    text: str
    type: Type


def random_slice(w: Writer, whole: Type) -> Slice:
    """In bounds. Some of its numbers are values, and some of its dimensions of size 1 are dropped."""
    offsets: list[int | Value] = []
    sizes: list[int | Value] = []
    steps, shape = [], []
    for extent in whole.shape:
        step = w.pick((1, 1, 1, 2))
        most = (extent - 1) // step + 1
        size = w.pick((1, most, w.number(1, most)))
        room = extent - (size - 1) * step
        offsets.append(w.index_below(room) if w.chance(0.3) else w.number(0, room - 1))
        sizes.append(w.index(size) if w.chance(0.15) else size)
        steps.append(step)
        shape.append(size)
    kept = [axis for axis, size in enumerate(sizes) if size != 1 or w.chance(0.6)]
    dynamic = [position for position, axis in enumerate(kept) if isinstance(sizes[axis], Value)]
    type_ = whole.shaped([shape[axis] for axis in kept], dynamic)
    if whole.kind == "memref":
        start, *strides = whole.offset_and_strides
        moves = [_times(offset, stride) for offset, stride in zip(offsets, strides, strict=True)]
        known = [move for move in (start, *moves) if move is not None]
        offset = sum(known) if len(known) > len(moves) else None
        layout = (offset, *(product([strides[axis], steps[axis]]) for axis in kept))
        type_ = Type(type_.element, "memref", type_.shape, type_.dynamic, layout)
    return Slice(f"[{joined(offsets)}] [{joined(sizes)}] {steps}", type_)


def collapsed(w: Writer, whole: Type) -> tuple[list[list[int]], Type]:
    cut = w.number(0, whole.rank - 2)
    groups = [[axis] for axis in range(whole.rank) if axis != cut + 1]
    groups[cut].append(cut + 1)
    shape = [math.prod(whole.shape[axis] for axis in group) for group in groups]
    return groups, whole.shaped(shape, [n for n, group in enumerate(groups) if whole.dynamic & set(group)])


def expanded(w: Writer, whole: Type) -> tuple[list[list[int]], Type]:
    """Of a static type."""
    axis = w.number(0, whole.rank - 1)
    size = whole.shape[axis]
    factor = w.pick([factor for factor in range(1, size + 1) if size % factor == 0])
    groups = [[other + (other > axis)] for other in range(whole.rank)]
    groups[axis].append(axis + 1)
    return groups, whole.shaped([*whole.shape[:axis], factor, size // factor, *whole.shape[axis + 1 :]])


def _times(offset: int | Value, stride: Extent) -> Extent:
    return 0 if offset == 0 else product([offset if isinstance(offset, int) else None, stride])
