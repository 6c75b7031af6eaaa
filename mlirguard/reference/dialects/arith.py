"""The arith dialect, and those ops of the index dialect that mean the same."""

from __future__ import annotations

import operator

import numpy as np

from mlirguard.ir.affine import Linear
from mlirguard.ir.types import DType
from mlirguard.reference.checks import checked_shape, integer, poison_if, require, shows_nan_bits
from mlirguard.reference.elementwise import arithmetic, elementwise, on_tensors, widest
from mlirguard.reference.fast.folding import FOLDINGS, Folding
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares
from mlirguard.reference.steps import Function
from mlirguard.reference.values.attributes import named_constant
from mlirguard.reference.values.integers import signed, signed_min, unsigned, wrapped
from mlirguard.reference.values.partial import UNSPECIFIED, ZERO_SIGN, Datum, chosen, partial
from mlirguard.reference.values.rounding import F64, finer, float_info, rounded, rounded_toward
from mlirguard.reference.values.types import ValueType

_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES: tuple[Function, ...] = (
    lambda a, b: (a < b) & (a > b),
    operator.eq,
    operator.gt,
    operator.ge,
    operator.lt,
    operator.le,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
)
# In the order of their numbers in AtomicRMWKind.
_FOLDINGS = {
    "arith.addf": Folding(-0.0, np.add, "arith.mulf"),
    "arith.addi": Folding(0, multiplier="arith.muli"),
    "arith.andi": Folding(-1),
    "assign": None,
    "arith.maximumf": Folding(-np.inf),
    "arith.maxnumf": Folding(np.nan),
    "arith.maxsi": Folding(signed_min),
    "arith.maxui": Folding(0),
    "arith.minimumf": Folding(np.inf),
    "arith.minnumf": Folding(np.nan),
    "arith.minsi": Folding(lambda width: ~signed_min(width)),
    "arith.minui": Folding(-1),
    "arith.mulf": Folding(1.0, np.multiply),
    "arith.muli": Folding(1),
    "arith.ori": Folding(0),
    "arith.xori": Folding(0),
}
ATOMIC_KINDS = tuple(_FOLDINGS)
FOLDINGS.update((name, folding) for name, folding in _FOLDINGS.items() if folding)


def combining_op(kind: str, type_: ValueType) -> str:
    """The op that a kind of reduction, such as `add` or `maxsi`, stands for."""
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if type_.is_float else "i"
    return f"arith.{kind}"


def _constant(op: Instruction) -> Datum:
    checked_shape(op, op.type.sizes, op.type.dtype)
    return named_constant(op.mlir, "value")


@prepares(
    "arith.constant",
    "index.constant",
    "index.bool.constant",
    lanes=True,
    check=lambda op: op.cached(_constant),
    linear=lambda op: Linear({}, op.attribute("value")),
)
def constant(op: Instruction) -> Function:
    value = op.cached(_constant)
    return lambda: value


