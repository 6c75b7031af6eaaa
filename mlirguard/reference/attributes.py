"""Attributes as Python values, and constants as read-only arrays."""

from __future__ import annotations

import ctypes
import functools
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from mlirguard.errors import InputError, Unsupported
from mlirguard.ir.bindings import Attribute, Op, ir
from mlirguard.ir.locations import describe
from mlirguard.ir.types import Array, DType
from mlirguard.reference.affine_maps import decode_map
from mlirguard.reference.integers import wrapped
from mlirguard.reference.value_types import ValueType, decode_type

# How a list of static sizes or offsets marks one that is an operand.
DYNAMIC = -(1 << 63)

_LISTS = (
    ir.DenseBoolArrayAttr,
    ir.DenseI8ArrayAttr,
    ir.DenseI16ArrayAttr,
    ir.DenseI32ArrayAttr,
    ir.DenseI64ArrayAttr,
    ir.DenseF32ArrayAttr,
    ir.DenseF64ArrayAttr,
)
_VALUED = (ir.BoolAttr, ir.IntegerAttr, ir.FloatAttr, ir.FlatSymbolRefAttr, ir.TypeAttr)
_RESOURCE_SECTION = 5


class _StringRef(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("length", ctypes.c_size_t))


def python_value(attribute: Attribute, op: Op) -> Any:
    """A number, string, list, dict, array, type or AffineMap; for anything else, the attribute's text."""
    if isinstance(attribute, _VALUED):
        return attribute.value
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    if isinstance(attribute, ir.UnitAttr):
        return True
    if isinstance(attribute, _LISTS):
        return list(attribute)
    if isinstance(attribute, ir.ArrayAttr):
        return [python_value(item, op) for item in attribute]
    if isinstance(attribute, ir.DictAttr):
        return {item.name: python_value(item.attr, op) for item in attribute}
    if isinstance(attribute, ir.AffineMapAttr):
        return decode_map(attribute)
    if isinstance(attribute, ir.DenseElementsAttr) or str(attribute).startswith("dense_resource<"):
        return _constant(attribute, op)
    return str(attribute)


def named_constant(op: Op, name: str, type_: ValueType) -> Any:
    """The constant of `type_` that is the attribute `name` of `op`; None for a unit attribute."""
    try:
        attribute = op.attributes[name]
    except TypeError:
        # The bindings cannot wrap a dense attribute of complex numbers.
        text = name.encode()
        lookup = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, _StringRef)
        pointer = lookup(("mlirOperationGetAttributeByName", _c_api()))(
            _pointer(op), _StringRef(text, len(text))
        )
        return _shaped(_dense(pointer, type_.dtype), type_)
    return None if isinstance(attribute, ir.UnitAttr) else _constant(attribute, op)


def _constant(attribute: Attribute, op: Op) -> Any:
    """The scalar or array that a typed attribute of `op` holds."""
    type_ = decode_type(attribute.type)
    if isinstance(attribute, ir.FloatAttr):
        if math.isnan(attribute.value):
            # Through a Python float, a NaN would lose its payload.
            splat = ir.DenseElementsAttr.get_splat(
                ir.VectorType.get([1], type_.mlir, loc=op.location), attribute
            )
            return _dense(_pointer(splat), type_.dtype)[0]
        return np.array(attribute.value).astype(type_.dtype)[()]
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return wrapped(np.uint64(int(attribute.value) % (1 << 64)), type_)
    if isinstance(attribute, ir.DenseElementsAttr):
        flat = _dense(_pointer(attribute), type_.dtype, (type_.width + 7) // 8)
    elif str(attribute).startswith("dense_resource<"):
        flat = _resource(attribute, op, type_.dtype, math.prod(type_.sizes))
    elif str(attribute).startswith("sparse<"):
        flat = _sparse(_pointer(attribute), type_.dtype, type_.sizes)
    else:
        raise Unsupported(f"the constant of {describe(op)} is of a kind that cannot be read")
    return _shaped(flat, type_)


def _shaped(flat: Array, type_: ValueType) -> Array:
    if type_.is_narrow_integer:
        flat = wrapped(flat.view(np.uint8) if type_.width == 1 else flat, type_)
    return np.broadcast_to(flat[0] if flat.size == 1 else flat.reshape(type_.sizes), type_.sizes)


def _dense(pointer: int, dtype: DType, stored_size: int = 0) -> Array:
    """The elements, flat; a splat has one. The bindings convert neither bf16, f8 nor complex."""
    if not _count(pointer):
        return np.empty(0, dtype)
    count = 1 if _call("mlirDenseElementsAttrIsSplat", ctypes.c_bool, pointer) else _count(pointer)
    size = stored_size or dtype.itemsize
    address = _call("mlirDenseElementsAttrGetRawData", ctypes.c_void_p, pointer)
    # The context owns these bytes for as long as the process lives.
    raw = np.frombuffer(memoryview((ctypes.c_char * (count * size)).from_address(address)), np.uint8)
    if size < dtype.itemsize:
        raw = np.pad(raw.reshape(count, size), [(0, 0), (0, dtype.itemsize - size)]).reshape(-1)
    return _aligned(raw.view(dtype))


def _sparse(pointer: int, dtype: DType, sizes: tuple[int, ...]) -> Array:
    where = _call("mlirSparseElementsAttrGetIndices", ctypes.c_void_p, pointer)
    values = _dense(_call("mlirSparseElementsAttrGetValues", ctypes.c_void_p, pointer), dtype)
    indices = np.broadcast_to(_dense(where, np.dtype(np.int64)), _count(where)).reshape(-1, len(sizes) or 1)
    array = np.zeros(sizes or 1, dtype)
    array[tuple(indices.T)] = values
    return array.reshape(-1)


def _resource(attribute: Attribute, op: Op, dtype: DType, count: int) -> Array:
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
    if size != count * dtype.itemsize:
        raise InputError(f"{describe(op)}: the blob has {size} bytes, not {count * dtype.itemsize}")
    return _aligned(np.frombuffer(section[len(section) - size :], dtype))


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
    """A number, and the position after it. The first byte's trailing zeros count the further bytes."""
    size = (data[position] & -data[position]).bit_length() or 9
    return int.from_bytes(data[position : position + size], "little") >> min(size, 8), position + size


def _aligned(elements: Array) -> Array:
    return elements if elements.flags.aligned else elements.copy()


def _count(pointer: int) -> int:
    return int(_call("mlirElementsAttrGetNumElements", ctypes.c_int64, pointer))


def _pointer(entity: Attribute | Op) -> int:
    capsule = ctypes.py_object(entity._CAPIPtr)
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule)))


def _call(name: str, result: Any, pointer: int) -> Any:
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p)((name, _c_api()))(pointer)


@functools.cache
def _c_api() -> ctypes.CDLL:
    folder = Path(ir.__file__).parent / "_mlir_libs"
    return ctypes.CDLL(str(next(folder.glob("libTorchMLIRAggregateCAPI.*"))))
