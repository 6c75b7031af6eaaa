"""Whether a function only reads a tensor or a memref, so that it needs no copy."""

from __future__ import annotations

from mlirguard.ops import Role
from mlirguard.reference.program import Routine

# These keep no alias of an operand, not even once they are folded.
_ACCESSES = (Role.ALLOCATION, Role.COPY, Role.LOAD, Role.SHAPE_QUERY, Role.STRUCTURED)


def is_only_read(function: Routine, slot: int) -> bool:
    """False if unsure."""
    pending, seen = [(function, slot)], set()
    while pending:
        function, slot = place = pending.pop()
        if place in seen:
            continue
        seen.add(place)
        for user, position in function.users.get(slot, ()):
            facts = user.facts
            if facts.role is Role.CALL and facts.symbol:
                if user.callee is not None:
                    pending.append((user.callee, user.callee.blocks[0].arguments[position]))
            elif facts.view and position == 0:
                pending.append((function, user.results[0]))
            elif facts.role not in _ACCESSES or position in (
                *facts.writes(user.mlir),
                *facts.frees(user.mlir),
            ):
                return False
    return True
