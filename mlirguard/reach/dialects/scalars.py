"""Integers and conditions as terms. A rule gives None where it does not know."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import z3

from mlirguard.ir.affine import AffineMap, decode_map, decode_set
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ops import folding
from mlirguard.solver import integers
from mlirguard.solver.integers import Term, Truth

TermOf = Callable[[Value], Term]

_COMPARISONS = {"arith.cmpi": "predicate", "llvm.icmp": "predicate", "index.cmp": "pred"}
_SIGNED_CASTS = ("arith.extsi", "arith.index_cast", "index.casts", "llvm.sext")
_OTHER_CASTS = ("arith.extui", "arith.index_castui", "arith.trunci", "index.castu", "llvm.zext", "llvm.trunc")
_OF_MAPS = {"affine.apply": "addi", "affine.min": "minsi", "affine.max": "maxsi"}


def width_of(type_: Type) -> int | None:
    if isinstance(type_, ir.IndexType):
        return 64
    return type_.width if isinstance(type_, ir.IntegerType) and 0 < type_.width <= 64 else None


def mapped(affine_map: AffineMap, operands: Sequence[Term]) -> list[Term]:
    if affine_map.plain == [0]:
        return [operands[0]]
    return affine_map.evaluate(operands, lambda number: integers.constant(number, 64), integers.binary)


def folded(name: str, terms: Sequence[Term]) -> Term:
    return functools.reduce(functools.partial(integers.binary, name), terms)


def computed(op: Op, width: int, term: TermOf) -> Term | None:
    """The result of an op on integers."""
    if op.name in folding.CONSTANT_OPS:
        number = folding.integer_of(op.attributes["value"], width)
        return None if number is None else integers.constant(number, width)
    if not all(width_of(operand.type) for operand in op.operands):
        return None
    if op.name in folding.BINARY_OPS:
        return integers.binary(folding.BINARY_OPS[op.name], *map(term, op.operands))
    if op.name in _COMPARISONS:
        predicate = folding.predicate_of(op.attributes[_COMPARISONS[op.name]])
        return integers.as_bit(integers.compare(predicate, *map(term, op.operands)))
    if op.name in _SIGNED_CASTS or op.name in _OTHER_CASTS:
        return integers.resized(term(op.operands[0]), width, op.name in _SIGNED_CASTS)
    if op.name in _OF_MAPS:
        results = mapped(decode_map(op.attributes["map"]), list(map(term, op.operands)))
        return folded(_OF_MAPS[op.name], results)
    return None


def chooses(op: Op, choice: int, term: TermOf) -> Truth | None:
    """When `op` takes this region or successor."""
    if op.name == "affine.if":
        constraints, are_equalities = decode_set(op.attributes["condition"])
        results = mapped(constraints, list(map(term, op.operands)))
        holds = z3.And(
            [r == 0 if equal else r >= 0 for r, equal in zip(results, are_equalities, strict=True)]
        )
        return z3.Not(holds) if choice else holds
    if op.name in ("scf.if", "cf.cond_br", "llvm.cond_br"):
        return term(op.operands[0]) == 1 - choice
    if op.name in ("scf.index_switch", "cf.switch", "llvm.switch") and width_of(op.operands[0].type):
        key, cases = term(op.operands[0]), op.attributes.get("cases", op.attributes.get("case_values"))
        numbers = [] if cases is None else list(map(int, cases))
        # The default comes first.
        return key == numbers[choice - 1] if choice else z3.And([key != number for number in numbers])
    return None
