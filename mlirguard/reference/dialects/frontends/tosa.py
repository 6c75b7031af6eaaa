"""TOSA's elementwise ops, casts and reductions. Where a REQUIRE fails, the element is left open."""

from __future__ import annotations

import math

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.dialects.frontends import whole
from mlirguard.reference.dialects.frontends.whole import is_integer, narrowed, pointwise, specifies, widened
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, data_of, mask_of, poisoned
from mlirguard.reference.values.types import ValueType

whole.plain_functions(
    "tosa",
    bitwise_and=np.bitwise_and,
    bitwise_not=np.invert,
    bitwise_or=np.bitwise_or,
    bitwise_xor=np.bitwise_xor,
    ceil=np.ceil,
    cos=np.cos,
    equal=np.equal,
    erf=np.vectorize(math.erf, otypes=[float]),
    exp=np.exp,
    floor=np.floor,
    greater=np.greater,
    greater_equal=np.greater_equal,
    log=np.log,
    logical_and=np.logical_and,
    logical_not=np.logical_not,
    logical_or=np.logical_or,
    logical_xor=np.logical_xor,
    pow=np.power,
    reciprocal=lambda x: 1 / x,
    rsqrt=lambda x: 1 / np.sqrt(x),
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    sin=np.sin,
    tanh=np.tanh,
)
pointwise("tosa.clz")(whole.leading_zeros)


def number(x: Datum) -> Array:
    """In f64 or i64."""
    return widened(x).astype(np.int64) if is_integer(x) else widened(x)


def limits(type_: ValueType, unsigned: bool = False) -> tuple[int, int]:
    low = 0 if unsigned or type_.dtype.kind == "u" else -(1 << (type_.width - 1))
    return low, low + (1 << type_.width) - 1


def fitting(value: Datum, type_: ValueType) -> Datum:
    """The specification adds in i32 and i48, and lets neither overflow. Other widths wrap."""
    if not is_integer(value) or type_.width not in (32, 48):
        return value
    low, high = limits(type_)
    return poisoned(value, (data_of(value) < low) | (data_of(value) > high))


def ignores_nan(op: Instruction) -> bool:
    return op.keyword("nan_mode") == "IGNORE"


@pointwise("tosa.add")
def add(op: Instruction, a: Array, b: Array) -> Datum:
    return fitting(number(a) + number(b), op.type)


@pointwise("tosa.sub")
def sub(op: Instruction, a: Array, b: Array) -> Datum:
    return fitting(number(a) - number(b), op.type)


@pointwise("tosa.abs")
def absolute(op: Instruction, x: Array) -> Datum:
    return fitting(abs(number(x)), op.type)


@pointwise("tosa.negate")
def negate(op: Instruction, x: Array, input_zero: Array, output_zero: Array) -> Datum:
    if not is_integer(x):
        return -x
    value = fitting(int(input_zero.item()) - number(x) + int(output_zero.item()), op.type)
    return value if op.type.width >= 32 else np.clip(value, *limits(op.type))


@pointwise("tosa.mul")
def mul(op: Instruction, a: Array, b: Array, shift: Array) -> Datum:
    product, by = number(a) * number(b), int(shift.item())
    if not by:
        return product
    if not (is_integer(a) and 0 < by < 64):
        return poisoned(product, np.True_)
    return fitting(((product >> (by - 1)) + 1) >> 1, op.type)


@pointwise("tosa.intdiv")
def intdiv(op: Instruction, a: Array, b: Array) -> Datum:
    return whole.quotient(a, b, op.type.width)


@pointwise("tosa.maximum")
def maximum(op: Instruction, a: Array, b: Array) -> Datum:
    return (np.fmax if ignores_nan(op) else whole.maximum)(a, b)


@pointwise("tosa.minimum")
def minimum(op: Instruction, a: Array, b: Array) -> Datum:
    return (np.fmin if ignores_nan(op) else whole.minimum)(a, b)


@pointwise("tosa.clamp")
def clamp(op: Instruction, x: Array) -> Datum:
    low, high = (np.array(op.attribute(name)).astype(x.dtype) for name in ("min_val", "max_val"))
    return minimum(op, maximum(op, x, low), high)


@pointwise("tosa.logical_left_shift", "tosa.logical_right_shift", "tosa.arithmetic_right_shift")
def shift(op: Instruction, x: Array, amount: Array) -> Datum:
    x, by = number(x), np.clip(number(amount), 0, op.type.width - 1)
    if "left" in op.name:
        result = x << by
    elif "logical" in op.name:
        result = whole.bits_of(x, op.type.width) >> by.astype(np.uint64)
    else:
        result = (x >> by) + ((x >> np.maximum(by - 1, 0)) & (by > 0) & bool(op.attribute("round")))
    return poisoned(result, by != amount)


