"""The blocks that a run of an entry may leave out."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Block, Op
from mlirguard.model.scope import Scope, constant_number
from mlirguard.ops import Bound, Role


class OptionalBlock(NamedTuple):
    owner: Op
    region: int
    # None for an `else` that is not written.
    block: Block | None
    # Branches lead to it. Otherwise it starts its region, and `owner` decides whether that runs.
    is_successor: bool = False


def optional_blocks(scope: Scope) -> list[OptionalBlock]:
    """Outer ones come first, and a copy of the module gives the same order."""
    holders = set(ops.names(Role.CHOICE, Role.LOOP, Role.SCOPE, Role.THREADS, Role.FUNCTION))
    found = []
    for op in (op for op in scope.ops if op.name in holders):
        for number, region in enumerate(op.regions):
            first, others = next(iter(region.blocks), None), list(region.blocks)[1:]
            if ops.role(op) is Role.CHOICE or (first is not None and _may_be_skipped(op, number)):
                found.append(OptionalBlock(op, number, first))
            found += [OptionalBlock(op, number, block, is_successor=True) for block in others]
    return found


def _may_be_skipped(op: Op, region: int) -> bool:
    facts = ops.facts(op.name)
    if facts.role is not Role.LOOP or facts.ranges is None:
        return facts.role is Role.LOOP and region > 0
    for span in facts.ranges(op):
        lower, upper = _constants(op, span.lower), _constants(op, span.upper)
        if not lower or not upper or not 0 <= max(lower) < min(upper):
            return True
    return False


def _constants(op: Op, bound: Bound) -> tuple[int, ...]:
    numbers = [constant_number(op.operands[position]) for position in bound.positions]
    try:
        return () if None in numbers else bound.map.apply(*numbers)
    except ZeroDivisionError:
        return ()
