"""Estimates what one run costs, from the IR alone, so that a seed always gives the same trials."""

from __future__ import annotations

import math
import re

from mlirguard.inputs.survey.sums import ShapeOf, loop_extents
from mlirguard.ir.bindings import Op, children
from mlirguard.model.scope import Scope, constant_number, indexing_maps

# In multiply-adds: making, computing or comparing an element, and interpreting one op.
ELEMENT_COST = 10
_OP_COST = 500
_UNKNOWN_TRIPS = 4
_CONSTANT_BOUND = re.compile(r"-> \((-?\d+)\)")


def run_cost(scope: Scope, shape_of: ShapeOf) -> int:
    costs: dict[Op, int] = {}

    def of_function(function: Op) -> int:
        if function not in costs:
            costs[function] = 0  # A recursive call adds nothing.
            costs[function] = of_regions(function)
        return costs[function]

    def of_regions(parent: Op) -> int:
        blocks = (block for region in parent.regions for block in region.blocks)
        return sum(of_op(op) for block in blocks for op in children(block))

    def of_op(op: Op) -> int:
        if (maps := indexing_maps(op)) is not None:
            written = math.prod(shape_of(op.operands[len(maps) - 1]))
            return _OP_COST + math.prod(loop_extents(op, maps, shape_of)) + ELEMENT_COST * written
        if (callee := scope.callee(op)) is not None:
            return of_function(callee)
        return _OP_COST + (_trips(op) * of_regions(op) if len(op.regions) else 0)

    return of_function(scope.function)


def _trips(op: Op) -> int:
    bounds: list[float | None]
    if op.name == "scf.for":
        bounds = [constant_number(op.operands[position]) for position in range(3)]
    elif op.name == "affine.for":
        found = [_CONSTANT_BOUND.search(str(op.attributes[f"{end}BoundMap"])) for end in ("lower", "upper")]
        bounds = [*(int(match[1]) if match else None for match in found), op.attributes["step"].value]
    elif op.name == "scf.forall":
        ranges = zip(
            *(op.attributes[f"static{n}"] for n in ("LowerBound", "UpperBound", "Step")), strict=True
        )
        return math.prod(_count(*bounds) if min(bounds) >= 0 else _UNKNOWN_TRIPS for bounds in ranges)
    elif op.name == "scf.parallel":
        rank = len(op.regions[0].blocks[0].arguments)
        bounds = [constant_number(operand) for operand in list(op.operands)[: 3 * rank]]
        return math.prod(_count(*bounds[axis::rank]) for axis in range(rank))
    else:
        return _UNKNOWN_TRIPS if op.name in ("scf.while", "affine.parallel") else 1
    return _count(*bounds)


def _count(low: float | None, high: float | None, step: float | None) -> int:
    if low is None or high is None or not step:
        return _UNKNOWN_TRIPS
    return max(0, math.ceil((high - low) / step))
