"""The arith, index and math dialects. Of most ops on floats, only the name is known."""

from __future__ import annotations

import numpy as np

from mlirguard.equivalence.dialects.arith import PROMISES, ordered_relation
from mlirguard.equivalence.integers.algebra import TermAlgebra, term_algebra_of
from mlirguard.equivalence.integers.table import computes, function_name, opaque, replaces
from mlirguard.equivalence.integers.terms import Kind, Terms, as_words
from mlirguard.equivalence.table import known
from mlirguard.equivalence.words import has_unknown
from mlirguard.ops import folding
from mlirguard.reference.elementwise import on_tensors
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, data_of

_SIGNED_CASTS = ("arith.extsi", "arith.index_cast", "index.casts")


def _promises(op: Instruction) -> tuple[str, ...]:
    return tuple(sorted(op.flags & PROMISES))


@computes(*(name for name in folding.BINARY_OPS if not name.startswith("llvm.")))
def binary(op: Instruction, algebra: TermAlgebra, a: Terms, b: Terms) -> Terms:
    name = folding.BINARY_OPS[op.name]
    if folding.divides(name):
        algebra.require(op, algebra.table.apply(Kind.MAY_DIVIDE, 1, a, b, detail=name))
    return algebra.table.apply(name, op.type.width, a, b, detail=_promises(op))


def _predicate(op: Instruction) -> str:
    return folding.predicate_of(op.mlir.attributes["pred" if op.name == "index.cmp" else "predicate"])


@computes("arith.cmpi", "index.cmp")
def compare(op: Instruction, algebra: TermAlgebra, a: Terms, b: Terms) -> Terms:
    return algebra.table.apply(op.cached(_predicate), 1, a, b)


@computes(*_SIGNED_CASTS, "arith.extui", "arith.index_castui", "index.castu", "arith.trunci")
def resize(op: Instruction, algebra: TermAlgebra, x: Terms) -> Terms:
    name = "extsi" if op.name in _SIGNED_CASTS else "trunci" if op.name == "arith.trunci" else "extui"
    return algebra.table.apply(name, op.type.width, x, detail=_promises(op))


@computes("math.absi", "math.ctlz", "math.cttz", "math.ctpop")
def of_one_integer(op: Instruction, algebra: TermAlgebra, x: Terms) -> Terms:
    return algebra.table.apply(op.name.removeprefix("math."), op.type.width, x)


@computes("math.ipowi")
def power(op: Instruction, algebra: TermAlgebra, base: Terms, exponent: Terms) -> Terms:
    apply, zero = algebra.table.apply, algebra.table.constant(0, op.type.width)
    is_natural, can_divide = apply("sge", 1, exponent, zero), apply("ne", 1, base, zero)
    algebra.require(op, apply("select", 1, is_natural, algebra.table.constant(1, 1), can_divide))
    return opaque(op, algebra, base, exponent)


@replaces("arith.select")
def select(op: Instruction, run: Function, condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
    if not has_unknown(data_of(condition)) or op.type.kind in ("memref", "handle"):
        return run(known(op, condition, op.operand_types[0]), if_true, if_false)
    table = term_algebra_of(op).table

    def choose(*operands: Datum) -> Datum:
        return as_words(table.apply("select", op.type.width, *map(table.of, operands, op.operand_types)))

    if op.type.kind != "tensor":
        return choose(condition, if_true, if_false)
    if if_true.shape != if_false.shape and op.operand_types[0].kind == "scalar":
        return run(known(op, condition, op.operand_types[0]), if_true, if_false)
    return on_tensors(op, choose, condition, if_true, if_false)


@replaces("arith.addui_extended", "arith.mulsi_extended", "arith.mului_extended")
def extended(op: Instruction, run: Function, *operands: Datum) -> Datum:
    table, width = term_algebra_of(op).table, op.type.width
    name = "addi" if op.name == "arith.addui_extended" else "muli"
    terms = [table.of(x, op.type) for x in operands]
    if op.type.kind == "tensor" and operands[0].shape != operands[1].shape:
        raise op.unsupported(f"the operands of {op} differ in shape")
    wide = [
        table.apply("extsi" if op.name == "arith.mulsi_extended" else "extui", 2 * width, x) for x in terms
    ]
    high = table.apply(
        "shrui", 2 * width, table.apply(name, 2 * width, *wide), table.constant(width, 2 * width)
    )
    return as_words(table.apply(name, width, *terms)), as_words(
        table.apply("trunci", op.result_types[1].width, high)
    )


# Floats


@computes("arith.addf", "arith.mulf", "arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf")
def commutative(op: Instruction, algebra: TermAlgebra, a: Terms, b: Terms) -> Terms:
    return opaque(op, algebra, np.minimum(a, b), np.maximum(a, b))


@computes("arith.fptosi", "arith.fptoui", "math.clampf")
def partly_defined(op: Instruction, algebra: TermAlgebra, *operands: Terms) -> Terms:
    return algebra.table.apply(
        Kind.PARTIAL_FUNCTION, op.type.width, *operands, detail=op.cached(function_name)
    )


@computes("arith.uitofp")
def from_unsigned(op: Instruction, algebra: TermAlgebra, x: Terms) -> Terms:
    checked = algebra.table.apply("extui", op.operand_types[0].width, x, detail=_promises(op))
    return opaque(op, algebra, checked)


@computes("arith.bitcast")
def bitcast(op: Instruction, algebra: TermAlgebra, x: Terms) -> Terms:
    return opaque(op, algebra, x) if op.type.is_float or op.operand_types[0].is_float else x


@computes("arith.cmpf")
def compare_floats(op: Instruction, algebra: TermAlgebra, a: Terms, b: Terms) -> Terms:
    table, (relation, is_negated) = algebra.table, ordered_relation(op)
    if relation in ("gt", "ge"):
        relation, a, b = f"l{relation[1]}", b, a
    elif relation not in ("lt", "le"):
        a, b = np.minimum(a, b), np.maximum(a, b)
    truth = table.apply(Kind.FUNCTION, 1, a, b, detail=f"{relation} {op.operand_types[0].dtype}")
    return table.apply("xori", 1, truth, table.constant(1, 1)) if is_negated else truth