@executes("arith.select", lanes=True)
def select(op: Instruction, condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
    if type(condition) is np.bool_:
        return if_true if condition else if_false
    if op.type.kind in ("memref", "handle"):
        return if_true if integer(op, condition, "a condition") else if_false
    if op.type.kind == "tensor":
        return on_tensors(op, chosen, condition, if_true, if_false)
    return chosen(condition, if_true, if_false)[()]


# Integers


def _width(op: Instruction) -> int:
    return op.operand_types[0].width


def _unless_overflow(op: Instruction, result: Datum, function: Function, lhs: Datum, rhs: Datum) -> Datum:
    """Under nsw or nuw, a result that wrapped is poison. It is then far from the same in floats."""
    width, kept = _width(op), signed(wrapped(result, op.type))
    for flag in sorted(op.flags & {"nsw", "nuw"}):
        a, b, got = (x if flag == "nsw" else unsigned(x, width) for x in (lhs, rhs, kept))
        overflows = abs(function(a.astype(F64), b.astype(F64)) - got) > 2.0 ** (width - 1)
        result = poison_if(op, result, overflows, f"is marked {flag}, but overflows")
    return result


@elementwise("arith.addi", "index.add", integer=True, linear=lambda op: Linear({0: 1, 1: 1}))
def addi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return _unless_overflow(op, lhs + rhs, operator.add, lhs, rhs) if op.flags else lhs + rhs


@elementwise("arith.subi", "index.sub", integer=True, linear=lambda op: Linear({0: 1, 1: -1}))
def subi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return _unless_overflow(op, lhs - rhs, operator.sub, lhs, rhs) if op.flags else lhs - rhs


@elementwise("arith.muli", "index.mul", integer=True)
def muli(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return _unless_overflow(op, lhs * rhs, operator.mul, lhs, rhs) if op.flags else lhs * rhs


@elementwise("arith.addui_extended", integer=True)
def addui_extended(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs + rhs, unsigned(lhs + rhs, _width(op)) < unsigned(lhs, _width(op))


@elementwise("arith.subui_extended", integer=True)
def subui_extended(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs - rhs, unsigned(lhs, _width(op)) < unsigned(rhs, _width(op))


@elementwise("arith.mulsi_extended", "arith.mului_extended", integer=True)
def mul_extended(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    width, is_signed = _width(op), op.name == "arith.mulsi_extended"
    room = object if width > 32 else np.int64 if is_signed else np.uint64
    a, b = (np.asarray(x if is_signed else unsigned(x, width)).astype(room) for x in (lhs, rhs))
    high = (a * b >> width) & ((1 << width) - 1)
    return lhs * rhs, np.asarray(high, np.uint64).astype(lhs.dtype)[()]


def _require_divisor(op: Instruction, rhs: Datum) -> None:
    require(op, rhs != 0, "division-by-zero", "divides by zero")


def _require_signed_division(op: Instruction, lhs: Datum, rhs: Datum) -> None:
    _require_divisor(op, rhs)
    fits = (rhs != -1) | (lhs != signed_min(_width(op)))
    require(op, fits, "signed-overflow", "divides the lowest integer by -1")


def _unsigned_operands(op: Instruction, lhs: Datum, rhs: Datum) -> tuple[Datum, Datum]:
    return unsigned(lhs, _width(op)), unsigned(rhs, _width(op))


def _if_exact(op: Instruction, result: Datum, lhs: Datum, rhs: Datum) -> Datum:
    if "isExact" not in op.flags:
        return result
    return poison_if(op, result, lhs % rhs != 0, "is marked exact, but leaves a remainder")


@elementwise("arith.divsi", "index.divs", integer=True, divides=True, overflows=True)
def divsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    """Round toward zero. NumPy's // rounds down, so take off the remainder first."""
    _require_signed_division(op, lhs, rhs)
    return _if_exact(op, (lhs - np.fmod(lhs, rhs)) // rhs, lhs, rhs)


@elementwise("arith.floordivsi", "index.floordivs", integer=True, divides=True, overflows=True)
def floordivsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_signed_division(op, lhs, rhs)
    return lhs // rhs


@elementwise("arith.ceildivsi", "index.ceildivs", integer=True, divides=True, overflows=True)
def ceildivsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_signed_division(op, lhs, rhs)
    return lhs // rhs + (lhs % rhs != 0)


@elementwise("arith.remsi", "index.rems", integer=True, divides=True, overflows=True)
def remsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_signed_division(op, lhs, rhs)
    return np.fmod(lhs, rhs)


@elementwise("arith.divui", "index.divu", integer=True, divides=True)
def divui(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_divisor(op, rhs)
    a, b = _unsigned_operands(op, lhs, rhs)
    return _if_exact(op, (a // b).astype(lhs.dtype), a, b)


@elementwise("arith.ceildivui", "index.ceildivu", integer=True, divides=True)
def ceildivui(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_divisor(op, rhs)
    a, b = _unsigned_operands(op, lhs, rhs)
    return (a // b + (a % b != 0)).astype(lhs.dtype)


@elementwise("arith.remui", "index.remu", integer=True, divides=True)
def remui(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    _require_divisor(op, rhs)
    a, b = _unsigned_operands(op, lhs, rhs)
    return (a % b).astype(lhs.dtype)


@elementwise("arith.andi", "index.and")
def andi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs & rhs


@elementwise("arith.ori", "index.or")
def ori(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    if "isDisjoint" in op.flags:
        return poison_if(op, lhs | rhs, (lhs & rhs) != 0, "is marked disjoint, but its operands share a bit")
    return lhs | rhs


@elementwise("arith.xori", "index.xor")
def xori(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs ^ rhs


def _shifted(op: Instruction, result: Datum, lhs: Datum, amount: Datum) -> Datum:
    """A shift by the width or more is poison, and so is an exact one that drops a bit."""
    width = _width(op)
    result = poison_if(op, result, unsigned(amount, width) >= width, f"shifts by {width} bits or more")
    if "isExact" not in op.flags:
        return result
    return poison_if(op, result, (lhs >> amount) << amount != lhs, "is marked exact, but drops a set bit")


@elementwise("arith.shli", "index.shl", integer=True)
def shli(op: Instruction, lhs: Datum, amount: Datum) -> Datum:
    result = lhs << amount
    if op.flags:
        result = _unless_overflow(op, result, lambda a, b: a * np.exp2(b), lhs, amount)
    return _shifted(op, result, lhs, amount)


@elementwise("arith.shrsi", "index.shrs", integer=True)
def shrsi(op: Instruction, lhs: Datum, amount: Datum) -> Datum:
    return _shifted(op, lhs >> amount, lhs, amount)


@elementwise("arith.shrui", "index.shru", integer=True)
def shrui(op: Instruction, lhs: Datum, amount: Datum) -> Datum:
    a, b = _unsigned_operands(op, lhs, amount)
    return _shifted(op, (a >> b).astype(lhs.dtype), lhs, amount)


@elementwise("arith.maxsi", "index.maxs", integer=True)
def maxsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return np.maximum(lhs, rhs)


@elementwise("arith.minsi", "index.mins", integer=True)
def minsi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return np.minimum(lhs, rhs)


@elementwise("arith.maxui", "index.maxu", integer=True)
def maxui(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return np.maximum(*_unsigned_operands(op, lhs, rhs)).astype(lhs.dtype)


@elementwise("arith.minui", "index.minu", integer=True)
def minui(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return np.minimum(*_unsigned_operands(op, lhs, rhs)).astype(lhs.dtype)


def _integer_comparison(op: Instruction) -> Function:
    name = op.keyword("pred") if op.name == "index.cmp" else _INTEGER_PREDICATES[op.attribute("predicate")]
    compare: Function = getattr(operator, name[-2:])
    return (lambda a, b: compare(*_unsigned_operands(op, a, b))) if name[0] == "u" else compare


@elementwise("arith.cmpi", "index.cmp", integer=True)
def cmpi(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return op.cached(_integer_comparison)(lhs, rhs)


@executes("index.sizeof", lanes=True)
def sizeof(op: Instruction) -> Datum:
    return np.int64(64)


# Floats


@arithmetic("arith.addf", adds=True)
def addf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs + rhs


@arithmetic("arith.subf", adds=True)
def subf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs - rhs


@arithmetic("arith.mulf")
def mulf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs * rhs


@arithmetic("arith.divf", reciprocal=True)
def divf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs / rhs


@elementwise("arith.remf")
def remf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return np.fmod(widest(lhs), widest(rhs)).astype(lhs.dtype)


@elementwise("arith.negf", keeps_bits=True)
def negf(op: Instruction, x: Datum) -> Datum:
    return with_sign_changed(op, -x)


def with_sign_changed(op: Instruction, result: Datum) -> Datum:
    """Narrower floats are computed by way of f32, which need not keep the payload of a NaN."""
    return result if op.type.width >= 32 else op.machine.note_nans(result, op.type)


def _bits(x: Datum) -> Datum:
    return x.view(f"u{x.dtype.itemsize}")


def _extreme(pick: Function, on_tie: Function, lhs: Datum, rhs: Datum) -> Datum:
    """NumPy does not order -0 below +0. Of two equal floats, only the sign bits can differ."""
    result, tie = pick(lhs, rhs), lhs == rhs
    if not tie.any():
        return result
    return np.where(tie, on_tie(_bits(lhs), _bits(rhs)).view(result.dtype), result)[()]


@elementwise("arith.maximumf")
def maximumf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return _extreme(np.maximum, operator.and_, lhs, rhs)


@elementwise("arith.minimumf")
def minimumf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return _extreme(np.minimum, operator.or_, lhs, rhs)


@elementwise("arith.maxnumf", "arith.minnumf")
def extreme_number(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    """A NaN loses to a number. Of +0 and -0, either may win."""
    result = (np.fmax if op.name == "arith.maxnumf" else np.fmin)(lhs, rhs)
    tie = lhs == rhs
    return partial(result, (tie & (_bits(lhs) != _bits(rhs))) * ZERO_SIGN) if tie.any() else result


@elementwise("arith.cmpf")
def cmpf(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    predicate = op.attribute("predicate")
    if predicate < 8:
        return _FLOAT_PREDICATES[predicate](lhs, rhs)
    # Each unordered predicate, from ueq to true, is the negation of an ordered one.
    return ~_FLOAT_PREDICATES[(6, 5, 4, 3, 2, 1, 7, 0)[predicate - 8]](lhs, rhs)


@elementwise("arith.flush_denormals")
def flush_denormals(op: Instruction, x: Datum) -> Datum:
    value = widest(x)
    is_denormal = abs(value) < float(float_info(op.type.dtype).smallest_normal)
    return (value * ~is_denormal).astype(op.dtype)


# Conversions


@elementwise("arith.extsi", "arith.index_cast", "index.casts", integer=True)
def extend_signed(op: Instruction, x: Datum) -> Datum:
    return x.astype(_integer_dtype(op.type))


@elementwise("arith.extui", "arith.index_castui", "index.castu", integer=True)
def extend_unsigned(op: Instruction, x: Datum) -> Datum:
    return _if_not_negative(op, unsigned(x, _width(op)).astype(_integer_dtype(op.type)), x)


@elementwise("arith.trunci", integer=True)
def trunci(op: Instruction, x: Datum) -> Datum:
    result, width = x.astype(_integer_dtype(op.type)), op.type.width
    if "nsw" in op.flags:
        overflows = (x < signed_min(width)) | (x > ~signed_min(width))
        result = poison_if(op, result, overflows, "is marked nsw, but overflows")
    if "nuw" in op.flags:
        result = poison_if(op, result, unsigned(x, _width(op)) >> width != 0, "is marked nuw, but overflows")
    return result


def _integer_dtype(type_: ValueType) -> DType:
    return np.dtype(np.int8) if type_.width == 1 else type_.dtype


def _if_not_negative(op: Instruction, result: Datum, x: Datum) -> Datum:
    if "nonNeg" not in op.flags:
        return result
    return poison_if(op, result, x < 0, "is marked nneg, but meets a negative number")


@elementwise("arith.extf")
def extf(op: Instruction, x: Datum) -> Datum:
    # ml_dtypes has no casts among its own types.
    return (x if op.dtype.itemsize >= 4 else x.astype(np.float32)).astype(op.dtype)


@elementwise("arith.truncf", "arith.convertf", exact=lambda op, x: x)
def truncf(op: Instruction, x: Datum) -> Datum:
    """With a rounding mode, to round is the very purpose of the op, so even a wide run does."""
    mode = op.attribute("roundingmode")
    return rounded_toward(x, op.type.dtype, mode).astype(op.dtype)[()] if mode else rounded(x, op.dtype)


@elementwise("arith.sitofp", integer=True, exact=lambda op, x: x.astype(finer(x.dtype)))
def sitofp(op: Instruction, x: Datum) -> Datum:
    return rounded(x, op.dtype)


@elementwise("arith.uitofp", integer=True, exact=lambda op, x: unsigned(x, _width(op)).astype(finer(x.dtype)))
def uitofp(op: Instruction, x: Datum) -> Datum:
    return _if_not_negative(op, rounded(unsigned(x, _width(op)), op.dtype), x)


@elementwise("arith.fptosi", integer=True)
def fptosi(op: Instruction, x: Datum) -> Datum:
    whole, limit = np.trunc(widest(x)), 2.0 ** (op.type.width - 1)
    return _if_it_fits(op, whole.astype(np.int64), (whole >= -limit) & (whole < limit))


@elementwise("arith.fptoui", integer=True)
def fptoui(op: Instruction, x: Datum) -> Datum:
    whole, limit = np.trunc(widest(x)), 2.0**op.type.width
    return _if_it_fits(op, whole.astype(np.uint64), (whole >= 0) & (whole < limit))


def _if_it_fits(op: Instruction, result: Datum, fits: Datum) -> Datum:
    return poison_if(op, result.astype(_integer_dtype(op.type)), ~fits, "converts a float that does not fit")


@elementwise("arith.bitcast", "tensor.bitcast", "complex.bitcast", keeps_bits=True, check=shows_nan_bits)
def bitcast(op: Instruction, x: Datum) -> Datum:
    source, target = op.operand_types[0], op.type
    x = rounded(x, source.dtype)
    if target.is_four_bit_float:
        x = (x.view(np.uint8) & np.uint8(0xF))[()]
    bits = wrapped(x.view(target.dtype), target) if target.is_narrow_integer else x.view(target.dtype)
    if source.dtype.kind == "c":
        return partial(bits, (op.machine.made_nans(x.real) | op.machine.made_nans(x.imag)) * UNSPECIFIED)
    return partial(bits, op.machine.made_nans(x) * UNSPECIFIED) if source.is_float else bits


@elementwise("arith.scaling_extf", "arith.scaling_truncf", library=True)
def scaling(op: Instruction, x: Datum, scale: Datum) -> Datum:
    """Only the exponent of the scale counts, as far as f8E8M0FNU holds it."""
    given = np.maximum(abs(widest(scale)), 2.0**-127)
    power = np.where(given < 2.0**128, np.ldexp(0.5, np.frexp(given)[1]), np.nan)
    return truncf(op, widest(x) * power if op.name == "arith.scaling_extf" else widest(x) / power)
