"""How much freedom a function's float ops leave to a compiler."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard import ops
from mlirguard.compare.dialects import NARROWINGS, NEVER_SUM, ROUNDINGS, Rounding
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import around
from mlirguard.ir.types import element_type, holds_floats, is_memref
from mlirguard.model.scope import Scope, fast_math_flags, float_bits, is_direct_call, output_loops
from mlirguard.ops import Role

_F32_BITS = 24


class Freedom(NamedTuple):
    # Some op rounds a float, so correct code may give other bits.
    rounds: bool
    # Every legal form of the function gives a zero the same sign.
    fixes_sign_of_zero: bool
    # The significant bits of the narrowest type in which it sums.
    fewest_bits: int
    # Its flags allow another formula, in which a tiny result may be lost beside 1.
    is_loose: bool = False
    # It rounds only in conversions that have one right result.
    only_narrows: bool = False


def find_freedom(scope: Scope) -> Freedom:
    roundings = {op: way for op in scope.ops if (way := _rounding(scope, op)) and _gives_floats(op)}
    inexact = [op for op, way in roundings.items() if way is not Rounding.EXACT]
    only_narrows = _only_narrows(scope, inexact)
    found = set() if only_narrows else {roundings[op] for op in inexact}
    may_sum = Rounding.ADDS in found and any(map(_repeats, scope.ops))
    sums = [
        op
        for op, rounding in roundings.items()
        if (rounding is Rounding.SUMS and len(op.results)) or (rounding is Rounding.ADDS and _is_repeated(op))
    ]
    is_basic = found <= {Rounding.BASIC, Rounding.ADDS}
    flags = fast_math_flags(scope)
    return Freedom(
        rounds=bool(found - {Rounding.CHOOSES} or flags - {"nnan", "ninf"}),
        fixes_sign_of_zero=is_basic and not may_sum and not flags,
        fewest_bits=min((float_bits(op.results[0]) or 53 for op in sums), default=53),
        is_loose=bool(flags & {"afn", "reassoc", "fast"}),
        only_narrows=only_narrows,
    )


def _only_narrows(scope: Scope, rounding: list[Op]) -> bool:
    """It rounds f32 to 16 bits and computes no further, so no wider or fused form gives other bits."""
    if not rounding or not all(
        op.name in NARROWINGS and float_bits(op.operands[0]) == _F32_BITS for op in rounding
    ):
        return False
    narrow = {element_type(op.results[0].type) for op in rounding}
    used = (each for op in scope.ops if _rounding(scope, op) for each in op.operands)
    return all(type_.width == 16 for type_ in narrow) and narrow.isdisjoint(
        element_type(each.type) for each in used
    )


def _rounding(scope: Scope, op: Op) -> Rounding | None:
    """None for an op that only moves values, or leaves the computing to its regions."""
    # A directed rounding asks for one result.
    if "roundingmode" in op.attributes and op.attributes["roundingmode"].value:
        return Rounding.EXACT
    if op.name in ROUNDINGS:
        return ROUNDINGS[op.name]
    computes = ops.role(op) in (Role.SCALAR, Role.COMPUTE, Role.ATOMIC) and not len(op.regions)
    # An unknown op, or a function with no body such as `expf`, computes where we cannot see.
    is_hidden = ops.role(op) is Role.UNKNOWN or (is_direct_call(op) and scope.callee(op) is None)
    return Rounding.FREE if computes or is_hidden else None


def _gives_floats(op: Op) -> bool:
    facts = ops.facts(op.name)
    positions = range(len(op.operands)) if facts.role is Role.UNKNOWN else facts.writes(op)
    written = (op.operands[position].type for position in positions)
    return any(map(holds_floats, [*op.results.types, *filter(is_memref, written)]))


def _is_repeated(op: Op) -> bool:
    return any(map(_repeats, around(op.parent)))


def _repeats(op: Op) -> bool:
    role = ops.role(op)
    if role is Role.STRUCTURED:
        return len(output_loops(op)) < indexing_maps(op)[0].dimensions
    if role is Role.COMPUTE:
        return len(op.regions) > 0
    return role in (Role.LOOP, Role.TWO_WAY_BRANCH) and op.name not in NEVER_SUM
