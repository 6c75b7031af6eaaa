"""Attributes as Python values, and constants as read-only arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirguard.ir import constant_data
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Attribute, Op, ir
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.types import Array, DType
from mlirguard.reference.values.integers import from_number, wrapped
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.support.errors import Unsupported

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
    if isinstance(attribute, ir.DenseElementsAttr) or constant_data.is_resource(attribute):
        return _constant(attribute, op)
    return str(attribute)


def named_constant(op: Op, name: str) -> Any:
    """The constant that is the attribute `name` of `op`; None for a unit attribute."""
    attribute = op.attributes[name]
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
            return _dense(splat, type_)[0]
        return np.array(attribute.value).astype(type_.dtype)[()]
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return from_number(int(attribute.value), type_)
    if isinstance(attribute, ir.DenseElementsAttr):
        flat = _dense(attribute, type_)
    elif constant_data.is_resource(attribute):
        flat = constant_data.resource_elements(attribute, op, type_.dtype, math.prod(type_.sizes))
    elif str(attribute).startswith("sparse<"):
        flat = _held(constant_data.sparse_elements(attribute, _stored_dtype(type_), type_.sizes), type_)
    else:
        message = f"the constant of {describe(op)} is of a kind that cannot be read"
        raise Unsupported(message, op=op.name, location=locate(op))
    return _shaped(flat, type_)


def _shaped(flat: Array, type_: ValueType) -> Array:
    if type_.is_narrow_integer:
        flat = wrapped(flat.view(np.uint8) if type_.width == 1 else flat, type_)
    return np.broadcast_to(flat[0] if flat.size == 1 else flat.reshape(type_.sizes), type_.sizes)


def _dense(attribute: Attribute, type_: ValueType) -> Array:
    return _held(constant_data.dense_elements(attribute, _stored_dtype(type_)), type_)


def _stored_dtype(type_: ValueType) -> DType:
    """A width such as i24 is stored in fewer bytes than it is held in."""
    size = (type_.width + 7) // 8
    return type_.dtype if size == type_.dtype.itemsize else np.dtype(f"V{size}")


def _held(stored: Array, type_: ValueType) -> Array:
    if not (missing := type_.dtype.itemsize - stored.itemsize):
        return stored
    rows = stored.view(np.uint8).reshape(-1, stored.itemsize)
    return np.pad(rows, [(0, 0), (0, missing)]).reshape(-1).view(type_.dtype)
