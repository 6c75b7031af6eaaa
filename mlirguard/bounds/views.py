"""Where a memref's elements lie in its buffer, as far as constants tell. None is an unknown number."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.types import DYNAMIC
from mlirguard.support.records import dataclass

Number: TypeAlias = int | None
Numbers: TypeAlias = tuple[Number, ...]


class Extent(NamedTuple):
    """A buffer, by the value that first names it."""

    value: int
    size: int


@dataclass(frozen=True, slots=True)
class View:
    sizes: Numbers
    # In elements.
    strides: Numbers
    offset: Number
    element_bytes: Number
    is_identity: bool = False
    buffer: Extent | None = None
    # Bytes from the start of the buffer to the view's aligned pointer.
    shift: Number = 0
    # Whether it is the buffer as allocated, which no access to all of it can overrun.
    is_whole: bool = False

    def completed_by(self, declared: View) -> View:
        """Take from a type what is not known otherwise."""
        sizes = _first_known(self.sizes, declared.sizes)
        strides = _first_known(self.strides, row_major(sizes) if declared.is_identity else declared.strides)
        offset = declared.offset if self.offset is None else self.offset
        return View(
            sizes, strides, offset, declared.element_bytes, False, self.buffer, self.shift, self.is_whole
        )

    def reach(self, starts: Sequence[Number], counts: Sequence[Number]) -> tuple[int, int] | None:
        """The first byte of the buffer that a box of elements covers, and the byte after the last."""
        numbers = (*starts, *counts, self.offset, self.element_bytes, self.shift)
        if None in numbers or not all(counts):
            return None
        low = high = self.offset or 0
        for start, count, stride in zip(starts, counts, self.strides, strict=True):
            assert start is not None and count is not None
            if count < 0 or (stride is None and (start, count) != (0, 1)):
                return None
            ends = (start * (stride or 0), (start + count - 1) * (stride or 0))
            low, high = low + min(ends), high + max(ends)
        width, shift = self.element_bytes or 0, self.shift or 0
        return shift + low * width, shift + (high + 1) * width

    def as_buffer(self, value: int) -> View:
        """This view as a whole buffer of its own."""
        reach = (0, 0) if 0 in self.sizes else self.reach([0] * len(self.sizes), self.sizes)
        return replace(
            self, buffer=Extent(value, reach[1]) if reach and reach[0] >= 0 else None, is_whole=True
        )

    def sliced(self, offsets: Numbers, sizes: Numbers, steps: Numbers, kept: Sequence[int]) -> View:
        parts = [product(pair) for pair in zip(offsets, self.strides, strict=True)]
        offset = None if self.offset is None or None in parts else self.offset + sum(filter(None, parts))
        # Which of several unit dimensions a subview drops makes no difference, except to their strides.
        vague = len(kept) < len(sizes)
        strides = (None if vague and sizes[i] == 1 else product((self.strides[i], steps[i])) for i in kept)
        return replace(
            self, sizes=tuple(sizes[i] for i in kept), strides=tuple(strides), offset=offset, is_whole=False
        )

    def contradicts(self, claimed: View) -> bool:
        """Whether a type gives this view a size that it has not, or puts an element where it is not."""
        if len(self.sizes) != len(claimed.sizes) or any(map(_differ, self.sizes, claimed.sizes)):
            return True
        strides = row_major(self.sizes) if claimed.is_identity else claimed.strides
        moved = any(
            (size or 0) > 1 and _differ(*pair)
            for size, *pair in zip(self.sizes, self.strides, strides, strict=True)
        )
        return 0 not in self.sizes and (moved or _differ(self.offset, claimed.offset))


@functools.lru_cache(maxsize=4096)
def declared_view(type_: Type) -> View | None:
    """What a type says. None unless it is a ranked memref with strides."""
    if not isinstance(type_, ir.MemRefType):
        return None
    sizes, width = known(type_.shape), element_bytes(type_.element_type)
    layout = type_.layout
    if isinstance(layout, ir.StridedLayoutAttr):
        return View(sizes, known(layout.strides), known([layout.offset])[0], width)
    if type_.affine_map == ir.AffineMap.get_identity(len(sizes), context=type_.context):
        return View(sizes, row_major(sizes), 0, width, is_identity=True)
    return None


def element_bytes(type_: Type) -> Number:
    if isinstance(type_, ir.IndexType):
        return 8
    if isinstance(type_, ir.ComplexType):
        return product((2, element_bytes(type_.element_type)))
    if isinstance(type_, ir.IntegerType | ir.FloatType):
        return 1 if type_.width <= 8 else type_.width // 8 if type_.width in (16, 32, 64) else None
    return None


def argument_view(type_: Type, value: int) -> View | None:
    """None unless its layout is the identity: with any other, it may be part of a larger buffer."""
    view = declared_view(type_)
    return view.as_buffer(value) if view and view.is_identity else None


def known(numbers: Sequence[int]) -> Numbers:
    return tuple(None if number == DYNAMIC else number for number in numbers)


def product(numbers: Sequence[Number]) -> Number:
    if 0 in numbers:
        return 0
    return None if None in numbers else math.prod(filter(None, numbers))


def row_major(sizes: Numbers) -> Numbers:
    return tuple(product(sizes[axis + 1 :]) for axis in range(len(sizes)))


def kept_axes(sizes: Sequence[int], shape: Sequence[int]) -> list[int]:
    """Which of a subview's static sizes its result keeps."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(shape) and (size == shape[len(kept)] or size != 1):
            kept.append(axis)
    return kept


def _first_known(numbers: Numbers, fallback: Numbers) -> Numbers:
    return tuple(other if number is None else number for number, other in zip(numbers, fallback, strict=True))


def _differ(first: Number, second: Number) -> bool:
    return first is not None and second is not None and first != second