@pointwise("tosa.cast")
def cast(op: Instruction, x: Array) -> Datum:
    """To an integer, floats round to even and saturate, and integers are cut."""
    if op.type.width == 1:
        return x != 0
    if op.attribute("input_unsigned") and is_integer(x):
        x = whole.bits_of(x, op.operand_types[0].width)
    if is_integer(x) or op.type.is_float:
        return x.astype(np.int8) if x.dtype.kind == "b" else x
    (low, high), nearest = limits(op.type), np.rint(x)
    inside = np.where((nearest > low) & (nearest < high), nearest, 0).astype(op.type.dtype)
    low, high = np.array([low, high], op.type.dtype)
    return poisoned(np.where(nearest >= high, high, np.where(nearest <= low, low, inside)), np.isnan(x))


def scaled(value: Array, multiplier: Datum, by: Datum, rounds_twice: bool = False) -> Datum:
    """apply_scale_32 and apply_scale_16. In Python's integers, since 48 bits times 16 may not fit."""
    is_open = (multiplier < 0) | (by < 2) | (by > 62)
    by = np.clip(by, 2, 62)
    half = np.int64(1) << (by - 1)
    if rounds_twice:
        half = half + (by > 31) * np.where(value >= 0, 1 << 30, -(1 << 30))
    wide = [np.asarray(each).astype(object) for each in (value, multiplier, half, by)]
    result = np.asarray((wide[0] * wide[1] + wide[2]) >> wide[3], object)
    cut = np.asarray(np.clip(result, -(1 << 31), (1 << 31) - 1), object)
    return poisoned(cut.astype(np.int64), np.asarray(is_open | (cut != result), bool))


def _scaled_32(op: Instruction, value: Array, multiplier: Array, by: Array) -> Datum:
    if (mode := op.keyword("rounding_mode")) == "INEXACT_ROUND":
        raise op.unsupported(f"{op} may round as the target likes")
    bound = np.int64(1) << np.clip(by - 1, 0, 62)
    result = scaled(value, multiplier, by, mode == "DOUBLE_ROUND")
    return poisoned(result, (value < -bound) | (value >= bound))


@pointwise("tosa.apply_scale")
def apply_scale(op: Instruction, value: Array, multiplier: Array, by: Array) -> Datum:
    return _scaled_32(op, number(value), number(multiplier), number(by))


@specifies("tosa.rescale")
def rescale(op: Instruction, x: Datum, *parameters: Datum) -> Datum:
    multiplier, by, input_zero, output_zero = map(number, parameters)
    if not op.attribute("per_channel"):
        multiplier, by = multiplier.reshape(()), by.reshape(())
    value, is_unsigned = number(x), bool(op.attribute("output_unsigned"))
    if op.attribute("input_unsigned"):
        value, input_zero = (each & ((1 << op.operand_types[0].width) - 1) for each in (value, input_zero))
    if is_unsigned:
        output_zero = output_zero & ((1 << op.type.width) - 1)
    value = np.asarray(value - input_zero.item())
    result = (
        _scaled_32(op, value, multiplier, by) if op.attribute("scale32") else scaled(value, multiplier, by)
    )
    moved = data_of(result) + output_zero.item()
    is_open = (mask_of(result) != 0) | (mask_of(x) != 0) | (moved != moved.astype(np.int32))
    clipped = narrowed(op, np.clip(moved, *limits(op.type, is_unsigned)))
    return whole.mixed(poisoned(clipped, is_open), *parameters)


@specifies("tosa.table")
def table(op: Instruction, x: Datum, entries: Datum) -> Datum:
    value, known = number(x), number(entries)
    if op.operand_types[0].width == 8:
        result = known[value + 128]
    else:
        at = (value + 32768) >> 7
        slope = known[at + 1] - known[at]
        result = poisoned((known[at] << 7) + slope * (value & 127), slope != slope.astype(np.int16))
    return whole.mixed(poisoned(narrowed(op, result), mask_of(x) != 0), entries)


@specifies(*(f"tosa.reduce_{kind}" for kind in ("all", "any", "max", "min", "product", "sum")))
def reduce(op: Instruction, x: Datum) -> Datum:
    kind, axis, value = op.name.rpartition("_")[2], op.attribute("axis"), number(x)
    if kind == "sum":
        total = whole.summed(op, lambda a, _: a.sum(axis, keepdims=True), value, value)
        result = poisoned(total, mask_of(fitting(value.cumsum(axis), op.type)).any(axis, keepdims=True))
    elif kind == "product":
        result = value.prod(axis, keepdims=True)
    elif kind in ("all", "any"):
        result = getattr(value, kind)(axis, keepdims=True)
    else:
        propagating, ignoring = (np.maximum, np.fmax) if kind == "max" else (np.minimum, np.fmin)
        result = (ignoring if ignores_nan(op) else propagating).reduce(value, axis, keepdims=True)
    return poisoned(narrowed(op, result), mask_of(x).any(axis, keepdims=True))


@specifies("tosa.argmax")
def argmax(op: Instruction, x: Datum) -> Datum:
    """The first of equals. A NaN is the largest, unless NaNs are ignored."""
    axis, value = op.attribute("axis"), number(x)
    if ignores_nan(op):
        value = value == np.fmax.reduce(value, axis, keepdims=True)
    return poisoned(narrowed(op, np.argmax(value, axis)), mask_of(x).any(axis))
