"""The arith and index dialects.

A float stands for its real value. An integer stands for any whole number with its low bits, so sums and
products that are equal as polynomials also wrap alike. A truth is exactly 0 or 1.
"""

from __future__ import annotations

import numpy as np

from mlirguard.equivalence.algebra import algebra_of
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.table import ALL, computes, known, replaces
from mlirguard.equivalence.word_algebra import word_algebra_of
from mlirguard.equivalence.words import WORD, has_unknown, held, is_unknown, numbers
from mlirguard.ops.folding import PREDICATES
from mlirguard.reference.elementwise import on_tensors
from mlirguard.reference.fast.folding import identity
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import signed, unsigned
from mlirguard.reference.values.partial import Datum

# Flags that can make an integer poison. Those of floats mean nothing over the reals.
PROMISES = frozenset({"nsw", "nuw", "isExact", "nonNeg"})
# For each predicate of cmpf, the ordered relation that it is, or that it negates.
_RELATIONS = (
    *("false", "eq", "gt", "ge", "lt", "le", "ne", "ord"),
    *("ne", "le", "lt", "ge", "gt", "eq", "ord", "false"),
)
_SMALLEST_NORMAL = np.finfo(np.float64).smallest_normal


def _name(op: Instruction) -> str:
    """All that the op's result depends on, but for its operands and the precision of floats."""
    widths = ["real" if type_.is_float else type_.width for type_ in (*op.operand_types, op.type)]
    return f"{op.name} {widths} {sorted(op.flags & PROMISES)}"


@computes("arith.remf")
def opaque(op: Instruction, field: Field, *operands: Datum) -> Datum:
    if op.flags & PROMISES:
        algebra_of(op).may_yield_poison = True
    return field.hash(op.cached(_name), *operands)


@computes("arith.fptosi", "arith.fptoui", "math.clampf")
def partly_defined(op: Instruction, field: Field, *operands: Datum) -> Datum:
    algebra_of(op).may_yield_poison = True
    return opaque(op, field, *operands)


@computes("arith.shli", "arith.shrsi", "arith.shrui", "index.shl", "index.shrs", "index.shru")
def shift(op: Instruction, field: Field, x: Datum, amount: Datum) -> Datum:
    is_safe = (
        not has_unknown(amount)
        and (unsigned(signed(numbers(amount, op.type)), op.type.width) < op.type.width).all()
    )
    return (opaque if is_safe else partly_defined)(op, field, x, amount)


@computes("arith.bitcast", "arith.flush_denormals", "math.isnormal")
def of_the_format(op: Instruction, field: Field, x: Datum) -> Datum:
    types = (op.operand_types[0].dtype, op.type.dtype)
    return field.hash(f"{op.cached(_name)} {types} {op.attribute('roundingmode')}", x)


@replaces("arith.constant", "index.constant", "index.bool.constant")
def constant(op: Instruction, run: Function) -> Datum:
    return op.cached(_held_constant)


def _held_constant(op: Instruction) -> Datum:
    return held(word_algebra_of(op).on_numbers(op, op.name, [], [op.type]).prepared()())


