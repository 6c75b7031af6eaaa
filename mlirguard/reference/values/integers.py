"""Signless integers of any width. They are held sign-extended, and i1 as bool."""

from __future__ import annotations

import numpy as np

from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import ValueType

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def signed(x: Datum) -> Datum:
    """As a signed number, true is -1."""
    return -x.astype(np.int8) if x.dtype.kind == "b" else x


def unsigned(x: Datum, width: int) -> Datum:
    dtype = _UNSIGNED[x.dtype.itemsize]
    bits = x.astype(dtype)
    return bits if width == 8 * dtype.itemsize else bits & dtype.type((1 << width) - 1)


def wrapped(x: Datum, type_: ValueType) -> Datum:
    """The low bits of any integer, as `type_` holds them."""
    if type_.width == 1:
        return x if x.dtype.kind == "b" else (x & 1).astype(np.bool_)
    held = x.astype(type_.dtype)
    spare = 8 * type_.dtype.itemsize - type_.width
    return (held << spare) >> spare if spare else held


def from_number(number: int, type_: ValueType) -> Datum:
    return wrapped(np.uint64(number % (1 << 64)), type_)


def signed_min(width: int) -> int:
    return -(1 << (width - 1))
