"""The ops of chlo that are well-known functions, or StableHLO's with broadcasting."""

from __future__ import annotations

import itertools
import math

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.checks import fail
from mlirguard.reference.dialects.frontends import stablehlo, whole  # noqa: F401
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import SEMANTICS
from mlirguard.reference.values.partial import Datum, data_of, mask_of, poisoned, reshaped

whole.plain_functions(
    "chlo",
    acos=np.arccos,
    acosh=np.arccosh,
    asin=np.arcsin,
    asinh=np.arcsinh,
    atan=np.arctan,
    atanh=np.arctanh,
    conj=np.conj,
    cosh=np.cosh,
    erf=np.vectorize(math.erf, otypes=[float]),
    erfc=np.vectorize(math.erfc, otypes=[float]),
    is_inf=np.isinf,
    is_neg_inf=np.isneginf,
    is_pos_inf=np.isposinf,
    sinh=np.sinh,
    square=np.square,
    tan=np.tan,
)
_BROADCASTING = (
    "add and atan2 compare complex divide maximum minimum multiply or power remainder select shift_left"
    " shift_right_arithmetic shift_right_logical subtract xor"
)


@whole.specifies(*(f"chlo.broadcast_{name}" for name in _BROADCASTING.split()))
def broadcasting(op: Instruction, *operands: Datum) -> Datum:
    rank, axes = max(x.ndim for x in operands), op.attribute("broadcast_dimensions")

    def aligned(x: Datum) -> Datum:
        if axes is None or x.ndim == rank:
            return x
        sizes = dict(zip(axes, x.shape, strict=True))
        return reshaped(x, [sizes.get(axis, 1) for axis in range(rank)])

    operands = tuple(map(aligned, operands))
    sizes = itertools.zip_longest(*(x.shape[::-1] for x in operands), fillvalue=1)
    if any(len({*each} - {1}) > 1 for each in sizes):
        fail(op, "shape-mismatch", "has shapes that do not fit")
    name = op.name.replace("chlo.broadcast_", "stablehlo.")
    return op.part(name, SEMANTICS[name], op.operand_types, op.type)(*operands)


@whole.pointwise("chlo.next_after")
def next_after(op: Instruction, x: Array, toward: Array) -> Datum:
    return np.nextafter(x.astype(op.type.dtype), toward.astype(op.type.dtype)).astype(float)


@whole.specifies("chlo.top_k")
def top_k(op: Instruction, x: Datum) -> Datum:
    """Of equal values the first comes first. Where NaN and -0 belong is not said."""
    data = whole.widened(x)
    order = np.argsort(~data if whole.is_integer(data) else -data, -1, kind="stable")[
        ..., : op.attribute("k")
    ]
    is_open = ((mask_of(x) != 0) | (data != data) | ((data == 0) & np.signbit(data))).any(-1, keepdims=True)
    return poisoned(np.take_along_axis(data_of(x), order, -1), is_open), poisoned(
        order.astype(np.int32), is_open
    )


@whole.specifies("chlo.constant_like")
def constant_like(op: Instruction, like: Datum) -> Datum:
    if isinstance(value := op.attribute("value"), str):
        raise op.unsupported(f"the reference cannot read the constant of {op}")
    return np.broadcast_to(np.array(value).astype(op.dtype), like.shape)
