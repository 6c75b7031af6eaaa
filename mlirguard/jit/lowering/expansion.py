"""Rewrites the ops that have no guard of their own into ops that do. No step here drops dead code."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Module, Op, walk
from mlirguard.ir.editing import Replacements
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.guards.structured import read_structured, write_loops
from mlirguard.jit.lowering import passes
from mlirguard.jit.lowering.dialects import EXPANSIONS, affine
from mlirguard.jit.summary import Summary
from mlirguard.ops import Role


def expand(module: Module, summary: Summary, sites: Sites) -> None:
    if summary.has("affine"):
        for op in walk(module.operation):
            if ops.role(op) in (Role.LOAD, Role.STORE):
                sites.remember(op)
            if ops.dialect_of(op.name) == "affine":
                affine.round_up_remainders(op)
    passes.lower_loops(module, summary)
    replace = Replacements()
    # Inner ops first, since expanding an outer one copies them.
    for op in reversed(walk(module.operation)):
        if op.name in EXPANSIONS:
            with b.at(op):
                results = EXPANSIONS[op.name](op)
            if results is not None:
                if ops.dialect_of(op.name) == "linalg":
                    sites.remember(op)
                replace(op, results)
        elif ops.role(op) is Role.STRUCTURED and not _is_linear(op):
            # What was replaced inside its body must be gone before that is copied.
            replace.finish()
            with b.at(op):
                write_loops(read_structured(op))
            sites.remember(op)
            replace(op)
    replace.finish()


def _is_linear(op: Op) -> bool:
    return all(None not in each.linear for each in indexing_maps(op))