@replaces("arith.select", data=ALL)
def select(op: Instruction, run: Function, condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
    if condition.dtype != WORD or op.type.kind in ("memref", "handle"):
        return run(known(op, condition, op.operand_types[0]), if_true, if_false)
    if op.type.kind == "tensor":
        return on_tensors(op, algebra_of(op).select, condition, if_true, if_false)
    return algebra_of(op).select(condition, if_true, if_false)


# Sums and products


def _is_polynomial(op: Instruction) -> bool:
    return op.type.width > 1 and not op.flags & PROMISES


@computes("arith.addf", "arith.addi", "index.add")
def add(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    if op.cached(_is_polynomial):
        return field.add(a, b)
    return opaque(op, field, a, b) if op.flags else _exclusive(field, a, b)


@computes("arith.subf", "arith.subi", "index.sub")
def subtract(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    return field.subtract(a, b) if op.cached(_is_polynomial) else opaque(op, field, a, b)


@computes("arith.mulf", "arith.muli", "index.mul")
def multiply(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    return opaque(op, field, a, b) if op.flags & PROMISES else field.multiply(a, b)


@computes("arith.negf")
def negate(op: Instruction, field: Field, x: Datum) -> Datum:
    return field.subtract(0, x)


def reciprocal(field: Field, x: Datum) -> Datum:
    """A true inverse would prove `x / x = 1`, which fails at zero. Only that of a power of two is taken."""
    number = np.asarray(x.real, np.float64)
    is_power = ~is_unknown(x) & (abs(np.frexp(number)[0]) == 0.5) & (abs(number) >= _SMALLEST_NORMAL)
    return 1 / number if is_power.all() else np.where(is_power, 1 / number, field.hash("reciprocal", x))


@computes("arith.divf")
def divide(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    return field.multiply(a, reciprocal(field, b))


@computes(
    *(
        f"arith.{name}"
        for name in ("divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui")
    ),
    *(f"index.{name}" for name in ("divs", "divu", "floordivs", "ceildivs", "ceildivu", "rems", "remu")),
)
def divide_integers(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    result = opaque(op, field, a, b)
    may_fail = is_unknown(b) | (is_unknown(a) & ((b == 0) | (b == -1) | (op.type.width == 1)))
    algebra_of(op).demand(op, "a division", result, may_fail)
    return result


# Maxima, minima and bits, in any order


def _exclusive(field: Field, a: Datum, b: Datum) -> Datum:
    return field.subtract(field.add(a, b), field.multiply(field.multiply(a, b), 2))


_ON_TRUTHS: dict[str, Function] = {
    "arith.andi": Field.multiply,
    "arith.ori": lambda field, a, b: field.subtract(field.add(a, b), field.multiply(a, b)),
    "arith.xori": _exclusive,
}
_ALSO_NEUTRAL = {"arith.maxnumf": -np.inf, "arith.minnumf": np.inf}


def _is_neutral(op: Instruction, x: Datum) -> Datum:
    if op.name in _ALSO_NEUTRAL:
        return ~is_unknown(x) & (np.isnan(x.real) | (x.real == _ALSO_NEUTRAL[op.name]))
    neutral = np.asarray(held(identity(op, op.name, op.type)), WORD)
    return np.asarray(x, WORD).view("V16") == neutral.view("V16")


@computes(
    *_ON_TRUTHS,
    *(f"arith.{side}{kind}" for side in ("max", "min") for kind in ("imumf", "numf", "si", "ui")),
)
def in_any_order(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    if op.type.width == 1 and op.name in _ON_TRUTHS:
        return _ON_TRUTHS[op.name](field, a, b)
    both = field.gathered(op.cached(_name), a, b)
    return np.where(_is_neutral(op, b), a, np.where(_is_neutral(op, a), b, both))[()]


computes("index.and", "index.or", "index.xor", "index.maxs", "index.maxu", "index.mins", "index.minu")(opaque)


# Comparisons


def _holds(field: Field, name: str, relation: str, a: Datum, b: Datum) -> Datum:
    """Writes each relation in one way, so that it does not matter which operand comes first."""
    if relation in ("gt", "ge"):
        relation, a, b = f"l{relation[1]}", b, a
    name = f"{name} {relation}"
    if relation in ("lt", "le"):
        return field.hash(name, a, b)
    return field.hash(name, field.add(field.hash("operand", a), field.hash("operand", b)))


def are_equal(field: Field, width: int, a: Datum, b: Datum) -> Datum:
    return _holds(field, f"i{width}", "eq", a, b)


@computes("arith.cmpi", "index.cmp")
def compare_integers(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    predicate = op.keyword("pred") if op.name == "index.cmp" else PREDICATES[op.attribute("predicate")]
    name, relation = f"i{op.operand_types[0].width}{predicate[:-2]}", predicate[-2:]
    opposite = {"ne": "eq", "le": "gt", "ge": "lt"}.get(relation)
    truth = _holds(field, name, opposite or relation, a, b)
    return field.subtract(1, truth) if opposite else truth


@computes("arith.cmpf")
def compare_floats(op: Instruction, field: Field, a: Datum, b: Datum) -> Datum:
    """A NaN is kept in mind, or `x != x` would pass for false."""
    relation, is_negated = ordered_relation(op)
    truth = _holds(field, "real", relation, a, b)
    return field.subtract(1, truth) if is_negated else truth


def ordered_relation(op: Instruction) -> tuple[str, bool]:
    """Each unordered predicate, from ueq to true, is the negation of an ordered one."""
    predicate = op.attribute("predicate")
    return _RELATIONS[predicate], predicate >= 8


# Conversions


@computes("arith.extf", "arith.truncf", "arith.convertf")
def convert(op: Instruction, field: Field, x: Datum) -> Datum:
    """With a rounding mode, to round is the very purpose of the op."""
    return x if op.attribute("roundingmode") is None else of_the_format(op, field, x)


_UNSIGNED = ("arith.extui", "arith.uitofp", "arith.index_castui", "index.castu")


@computes(*_UNSIGNED, "arith.extsi", "arith.sitofp", "arith.index_cast", "index.casts", "arith.trunci")
def resize(op: Instruction, field: Field, x: Datum) -> Datum:
    width = op.operand_types[0].width
    if op.flags & PROMISES:
        return opaque(op, field, x)
    if width == 1:
        return x if op.name in _UNSIGNED else field.subtract(0, x)
    return x if not op.type.is_float and 1 < op.type.width <= width else opaque(op, field, x)
