"""Puts a run-time check on every op that allocates, frees, accesses or can trap.

An op that touches memory and has no guard here is a gap.
"""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, walk
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards.dialects import GUARDS, evaluated, lifetimes, linalg
from mlirguard.jit.guards.state import Guarding
from mlirguard.ops import Role
from mlirguard.results import GapKind

__all__ = ["Guarding", "guard_function"]


def _needs_a_guard(op: Op) -> bool:
    facts = ops.facts(op.name)
    makes_a_buffer = facts.allocates is not None or facts.role is Role.GLOBAL
    return (
        makes_a_buffer
        or facts.can_free
        or facts.role is Role.CALL
        or bool(facts.reads(op) or facts.writes(op))
    )


def guard_function(guarding: Guarding, function: Op) -> None:
    inside = walk(function)
    guarding.begin(function, inside)
    structured = []
    # Inner ops first, since lowering a linalg op copies its body.
    for op in reversed(inside):
        guard = (
            evaluated.guard
            if ops.facts(op.name).is_opaque
            else lifetimes.user_guard(op) or GUARDS.get(op.name)
        )
        if guard is not None:
            with b.at(op):
                guard(guarding, op)
        elif ops.role(op) is Role.STRUCTURED:
            structured.append(op)
        elif _needs_a_guard(op):
            raise refusal(op, "touches memory, and has no guard", GapKind.UNKNOWN_OP)
    guarding.replace.finish()
    for op in structured:
        with b.at(op):
            linalg.lower(guarding, op)
        op.erase()
