"""The math dialect. Of most functions, only the name is known."""

from __future__ import annotations

import functools

from mlirguard.equivalence.dialects.arith import opaque, reciprocal
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.table import computes
from mlirguard.equivalence.words import has_unknown
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum

_OPAQUE = (
    "absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh ctlz ctpop cttz erf "
    "erfc exp exp2 expm1 floor isfinite isinf isnan log log10 log1p log2 round roundeven sin sinh tan tanh "
    "trunc"
)
_MULTIPLIED_OUT = range(1, 9)

computes(*(f"math.{name}" for name in _OPAQUE.split()))(opaque)


@computes("math.sqrt", "math.rsqrt")
def root(op: Instruction, field: Field, x: Datum) -> Datum:
    result = field.hash("square root", x)
    return result if op.name == "math.sqrt" else reciprocal(field, result)


@computes("math.powf", "math.fpowi")
def power(op: Instruction, field: Field, base: Datum, exponent: Datum) -> Datum:
    first = exponent.flat[0] if exponent.size else 0
    if not has_unknown(exponent) and first in _MULTIPLIED_OUT and (exponent == first).all():
        return functools.reduce(field.multiply, [base] * int(first.real), abs(exponent) > 0)
    return opaque(op, field, base, exponent)


@computes("math.fma", "vector.fma")
def fma(op: Instruction, field: Field, a: Datum, b: Datum, c: Datum) -> Datum:
    return field.add(field.multiply(a, b), c)
