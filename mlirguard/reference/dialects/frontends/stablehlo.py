"""StableHLO's elementwise ops and products. What it leaves to the implementation is left open."""

from __future__ import annotations

import functools
import re

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.dialects.frontends import whole
from mlirguard.reference.dialects.frontends.whole import (
    is_integer,
    mixed,
    narrowed,
    pointwise,
    specifies,
    widened,
)
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, chosen, converted, data_of, mask_of, poisoned
from mlirguard.reference.values.rounding import float_info, half_away

whole.plain_functions(
    "stablehlo",
    abs=np.abs,
    add=np.add,
    atan2=np.arctan2,
    cbrt=np.cbrt,
    ceil=np.ceil,
    clamp=lambda low, x, high: whole.minimum(whole.maximum(x, low), high),
    complex=lambda real, imaginary: np.stack(np.broadcast_arrays(real, imaginary), -1).view(complex)[..., 0],
    cosine=np.cos,
    exponential=np.exp,
    exponential_minus_one=np.expm1,
    floor=np.floor,
    imag=np.imag,
    is_finite=np.isfinite,
    log=np.log,
    log_plus_one=np.log1p,
    logistic=lambda x: 1 / (1 + np.exp(-x)),
    maximum=whole.maximum,
    minimum=whole.minimum,
    multiply=np.multiply,
    negate=np.negative,
    real=np.real,
    round_nearest_afz=half_away,
    round_nearest_even=np.rint,
    rsqrt=lambda x: 1 / np.sqrt(x),
    sign=lambda x: np.where(x == 0, x, x / abs(x) if x.dtype.kind == "c" else np.sign(x)),
    sine=np.sin,
    sqrt=np.sqrt,
    subtract=np.subtract,
    tan=np.tan,
    tanh=np.tanh,
    xor=np.bitwise_xor,
    **{"and": np.bitwise_and, "or": np.bitwise_or, "not": np.invert},
)
pointwise("stablehlo.count_leading_zeros")(whole.leading_zeros)

_DIRECTIONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def numbers(op: Instruction, name: str, field: str) -> list[int]:
    """A field of an attribute such as `#stablehlo.dot<...>`, which the bindings give as text."""
    found = re.search(rf"\b{field} = (\[.*?\]|\d+)", op.attribute(name))
    return [int(each) for each in re.findall(r"\d+", found[1])] if found else []


def listed(op: Instruction, name: str, default: int, count: int) -> list[int]:
    return [int(each) for each in op.attribute(name, [default] * count)]


@pointwise("stablehlo.divide")
def divide(op: Instruction, a: Array, b: Array) -> Datum:
    return whole.quotient(a, b, op.type.width) if is_integer(a) else a / b


@pointwise("stablehlo.remainder")
def remainder(op: Instruction, a: Array, b: Array) -> Datum:
    if not is_integer(a):
        return np.fmod(a, b)
    times = whole.quotient(a, b, op.type.width)
    return poisoned(a - data_of(times) * b, mask_of(times) != 0)


@pointwise("stablehlo.power")
def power(op: Instruction, base: Array, exponent: Array) -> Datum:
    if not is_integer(base):
        return np.power(base, exponent)
    # With a negative exponent, only 1 and -1 leave anything.
    result = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    result = np.where((exponent < 0) & (abs(base) != 1), np.zeros_like(result), result)
    low = -(1 << (op.type.width - 1)) if base.dtype.kind == "i" else 0
    exact = np.power(base.astype(float), exponent.astype(float))
    return poisoned(result, (exact < low) | (exact >= low + 2.0**op.type.width))


@pointwise("stablehlo.shift_left", "stablehlo.shift_right_logical", "stablehlo.shift_right_arithmetic")
def shift(op: Instruction, x: Array, amount: Array) -> Datum:
    """By the width or more, every bit is shifted out."""
    width = op.type.width
    bits, asked = whole.bits_of(x, width), whole.bits_of(amount, width)
    by = np.minimum(asked, np.uint64(width - 1))
    if op.name.endswith("arithmetic"):
        return (bits << np.uint64(64 - width)).astype(np.int64) >> (by.astype(np.int64) + 64 - width)
    return np.where(by == asked, bits << by if op.name.endswith("left") else bits >> by, np.uint64(0))


@pointwise("stablehlo.popcnt")
def popcnt(op: Instruction, x: Array) -> Datum:
    return np.bitwise_count(whole.bits_of(x, op.type.width))


@pointwise("stablehlo.compare")
def compare(op: Instruction, a: Array, b: Array) -> Datum:
    relation = _DIRECTIONS[op.keyword("comparison_direction")]
    if op.keyword("compare_type") != "TOTALORDER" or is_integer(a):
        return relation(a, b)
    keys = (np.where(np.signbit(x), ~abs(x).view(np.int64), abs(x).view(np.int64)) for x in (a, b))
    # The sign and the payload of a NaN that arithmetic made are the target's choice.
    return poisoned(relation(*keys), np.isnan(a) | np.isnan(b))


@specifies("stablehlo.select", "tosa.select")
def select(op: Instruction, condition: Datum, a: Datum, b: Datum) -> Datum:
    return chosen(condition, a, b)


