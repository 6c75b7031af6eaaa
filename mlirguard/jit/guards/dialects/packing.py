"""Vectors of i1 in memory. A memref holds a byte an element, but MLIR lowers a row of a vector to bits."""

from __future__ import annotations

import math

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Type, Value, ir

PACKED = "a row of a vector of i1 lies in memory as packed bits, where a memref of i1 has a byte an element"
BYTEWISE = "vectors of i1 are moved a byte a lane under a mask, or where the source moves them itself"


def is_of_flags(type_: Type) -> bool:
    return isinstance(type_, ir.VectorType) and type_.element_type == b.type_("i1")


def bytes_for(flags: Type) -> Type:
    *outer, lanes = flags.shape
    return ir.VectorType.get([*outer, -(-lanes // 8)], b.type_("i8"))


def _with_rows_of(vector: Value, lanes: int) -> Value:
    """Flat, with each row cut to `lanes`, or filled up with zeros."""
    *outer, old = vector.type.shape
    rows, flag = math.prod(outer), b.type_("i1")
    flat = b.value("vector.shape_cast", [vector], ir.VectorType.get([rows * old], flag))
    zeros = b.filled(flat.type, b.attribute("false"))
    picks = [row * old + lane if lane < old else rows * old for row in range(rows) for lane in range(lanes)]
    picked = ir.VectorType.get([rows * lanes], flag)
    return b.value("vector.shuffle", [flat, zeros], picked, mask=ir.DenseI64ArrayAttr.get(picks))


def pack(flags: Value) -> Value:
    packed = bytes_for(flags.type)
    flat = ir.VectorType.get([math.prod(packed.shape)], packed.element_type)
    bits = _with_rows_of(flags, 8 * packed.shape[-1])
    return b.value("vector.shape_cast", [b.value("vector.bitcast", [bits], flat)], packed)


def unpack(packed: Value, flags: Type) -> Value:
    *outer, width = packed.type.shape
    count = math.prod(packed.type.shape)
    flat = b.value("vector.shape_cast", [packed], ir.VectorType.get([count], packed.type.element_type))
    bits = b.value("vector.bitcast", [flat], ir.VectorType.get([8 * count], flags.element_type))
    rows = b.value("vector.shape_cast", [bits], ir.VectorType.get([*outer, 8 * width], flags.element_type))
    return b.value("vector.shape_cast", [_with_rows_of(rows, flags.shape[-1])], flags)
