"""Values as compiled code holds them in memory."""

from __future__ import annotations

import ctypes
import math

import numpy as np

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.types import Array, DType, dtype_of, element_type
from mlirguard.jit.calling.layouts import Layout
from mlirguard.jit.memrefs import bit_width, stored_bytes


def memory_at(address: int, count: int) -> Array:
    return np.frombuffer(memoryview((ctypes.c_char * count).from_address(address)), np.uint8)


def view_at(base: int, layout: Layout, dtype: DType) -> Array:
    low, high = layout.ends
    if low == high:
        return np.empty(layout.sizes, dtype)
    memory = memory_at(base + low * dtype.itemsize, (high - low) * dtype.itemsize)
    # The stride of a dimension of size 1 may be anything, even too large for NumPy.
    strides = [s * dtype.itemsize if n > 1 else 0 for s, n in zip(layout.strides, layout.sizes, strict=True)]
    return np.ndarray(layout.sizes, dtype, memory.data, (layout.offset - low) * dtype.itemsize, strides)


def _spare_bits(type_: Type) -> int:
    element = element_type(type_)
    is_odd = isinstance(element, ir.IntegerType) and element.width > 1
    return 8 * stored_bytes(element) - element.width if is_odd else 0


def to_stored(array: Array, type_: Type) -> Array:
    """LLVM keeps an integer of an odd width with zeros above it."""
    dtype, spare = dtype_of(type_), _spare_bits(type_)
    array = np.asarray(array)
    if array.dtype != dtype:
        array = array.view(dtype) if array.dtype.kind == "V" else array.astype(dtype)
    return np.asarray(array & ((1 << 8 * dtype.itemsize - spare) - 1)) if spare else array


def from_stored(array: Array, type_: Type) -> Array:
    """A copy, in C order, in the form that `dtype_of` describes."""
    if array.dtype == np.bool_:
        return np.asarray(np.bitwise_and(array.view(np.uint8), 1, order="C")).view(np.bool_)
    spare = _spare_bits(type_)
    return np.asarray(array << spare >> spare) if spare else np.array(array, order="C")


def _rows(type_: Type) -> tuple[int, int]:
    """A vector's rows and lanes. LLVM pads each row, and packs its lanes bit against bit."""
    *outer, lanes = type_.shape or [1]
    return math.prod(outer), lanes


def encode(array: Array, type_: Type) -> bytes:
    """A scalar or a vector."""
    array = to_stored(array, type_)
    if not isinstance(type_, ir.VectorType):
        return array.tobytes()
    count, lanes = _rows(type_)
    octets = np.frombuffer(array.tobytes(), np.uint8).reshape(count, lanes, -1)
    bits = np.unpackbits(octets, axis=2, count=bit_width(type_.element_type), bitorder="little")
    rows = np.packbits(bits.reshape(count, -1), axis=1, bitorder="little")
    return b"".join(row.tobytes().ljust(stored_bytes(type_) // count, b"\0") for row in rows)


def decode(address: int, type_: Type) -> Array:
    dtype, memory = dtype_of(type_), memory_at(address, stored_bytes(type_))
    if not isinstance(type_, ir.VectorType):
        return from_stored(memory.view(dtype).reshape(()), type_)
    (count, lanes), width = _rows(type_), bit_width(type_.element_type)
    packed = np.unpackbits(memory.reshape(count, -1), axis=1, count=lanes * width, bitorder="little")
    bits = np.zeros((count * lanes, 8 * dtype.itemsize), np.uint8)
    bits[:, :width] = packed.reshape(-1, width)
    return from_stored(np.packbits(bits, bitorder="little").view(dtype).reshape(type_.shape), type_)
