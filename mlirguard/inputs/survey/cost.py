"""Estimates what one run costs, from the IR alone, so that a seed always gives the same trials."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from mlirguard import ops
from mlirguard.inputs.survey.sums import ShapeOf, loop_extents
from mlirguard.ir.bindings import Op, Value, children
from mlirguard.model.scope import Scope, is_shaped

# In multiply-adds: making, computing or comparing an element, and interpreting one op.
ELEMENT_COST = 10
_OP_COST = 500
_UNKNOWN_TRIPS = 4

NumberOf = Callable[[Value], int | None]


def run_cost(
    scope: Scope, shape_of: ShapeOf, number_of: NumberOf, unknown_trips: int = _UNKNOWN_TRIPS
) -> int:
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
        if len(op.regions) and ops.role(op) is not ops.Role.REARRANGE:
            return _OP_COST + _trips(op, number_of, unknown_trips) * of_regions(op)
        made = (value for value in op.results if is_shaped(value) and not value.type.has_static_shape)
        return _OP_COST + sum(math.prod(shape_of(value)) for value in made)

    return of_function(scope.function)


def _trips(op: Op, number_of: NumberOf, unknown: int) -> int:
    facts = ops.facts(op.name)
    if facts.ranges is None:
        return unknown if facts.role is ops.Role.LOOP else 1

    def value_of(bound: ops.Bound, extreme: Callable[[Iterable[int]], int] = min) -> int | None:
        inputs = [number_of(op.operands[position]) for position in bound.positions]
        try:
            return None if None in inputs else int(extreme(bound.map.apply(*inputs)))
        except ZeroDivisionError:
            return None

    def count(span: ops.Range) -> int:
        low, high, step = value_of(span.lower, max), value_of(span.upper), value_of(span.step)
        if low is None or high is None or not step:
            return unknown
        if not span.signed:
            low, high = low % (1 << 64), high % (1 << 64)
        return max(0, -((low - high) // step))

    return math.prod(map(count, facts.ranges(op)))
