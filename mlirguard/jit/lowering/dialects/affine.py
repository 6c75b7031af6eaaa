"""MLIR lowers an affine `ceildiv` by negating the dividend, which is wrong for the lowest index."""

from __future__ import annotations

from mlirguard.ir.affine import AffineMap, decode_map, decode_set
from mlirguard.ir.bindings import Op, ir


def _combine(operator: str, lhs: ir.AffineExpr, rhs: ir.AffineExpr) -> ir.AffineExpr:
    if operator == "addi":
        return ir.AffineAddExpr.get(lhs, rhs)
    if operator == "muli":
        return ir.AffineMulExpr.get(lhs, rhs)
    quotient, remainder = ir.AffineFloorDivExpr.get(lhs, rhs), ir.AffineModExpr.get(lhs, rhs)
    if operator == "ceildivsi":
        return ir.AffineAddExpr.get(quotient, ir.AffineCeilDivExpr.get(remainder, rhs))
    return remainder if operator == "mod" else quotient


def _rounds_up(map_: AffineMap) -> bool:
    def holds_one(operator: str, lhs: bool, rhs: bool) -> bool:
        return operator == "ceildivsi" or lhs or rhs

    return any(map_.evaluate([False] * map_.inputs, lambda _: False, holds_one))


def _rebuilt(map_: AffineMap) -> tuple[int, int, list[ir.AffineExpr]]:
    symbols = map_.inputs - map_.dimensions
    inputs: list[ir.AffineExpr] = [ir.AffineDimExpr.get(i) for i in range(map_.dimensions)]
    inputs += map(ir.AffineSymbolExpr.get, range(symbols))
    return map_.dimensions, symbols, map_.evaluate(inputs, ir.AffineConstantExpr.get, _combine)


def round_up_remainders(op: Op) -> None:
    """Rewrite the op's maps and sets so that only a remainder, which is never negative, is rounded up."""
    for key in list(op.attributes):
        held = op.attributes[key]
        if isinstance(held, ir.AffineMapAttr) and _rounds_up(map_ := decode_map(held)):
            op.attributes[key] = ir.AffineMapAttr.get(ir.AffineMap.get(*_rebuilt(map_)))
        elif isinstance(held, ir.IntegerSetAttr) and _rounds_up((decoded := decode_set(held))[0]):
            op.attributes[key] = ir.IntegerSetAttr.get(ir.IntegerSet.get(*_rebuilt(decoded[0]), decoded[1]))
