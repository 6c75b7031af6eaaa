"""The bytes of a constant, which the bindings do not give for bf16, f8, complex or `dense_resource`."""

from __future__ import annotations

import ctypes
import io

import numpy as np

from mlirguard.ir.bindings import Attribute, Op, ir, weights
from mlirguard.ir.bindings.c_api import call, pointer_of
from mlirguard.ir.locations import describe
from mlirguard.ir.types import Array, DType
from mlirguard.support.errors import InputError

_RESOURCE_SECTION = 5


is_resource = weights.is_resource


def dense_elements(attribute: Attribute, dtype: DType) -> Array:
    """The elements, flat; a splat has one."""
    return _dense(pointer_of(attribute), dtype)


def sparse_elements(attribute: Attribute, dtype: DType, sizes: tuple[int, ...]) -> Array:
    pointer = pointer_of(attribute)
    where = call("mlirSparseElementsAttrGetIndices", ctypes.c_void_p, pointer)
    values = _dense(call("mlirSparseElementsAttrGetValues", ctypes.c_void_p, pointer), dtype)
    indices = np.broadcast_to(_dense(where, np.dtype(np.int64)), _count(where)).reshape(-1, len(sizes) or 1)
    array = np.zeros(sizes or 1, dtype)
    array[tuple(indices.T)] = values
    return array.reshape(-1)


def _dense(pointer: int, dtype: DType) -> Array:
    count = 1 if call("mlirDenseElementsAttrIsSplat", ctypes.c_bool, pointer) else _count(pointer)
    if not _count(pointer):
        return np.empty(0, dtype)
    address = call("mlirDenseElementsAttrGetRawData", ctypes.c_void_p, pointer)
    # The context owns these bytes for as long as the process lives.
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return _aligned(np.frombuffer(memoryview(memory), dtype))


def resource_elements(attribute: Attribute, op: Op, dtype: DType, count: int) -> Array:
    data = weights.data_of(attribute) or _blob(attribute, op)
    if len(data) != count * dtype.itemsize:
        raise InputError(f"{describe(op)}: the blob has {len(data)} bytes, not {count * dtype.itemsize}")
    return _aligned(np.frombuffer(data, dtype))


def _blob(attribute: Attribute, op: Op) -> memoryview:
    # A blob has no reader. It is in the bytecode of any op that names it, at the end of its section.
    holder = ir.Operation.create("mlirguard.blob", attributes={"value": attribute}, loc=op.location, ip=False)
    bytecode = io.BytesIO()
    holder.write_bytecode(bytecode)
    section = _section(bytecode.getbuffer(), _RESOURCE_SECTION)
    if not section:
        name = str(attribute).partition(" : ")[0]
        raise InputError(
            f"{describe(op)}: the data of {name} is not in the file; print it without eliding constants"
        )
    size = _varint(section, _varint(section, 0)[1])[0]
    return section[len(section) - size :]


def _section(bytecode: memoryview, wanted: int) -> memoryview:
    # After the magic number come the version, and the producer's name, which ends with a NUL.
    position = _varint(bytecode, 4)[1]
    while bytecode[position]:
        position += 1
    position += 1
    while position < len(bytecode):
        is_aligned, identifier = divmod(bytecode[position], 0x80)
        length, position = _varint(bytecode, position + 1)
        if is_aligned:
            alignment, position = _varint(bytecode, position)
            position += -position % alignment
        if identifier == wanted:
            return bytecode[position : position + length]
        position += length
    return bytecode[:0]


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    """A number, and the position after it. Its first byte's trailing zeros count the further bytes."""
    size = (data[position] & -data[position]).bit_length() or 9
    return int.from_bytes(data[position : position + size], "little") >> min(size, 8), position + size


def _aligned(elements: Array) -> Array:
    return elements if elements.flags.aligned else elements.copy()


def _count(pointer: int) -> int:
    return int(call("mlirElementsAttrGetNumElements", ctypes.c_int64, pointer))