@pointwise("stablehlo.convert")
def convert(op: Instruction, x: Array) -> Datum:
    if op.type.dtype.kind == "c":
        return x.astype(complex)
    x = x.real
    if op.type.width == 1:
        return x != 0
    if is_integer(x) or op.type.is_float:
        return x.astype(np.int8) if x.dtype.kind == "b" else x
    low = -(2.0 ** (op.type.width - 1)) if op.type.dtype.kind == "i" else 0.0
    fits = (np.trunc(x) >= low) & (x < low + 2.0**op.type.width)
    return poisoned(np.where(fits, x, 0).astype(op.type.dtype), ~fits)


@pointwise("stablehlo.reduce_precision")
def reduce_precision(op: Instruction, x: Array) -> Datum:
    bits, bias = op.attribute("mantissa_bits"), (1 << min(op.attribute("exponent_bits") - 1, 12)) - 1
    fraction, exponent = np.frexp(x)
    near = np.ldexp(np.rint(np.ldexp(fraction, min(bits, 52) + 1)), exponent - min(bits, 52) - 1)
    result = np.where(np.frexp(near)[1] - 1 > bias, near * np.inf, near)
    # Targets differ on subnormals, and with no mantissa there is neither a NaN nor an even neighbour.
    is_tiny = (x != 0) & (exponent - 1 < max(1 - bias, float_info(op.type.dtype).minexp))
    is_open = is_tiny | ((bits == 0) & (np.isnan(x) | (abs(fraction) == 0.75)))
    return poisoned(np.where(np.isfinite(x) & (x != 0), result, x), is_open)


@specifies("stablehlo.bitcast_convert")
def bitcast(op: Instruction, x: Datum) -> Datum:
    source = op.operand_types[0]
    if source.has_spare_bits or op.type.has_spare_bits:
        raise op.unsupported(f"the reference cannot run {op} on parts of a byte")
    data = np.array(data_of(converted(x, source.dtype)), order="C")
    is_open = (mask_of(x) != 0) | (data != data)
    if source.width == op.type.width:
        return poisoned(data.view(op.type.dtype), is_open)
    if source.width > op.type.width:
        return poisoned(data[..., None].view(op.type.dtype), is_open[..., None])
    return poisoned(data.view(op.type.dtype)[..., 0], is_open.any(-1))


whole.POINTWISE.update(("stablehlo.select", "stablehlo.bitcast_convert", "stablehlo.constant"))


@specifies("stablehlo.dot", "stablehlo.dot_general")
def dot(op: Instruction, a: Datum, b: Datum) -> Datum:
    field = functools.partial(numbers, op, "dot_dimension_numbers")
    batch: list[list[int]] = [[], []]
    inner = [[a.ndim - 1], [0]]
    if op.name.endswith("general"):
        batch = [field(f"{side}_batching_dimensions") for side in ("lhs", "rhs")]
        inner = [field(f"{side}_contracting_dimensions") for side in ("lhs", "rhs")]
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for mine, other in zip(batch[0] + inner[0], batch[1] + inner[1], strict=True):
        right[other] = mine
    kept = batch[0] + [axis for axis in left + right if (left + right).count(axis) == 1]
    total = whole.summed(op, lambda x, y: np.einsum(x, left, y, right, kept), widened(a), widened(b))
    return mixed(narrowed(op, total), a, b)


@specifies("stablehlo.einsum")
def einsum(op: Instruction, a: Datum, b: Datum) -> Datum:
    product = functools.partial(np.einsum, op.attribute("einsum_config").strip('"'))
    return mixed(narrowed(op, whole.summed(op, product, widened(a), widened(b))), a, b)


@specifies("stablehlo.convolution")
def convolution(op: Instruction, x: Datum, weight: Datum) -> Datum:
    layouts = [re.findall(r"\w+", each) for each in re.findall(r"\[.*?\]", op.attribute("dimension_numbers"))]
    count = x.ndim - 2
    space = [str(axis) for axis in range(count)]
    values = widened(x).transpose([layouts[0].index(name) for name in ("b", *space, "f")])
    kernel = widened(weight).transpose([layouts[1].index(name) for name in (*space, "i", "o")])
    edges = np.asarray(op.attribute("padding", np.zeros((count, 2), int))).tolist()
    gaps = [each - 1 for each in listed(op, "lhs_dilation", 1, count)]
    values = whole.padded(values, [(0, 0), *edges, (0, 0)], 0, [0, *gaps, 0])
    kernel = np.flip(kernel, tuple(np.flatnonzero(listed(op, "window_reversal", 0, count))))
    batches, features = op.attribute("batch_group_count"), op.attribute("feature_group_count")
    groups = np.split(values, batches) if batches > 1 else np.split(values, features, -1)
    values, kernel = np.stack(groups, -2), np.stack(np.split(kernel, len(groups), -1), -3)
    strides, dilations = (listed(op, name, 1, count) for name in ("window_strides", "rhs_dilation"))
    total = whole.summed(op, lambda a, b: whole.convolved(a, b, strides, dilations), values, kernel)
    order = [["b", *space, "f"].index(name) for name in layouts[2]]
    return mixed(narrowed(op, total.transpose(order)), x, weight)
