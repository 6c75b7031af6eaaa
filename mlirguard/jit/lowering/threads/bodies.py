"""The runtime checks a linalg op by its operands. One whose body may race too becomes a parallel loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, walk
from mlirguard.ir.structure import around
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.guards.structured import read_structured, write_loops
from mlirguard.jit.lowering.threads.regions import parallel_loop
from mlirguard.ops import Role


def expose_bodies(module: Module, sites: Sites) -> bool:
    """False if no op needed it."""
    everything = walk(module.operation)
    found = {
        whole
        for op in everything
        if ops.role(op) in (Role.LOAD, Role.STORE, Role.COPY, Role.STRUCTURED)
        for whole in around(op.parent)
        if ops.role(whole) is Role.STRUCTURED and _may_race(op, whole)
    }
    # Inner ones first, since rewriting an op erases those in its body.
    for op in [op for op in reversed(everything) if op in found]:
        with b.at(op):
            _write_parallel_loop(op)
        sites.remember(op)
        op.erase()
    return bool(found)


def _may_race(access: Op, whole: Op) -> bool:
    from mlirguard.jit.races.dialects.footprints import origin_of

    facts = ops.facts(whole.name)
    written = {origin_of(whole.operands[position]) for position in facts.writes(whole)}
    read = {origin_of(access.operands[position]) for position in ops.facts(access.name).reads(access)}
    return bool(
        facts.parallel_dimensions(whole) and (ops.facts(access.name).writes(access) or written & read)
    )


def _write_parallel_loop(op: Op) -> None:
    structured, parallel = read_structured(op), list(ops.facts(op.name).parallel_dimensions(op))
    count = len(parallel)

    def nest(sizes: Sequence[b.Index], body: Callable[[list[b.Index]], None]) -> None:
        parallel_loop([[0] * count, sizes[:count], [1] * count], lambda outer: b.nest(sizes, body, outer))

    order = parallel + [loop for loop in range(len(structured.bounds)) if loop not in parallel]
    write_loops(structured, order, nest=nest)
