"""Fills arrays of any size at the speed of a copy, and picks rows for special treatment."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.formats import may_overlap
from mlirguard.ir.types import DYNAMIC, Array

_POOL = 1 << 18
# A prime, so that runs fall in step with no row.
_RUN = 4093
_MOST_LANES = 64

Sampler = Callable[[int], Array]


def fill(shape: tuple[int, ...], sample: Sampler, random: np.random.Generator) -> Array:
    """An array of values from `sample(count)`.

    A large one is made of runs that are copied from random places in a pool. So it has no period, and
    an element that is read from the wrong place has another value.
    """
    size = math.prod(shape)
    if size <= _POOL:
        return sample(size).reshape(shape)
    pool = sample(_POOL)
    flat = np.empty(size, pool.dtype)
    # As bytes, which spares the casting machinery of ml_dtypes.
    source, target, run = pool.view(np.uint8).data, flat.view(np.uint8).data, _RUN * pool.itemsize
    origins = (random.integers(0, _POOL - _RUN, size // _RUN + 1) * pool.itemsize).tolist()
    for start, origin in zip(range(0, len(target), run), origins, strict=False):
        length = min(run, len(target) - start)
        target[start : start + length] = source[origin : origin + length]
    return flat.reshape(shape)


def as_memory_holds(array: Array, type_: Type) -> Array:
    """Where the strides that a memref's type fixes lead to one address, the elements are made equal."""
    fixed: dict[int, int] = {}
    if isinstance(type_, ir.MemRefType):
        # Not every layout has strides.
        with contextlib.suppress(RuntimeError):
            fixed = {axis: n for axis, n in enumerate(type_.get_strides_and_offset()[0]) if n != DYNAMIC}
    sizes, strides = [array.shape[axis] for axis in fixed], list(fixed.values())
    if not may_overlap(sizes, strides):
        return array
    addresses = np.tensordot(strides, np.indices(sizes), 1)
    _, firsts, owners = np.unique(addresses.ravel(), return_index=True, return_inverse=True)
    moved = np.moveaxis(array, list(fixed), range(len(fixed)))
    shared = moved[np.unravel_index(firsts[owners].reshape(sizes), sizes)]
    return np.ascontiguousarray(np.moveaxis(shared, range(len(fixed)), list(fixed)))


class Lanes(NamedTuple):
    """Three small, separate sets of indices along an axis.

    They depend on its size alone, so that arguments which are combined row by row line up.
    """

    special: Array
    small: Array
    other: Array


def lanes_of(size: int, seed: int) -> Lanes:
    # The first and the last lane stay ordinary: faults gather at the edges.
    inner = np.arange(1, size - 1) if size > 4 else np.arange(size)
    order = np.random.default_rng([seed, size]).permutation(inner) if size < _POOL else _spaced(size, seed)
    count = min(max(size // 32, 1), _MOST_LANES)
    return Lanes(
        order[2 * count : 3 * count] if size > 2 else order[-1:], order[count : 2 * count], order[:count]
    )


def _spaced(size: int, seed: int) -> Array:
    return 1 + np.random.default_rng([seed, size]).choice(size - 2, 3 * _MOST_LANES, replace=False)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that takes `index` on one axis. It gives a view even of a single element."""
    return (*(slice(None),) * axis, index, ...)
