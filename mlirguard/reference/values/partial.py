"""Values: NumPy scalars and arrays, wrapped in `Partial` only where some element is undefined."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from mlirguard.ir.types import Array, DType

# A NumPy scalar or array, a Partial, a MemRef, or a handle such as a function.
Datum: TypeAlias = Any
Key: TypeAlias = tuple[slice, ...]

# Bits of a mask. An element is a zero of either sign, is poison or undefined, is memory that nothing
# wrote, or depends on a choice that MLIR leaves to the target. To branch on the last is no fault.
ZERO_SIGN = np.uint8(1)
OPEN = np.uint8(2)
FRESH = np.uint8(4)
UNSPECIFIED = np.uint8(8)
DEFINED = np.uint8(0)

# Elements in one slab: few enough for a body's temporaries to stay in the cache.
SLAB = 1 << 15


class Partial:
    """`data`, of which the elements with a nonzero `mask` are not determined by the source."""

    __slots__ = ("data", "mask")
    # Arithmetic that forgot about the mask fails, and does not drop it.
    __array_ufunc__ = None

    def __init__(self, data: Array, mask: Array) -> None:
        self.data, self.mask = data, mask

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    def __getitem__(self, key: Any) -> Datum:
        return partial(self.data[key], self.mask[key])

    def __bool__(self) -> bool:
        raise TypeError("an undefined value has no truth")


def partial(data: Datum, mask: Datum) -> Datum:
    """`data` with `mask` added to its own; plain if that leaves everything defined."""
    if mask is None or not compact(mask).any():
        return data
    if type(data) is Partial:
        data, mask = data.data, mask | data.mask
    if data.shape != mask.shape:
        shape = np.broadcast_shapes(data.shape, mask.shape)
        data, mask = np.broadcast_to(data, shape), np.broadcast_to(mask, shape)
    return Partial(data, mask)


def poisoned(data: Datum, where: Datum) -> Datum:
    """`data`, undefined wherever the booleans `where` hold."""
    return partial(data, where * OPEN) if where.any() else data


def undefined(shape: Sequence[int], dtype: DType) -> Datum:
    return partial(np.broadcast_to(np.zeros((), dtype), shape), np.broadcast_to(OPEN, shape))


def data_of(value: Datum) -> Datum:
    return value.data if type(value) is Partial else value


def mask_of(value: Datum) -> Datum:
    return value.mask if type(value) is Partial else np.broadcast_to(DEFINED, value.shape)


def rearranged(move: Callable[..., Datum], *values: Datum) -> Datum:
    """Apply `move`, which only moves elements about, to the values and to their masks alike."""
    if Partial not in map(type, values):
        return move(*values)
    return partial(move(*map(data_of, values)), move(*map(mask_of, values)))


def reshaped(value: Datum, shape: Sequence[int]) -> Datum:
    return rearranged(lambda x: x.reshape(shape), value)


def transposed(value: Datum, axes: Sequence[int]) -> Datum:
    return rearranged(lambda x: x.transpose(axes), value)


def spread(value: Datum, shape: Sequence[int]) -> Datum:
    """Broadcast, without copying."""
    return value if value.shape == tuple(shape) else rearranged(lambda x: np.broadcast_to(x, shape), value)


def joined(values: Sequence[Datum], axis: int = 0) -> Datum:
    return rearranged(lambda *parts: np.concatenate(parts, axis), *values)


def stacked(values: Sequence[Datum], axis: int = 0) -> Datum:
    return rearranged(lambda *parts: np.stack(parts, axis), *values)


def chosen(condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
    """Select by element. What is not selected may be undefined."""
    picks = data_of(condition)
    result = rearranged(lambda a, b: np.where(picks, a, b), if_true, if_false)
    return partial(result, condition.mask) if type(condition) is Partial else result


def converted(value: Datum, dtype: DType) -> Datum:
    """Hold `value` in `dtype`. A broadcast stays one."""
    if value.dtype == dtype:
        return value
    if type(value) is Partial:
        return Partial(converted(value.data, dtype), value.mask)
    return spread(compact(value).astype(dtype), value.shape)


def compact(value: Datum) -> Datum:
    """Cut each broadcast axis down to one element."""
    if type(value) is Partial:
        pairs = zip(value.data.strides, value.mask.strides, strict=True)
        key = tuple(slice(None if a or b else 1) for a, b in pairs)
        return Partial(value.data[key], value.mask[key]) if key else value
    if 0 not in value.strides:
        return value
    return value[tuple(slice(None if stride else 1) for stride in value.strides)]


class Canvas:
    """An array that is being written, whose mask exists only once something undefined is put in."""

    __slots__ = ("data", "mask")

    def __init__(self, data: Array, mask: Array | None = None) -> None:
        self.data, self.mask = data, mask

    @classmethod
    def copy_of(cls, value: Datum, dtype: DType) -> Canvas:
        mask = np.array(value.mask, order="C") if type(value) is Partial else None
        return cls(np.array(data_of(value), dtype, order="C"), mask)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    def __getitem__(self, key: Any) -> Datum:
        return self.data[key] if self.mask is None else partial(self.data[key], self.mask[key])

    def __setitem__(self, key: Any, value: Datum) -> None:
        if type(value) is Partial:
            if self.mask is None:
                self.mask = np.zeros(self.data.shape, np.uint8)
            self.data[key], self.mask[key] = value.data, value.mask
        else:
            self.data[key] = value
            if self.mask is not None:
                self.mask[key] = 0

    def value(self) -> Datum:
        return self.data if self.mask is None else Partial(self.data, self.mask)


def _references(holder: list[Datum]) -> int:
    return sys.getrefcount(holder[0])


_SOLE_REFERENCE = _references([np.empty(0)])


def canvas_from(holder: list[Datum], dtype: DType) -> Canvas:
    """The one value in `holder`, to be written: itself if nothing else can see it, otherwise a copy.

    This is what keeps a loop of insertions linear. NumPy reuses temporaries by the same test.
    """
    if _references(holder) == _SOLE_REFERENCE and holder[0].dtype == dtype:
        value = holder.pop()
        parts = [[value.data], [value.mask]] if type(value) is Partial else [[value]]
        del value
        if all(_is_private(part) for part in parts):
            return Canvas(*(part[0] for part in parts))
        holder.append(Partial(parts[0][0], parts[1][0]) if len(parts) == 2 else parts[0][0])
    return Canvas.copy_of(holder[0], dtype)


def _is_private(holder: list[Datum]) -> bool:
    return _references(holder) == _SOLE_REFERENCE and holder[0].flags.owndata and holder[0].flags.writeable


def slab_shape(sizes: Sequence[int], budget: int) -> list[int]:
    """The largest block of at most `budget` elements that is contiguous in row-major order."""
    shape = []
    for size in reversed(sizes):
        shape.append(max(1, min(size, budget)))
        budget = budget // size if size else 1
    return shape[::-1]


def slabs(sizes: Sequence[int], shape: Sequence[int]) -> Iterator[Key]:
    """Blocks of `shape` that cover `sizes`, in row-major order."""
    if not sizes:
        yield ()
        return
    for outer in slabs(sizes[:-1], shape[:-1]):
        for start in range(0, sizes[-1], shape[-1]):
            yield (*outer, slice(start, min(start + shape[-1], sizes[-1])))


def extent(key: Key) -> tuple[int, ...]:
    return tuple(cut.stop - cut.start for cut in key)


def points(ranges: Sequence[range]) -> Iterator[tuple[Datum, ...]]:
    """Every combination of indices, the last varying fastest. Unlike `product`, it stores no range."""
    if not ranges:
        yield ()
        return
    for outer in points(ranges[:-1]):
        for index in map(np.int64, ranges[-1]):
            yield (*outer, index)
