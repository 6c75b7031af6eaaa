"""Branches between blocks."""

from __future__ import annotations

from mlirguard.ir.bindings import Op
from mlirguard.ops.entries import Facts, Role, Targets, enter


def _to_successors(op: Op) -> Targets:
    return [[argument for block in op.successors for argument in block.arguments]]


for _dialect in ("cf", "llvm"):
    enter(_dialect, "br", Facts(Role.JUMP, enters=_to_successors))
    enter(_dialect, "cond_br", Facts(Role.TWO_WAY_BRANCH, enters=_to_successors))
    enter(_dialect, "switch", Facts(Role.SWITCH, enters=_to_successors))
enter("cf", "assert", Facts(Role.ASSERT))
