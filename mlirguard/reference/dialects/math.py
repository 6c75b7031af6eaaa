"""The math dialect. Functions are computed in f64 and rounded once."""

from __future__ import annotations

import ctypes
import functools
import math

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.checks import require, shows_nan_bits
from mlirguard.reference.dialects.arith import with_sign_changed
from mlirguard.reference.elementwise import elementwise, library_function, require_nearest, widest
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import unsigned
from mlirguard.reference.values.partial import UNSPECIFIED, ZERO_SIGN, Datum, partial, poisoned
from mlirguard.reference.values.rounding import F32, F64, float_info, half_away, rounded

_ERF_STEPS = 256
_ERF_SATURATES = 6


def _one_by_one(function: Function, *operands: Datum) -> Datum:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), F64)[()]


def _power(base: Datum, exponent: Datum) -> Datum:
    if exponent.size == 1 and exponent == 2:
        return np.broadcast_to(base * base, np.broadcast_shapes(base.shape, exponent.shape))[()]
    # NumPy turns a lone exponent of 0.5 into sqrt, which differs at -0 and -inf.
    return np.float_power(base, exponent)


_FUNCTIONS: dict[str, Function] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "cos": np.cos,
    "cosh": np.cosh,
    "erfc": functools.partial(_one_by_one, math.erfc),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "powf": _power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sinh": np.sinh,
    "tan": np.tan,
    "tanh": np.tanh,
}
for _name, _function in _FUNCTIONS.items():
    library_function(f"math.{_name}", _function)

_TO_WHOLE: dict[str, Function] = {
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.round": half_away,
    "math.roundeven": np.rint,
    "math.trunc": np.trunc,
}
_CLASSES: dict[str, Function] = {"math.isfinite": np.isfinite, "math.isinf": np.isinf, "math.isnan": np.isnan}


@elementwise(*_TO_WHOLE)
def to_whole(op: Instruction, x: Datum) -> Datum:
    return _TO_WHOLE[op.name](widest(x)).astype(x.dtype)[()]


@elementwise(*_CLASSES)
def classify(op: Instruction, x: Datum) -> Datum:
    return _CLASSES[op.name](x)


@elementwise("math.isnormal")
def isnormal(op: Instruction, x: Datum) -> Datum:
    return np.isfinite(x) & (abs(widest(x)) >= float(float_info(op.operand_types[0].dtype).smallest_normal))


@elementwise("math.absf", keeps_bits=True)
def absf(op: Instruction, x: Datum) -> Datum:
    return with_sign_changed(op, abs(x))


@elementwise("math.copysign", check=shows_nan_bits)
def copysign(op: Instruction, magnitude: Datum, sign: Datum) -> Datum:
    is_open = op.machine.made_nans(rounded(sign, op.type.dtype)) & (magnitude == magnitude)
    return partial(np.copysign(magnitude, sign), is_open * UNSPECIFIED)


@elementwise("math.clampf")
def clampf(op: Instruction, x: Datum, low: Datum, high: Datum) -> Datum:
    result = np.maximum(np.minimum(x, high), low)
    at_zero_bound = (result == 0) & ((low == 0) | (high == 0)) & (x == 0)
    return poisoned(partial(result, at_zero_bound * ZERO_SIGN), ~(low <= high))


@elementwise("math.sqrt", exact=lambda op, x: np.sqrt(x))
def sqrt(op: Instruction, x: Datum) -> Datum:
    return np.sqrt(x)


@elementwise("math.sincos", library=True)
def sincos(op: Instruction, x: Datum) -> Datum:
    return rounded(np.sin(widest(x)), op.dtype), rounded(np.cos(widest(x)), op.dtype)


@elementwise("math.fpowi", integer=True, library=True)
def fpowi(op: Instruction, base: Datum, exponent: Datum) -> Datum:
    magnitude = _power(abs(widest(base)), exponent.astype(F64))
    is_negative = np.signbit(base) & (exponent & 1 == 1)
    return rounded(np.where(is_negative, -magnitude, magnitude)[()], op.dtype)


