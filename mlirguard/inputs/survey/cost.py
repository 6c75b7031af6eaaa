"""Estimates what one run costs, from the IR alone, so that a seed always gives the same trials."""

from __future__ import annotations

import math

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.inputs.survey.sums import ShapeOf, loop_extents
from mlirguard.ir.bindings import Op, children
from mlirguard.model.scope import Scope, constant_number

# In multiply-adds: making, computing or comparing an element, and interpreting one op.
ELEMENT_COST = 10
_OP_COST = 500
_UNKNOWN_TRIPS = 4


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
        if ops.role(op) is ops.Role.STRUCTURED:
            written = math.prod(shape_of(op.operands[len(op.operands) - 1]))
            return _OP_COST + math.prod(loop_extents(op, shape_of)) + ELEMENT_COST * written
        if (callee := scope.callee(op)) is not None:
            return of_function(callee)
        return _OP_COST + (_trips(op) * of_regions(op) if len(op.regions) else 0)

    return of_function(scope.function)


def _trips(op: Op) -> int:
    facts = ops.facts(op.name)
    if facts.ranges is None or not meaning(op).is_counted:
        return _UNKNOWN_TRIPS if facts.role is ops.Role.LOOP else 1
    return math.prod(_count(op, span) for span in facts.ranges(op))


def _count(loop: Op, span: ops.Range) -> int:
    low, high, step = (_constant(loop, bound) for bound in (span.lower, span.upper, span.step))
    if low is None or high is None or not step:
        return _UNKNOWN_TRIPS
    return max(0, math.ceil((high - low) / step))


def _constant(loop: Op, bound: ops.Bound) -> float | None:
    if bound.positions and bound == ops.Bound.operand(bound.positions[0]):
        return constant_number(loop.operands[bound.positions[0]])
    first, *others = bound.map.results
    return first if isinstance(first, int) and not others else None
