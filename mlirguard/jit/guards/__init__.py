"""Puts a run-time check on every op that allocates, frees, accesses or can trap."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, walk
from mlirguard.jit.guards import accesses, constants, control, lifetimes, linalg, vectors
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.ops import Role

__all__ = ["Guarding", "guard_function"]

_GUARDS: dict[str, Guard] = {
    **accesses.GUARDS,
    **constants.GUARDS,
    **control.GUARDS,
    **lifetimes.GUARDS,
    **vectors.GUARDS,
}


def guard_function(guarding: Guarding, function: Op) -> None:
    inside = walk(function)
    guarding.begin(function, inside)
    structured = []
    # Inner ops first, since lowering a linalg op copies its body.
    for op in reversed(inside):
        guard = lifetimes.user_guard(op) or _GUARDS.get(op.name)
        if guard is not None:
            with b.at(op):
                guard(guarding, op)
        elif ops.role(op) is Role.STRUCTURED:
            structured.append(op)
    guarding.replace.finish()
    for op in structured:
        with b.at(op):
            linalg.lower(guarding, op)
        op.erase()