@functools.cache
def _erf_series() -> list[Array]:
    """Taylor coefficients about evenly spaced points, the highest first."""
    x = np.arange(_ERF_SATURATES * _ERF_STEPS + 1) / _ERF_STEPS
    slope = 2 / math.sqrt(math.pi) * np.exp(-x * x)
    return [slope * (2 * x * x - 1) / 3, -slope * x, slope, _one_by_one(math.erf, x)]


@elementwise("math.erf", library=True)
def erf(op: Instruction, x: Datum) -> Datum:
    """NumPy has none. The series is good to eleven digits, which is enough for all but f64."""
    if op.type.dtype == F64 or not x.ndim:
        return rounded(_one_by_one(math.erf, widest(x)), op.dtype)
    distance = np.minimum(abs(widest(x)), _ERF_SATURATES)
    nearest = np.rint(distance * _ERF_STEPS)
    distance -= nearest / _ERF_STEPS
    index = nearest.astype(np.intp)
    highest, *others = _erf_series()
    total = highest.take(index, mode="clip")
    for coefficients in others:
        total *= distance
        total += coefficients.take(index, mode="clip")
    return np.copysign(rounded(total, op.dtype), x)


@functools.cache
def _libm_fma() -> Function:
    double = ctypes.c_double
    return ctypes.CFUNCTYPE(double, double, double, double)(("fma", ctypes.CDLL(None)))


def _may_tie_in_f32(x: Datum) -> bool:
    """Among the subnormals, ties lie at higher bits."""
    is_subnormal = (abs(x) < 2.0**-126) & (x != 0)
    return bool(((x.view(np.int64) & 0x1FFFFFFF == 0x10000000) | is_subnormal).any())


@elementwise(
    "math.fma", "vector.fma", "llvm.intr.fma", exact=lambda op, a, b, c: a * b + c, check=require_nearest
)
def fma(op: Instruction, a: Datum, b: Datum, c: Datum) -> Datum:
    if op.type.dtype == F64:
        return _one_by_one(_libm_fma(), a, b, c)
    # The product is exact in f64. The sum is rounded twice, which matters only if it lands on a tie.
    product, addend = widest(a) * widest(b), widest(c)
    total = product + addend
    if op.dtype != F32 or _may_tie_in_f32(total):
        part = total - product
        error = (product - (total - part)) + (addend - part)
        is_even = total.view(np.int64) & 1 == 0
        total = np.where(is_even & (abs(error) > 0), np.nextafter(total, error * np.inf), total)[()]
    return rounded(total, op.dtype)


@elementwise("math.absi", integer=True)
def absi(op: Instruction, x: Datum) -> Datum:
    return abs(x)


@elementwise("math.ctpop", integer=True)
def ctpop(op: Instruction, x: Datum) -> Datum:
    return np.bitwise_count(unsigned(x, op.type.width)).astype(x.dtype)


@elementwise("math.cttz", integer=True)
def cttz(op: Instruction, x: Datum) -> Datum:
    return np.bitwise_count(unsigned(~x & (x - 1), op.type.width)).astype(x.dtype)


@elementwise("math.ctlz", integer=True)
def ctlz(op: Instruction, x: Datum) -> Datum:
    bits = unsigned(x, op.type.width)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | (bits >> shift)
    return (op.type.width - np.bitwise_count(bits)).astype(x.dtype)


@elementwise("math.ipowi", integer=True)
def ipowi(op: Instruction, base: Datum, exponent: Datum) -> Datum:
    require(op, (base != 0) | (exponent >= 0), "division-by-zero", "raises zero to a negative power")
    # Under a negative power, only 1 and -1 do not vanish.
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (base != 1) & (base != -1), 0, power).astype(base.dtype)[()]
