"""Attributes as Python values, and constants as read-only arrays."""

from __future__ import annotations

import ctypes
import functools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from mlirguard.errors import InputError, Unsupported
from mlirguard.ir.bindings import Attribute, Op, ir
from mlirguard.ir.locations import describe
from mlirguard.ir.types import Array, DType
from mlirguard.reference.affine_maps import decode_map
from mlirguard.reference.integers import wrapped
from mlirguard.reference.value_types import decode_type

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
_BLOB_ALIGNMENT_DIGITS = 8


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
        return constant_value(attribute, op)
    return str(attribute)


def constant_value(attribute: Attribute, op: Op) -> Any:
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
        flat = _dense(_pointer(attribute), type_.dtype)
    elif str(attribute).startswith("dense_resource<"):
        flat = _resource(attribute, op, type_.dtype, math.prod(type_.sizes))
    elif str(attribute).startswith("sparse<"):
        flat = _sparse(_pointer(attribute), type_.dtype, type_.sizes)
    else:
        raise Unsupported(f"the constant of {describe(op)} is of a kind that cannot be read")
    if type_.is_narrow_integer:
        flat = wrapped(flat.view(np.uint8) if type_.width == 1 else flat, type_)
    return np.broadcast_to(flat[0] if flat.size == 1 else flat.reshape(type_.sizes), type_.sizes)


def _dense(pointer: int, dtype: DType) -> Array:
    """The elements, flat; a splat has one. The bindings convert neither bf16, f8 nor complex."""
    count = 1 if _call("mlirDenseElementsAttrIsSplat", ctypes.c_bool, pointer) else _count(pointer)
    if not _count(pointer):
        return np.empty(0, dtype)
    address = _call("mlirDenseElementsAttrGetRawData", ctypes.c_void_p, pointer)
    # The context owns these bytes for as long as the process lives.
    elements = np.frombuffer((ctypes.c_char * (count * dtype.itemsize)).from_address(address), dtype)
    return elements if elements.flags.aligned else elements.copy()


def _sparse(pointer: int, dtype: DType, sizes: tuple[int, ...]) -> Array:
    where = _call("mlirSparseElementsAttrGetIndices", ctypes.c_void_p, pointer)
    values = _dense(_call("mlirSparseElementsAttrGetValues", ctypes.c_void_p, pointer), dtype)
    indices = np.broadcast_to(_dense(where, np.dtype(np.int64)), _count(where)).reshape(-1, len(sizes) or 1)
    array = np.zeros(sizes or 1, dtype)
    array[tuple(indices.T)] = values
    return array.reshape(-1)


def _resource(attribute: Attribute, op: Op, dtype: DType, count: int) -> Array:
    # A blob has no reader, but is printed after any op that stands alone.
    holder = ir.Operation.create("mlirguard.blob", attributes={"value": attribute}, loc=op.location, ip=False)
    found = re.search(r': "0x([0-9A-Fa-f]*)"', holder.get_asm())
    if found is None:
        name = str(attribute).partition(" : ")[0]
        raise InputError(
            f"{describe(op)}: the data of {name} is not in the file; print it without eliding constants"
        )
    data = bytes.fromhex(found[1][_BLOB_ALIGNMENT_DIGITS:])
    if len(data) != count * dtype.itemsize:
        raise InputError(f"{describe(op)}: the blob has {len(data)} bytes, not {count * dtype.itemsize}")
    return np.frombuffer(data, dtype)


def _count(pointer: int) -> int:
    return int(_call("mlirElementsAttrGetNumElements", ctypes.c_int64, pointer))


def _pointer(attribute: Attribute) -> int:
    capsule = ctypes.py_object(attribute._CAPIPtr)
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule)))


def _call(name: str, result: Any, pointer: int) -> Any:
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p)((name, _c_api()))(pointer)


@functools.cache
def _c_api() -> ctypes.CDLL:
    folder = Path(ir.__file__).parent / "_mlir_libs"
    return ctypes.CDLL(str(next(folder.glob("libTorchMLIRAggregateCAPI.*"))))
