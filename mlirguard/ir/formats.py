"""Facts about number formats and shapes, and walking large arrays in pieces."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.types import Array, DType, dtype_of, element_type, shape_of

SLAB_ELEMENTS = 1 << 18
# Formats with no more significant bits than f16 lose whole terms of a long sum.
NARROW_BITS = 11


class Format(NamedTuple):
    """A float type; for a complex type, that of its parts."""

    bits: int
    largest: float
    smallest_normal: float

    @property
    def epsilon(self) -> float:
        """The widest relative gap between two neighbours."""
        return 2.0 ** (1 - self.bits)

    @property
    def is_narrow(self) -> bool:
        return self.bits <= NARROW_BITS


@functools.cache
def format_of(dtype: DType) -> Format:
    info = ml_dtypes.finfo(dtype)
    return Format(int(info.nmant) + 1, float(info.max), float(info.smallest_normal))


def is_discrete(dtype: DType) -> bool:
    return dtype.kind in "biu"


def integer_range(type_: Type) -> tuple[int, int]:
    """The least and the greatest value of an integer element type, as we hold it."""
    element = element_type(type_)
    width = element.width if isinstance(element, ir.IntegerType) else 64
    if width == 1 or dtype_of(type_).kind == "u":
        return 0, (1 << width) - 1
    return -(1 << (width - 1)), (1 << (width - 1)) - 1


def widen(array: Array) -> Array:
    """A copy as f64 or complex f64, which hold every value of every float type."""
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def bits_of(array: Array) -> Array:
    """The same memory as unsigned integers. Complex f64 has no such type, and stays."""
    return array.view(f"u{array.itemsize}") if array.itemsize <= 8 else array


def slabs(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into views of bounded size, in order. No view has rank 0."""
    if not shape:
        yield (np.newaxis,)
        return
    if 0 in shape:
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= SLAB_ELEMENTS)
    step = SLAB_ELEMENTS // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def sample_of(array: Array, count: int = 4096) -> Array:
    """Up to `count` elements from all over `array`, always from the same places."""
    if array.size <= count:
        return array.reshape(-1)
    # Multiples of the golden ratio fall in step with no row length.
    places = (np.arange(count) * 0.6180339887498949 % 1 * array.size).astype(np.intp)
    picked: Array = array[np.unravel_index(places, array.shape)]
    return picked


def dense_strides(sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(sizes[i + 1 :]) for i in range(len(sizes)))


def may_overlap(sizes: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two indices may lead to one element."""
    reach = 0
    for stride, size in sorted((abs(s), n) for s, n in zip(strides, sizes, strict=True) if n != 1):
        if stride <= reach:
            return 0 not in sizes
        reach += stride * (size - 1)
    return False


def fits(shape: tuple[int, ...], type_: Type) -> bool:
    if isinstance(type_, ir.ShapedType) and not type_.has_rank:
        return True
    wanted = shape_of(type_)
    return len(shape) == len(wanted) and all(w in (None, s) for s, w in zip(shape, wanted, strict=True))


def show_shape(shape: tuple[int | None, ...]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "()"
