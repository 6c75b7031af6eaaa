"""Lets the repair work on the user's own functions and allocators, and gives their ops back."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard import lifetimes, ops
from mlirguard.flow import own_pools
from mlirguard.flow.buffer_flow import DirectCalls, ProgramFlow
from mlirguard.flow.buffer_ops import released_by
from mlirguard.ir.bindings import Module, Op, children, clone, ir, walk
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.locations import describe
from mlirguard.ir.properties import recreated, with_properties
from mlirguard.ir.structure import producer
from mlirguard.ir.symbols import functions
from mlirguard.ops import Role, own
from mlirguard.support.errors import Unsupported

_NAME = "mlirguard.name"


def has_own_functions(module: Module) -> bool:
    return any(op.name in own.COUNTERPARTS for op in children(module.body))


def on_a_copy(module: Module, repair: Callable[[Module], int]) -> int:
    """Repair a copy whose functions are those of `func`. If that raises, `module` is as it was."""
    copy = clone(module)
    for op in reversed(walk(copy.operation)):
        if op.name in own.COUNTERPARTS:
            recreated(
                op, own.COUNTERPARTS[op.name], with_properties(op) | {_NAME: ir.StringAttr.get(op.name)}
            )
    moved = repair(copy)
    for op in reversed(walk(copy.operation)):
        if _NAME in op.attributes:
            attributes = attributes_of(op)
            recreated(op, attributes.pop(_NAME).value, attributes)
    copy.operation.verify()
    for op in reversed(list(children(module.body))):
        op.erase()
    for op in list(children(copy.body)):
        module.body.append(op)
    return moved


def in_own_pools(module: Module, repair: Callable[[], int], notes: list[str]) -> int:
    """A buffer that no order can keep in its pool, such as a result, goes to `memref.alloc`."""
    with own_pools.as_one_pool(module):
        moved = repair()
        graph = DirectCalls(functions(module))
        entries = graph.entries()
        on_heap = set(lifetimes.heap_allocations(module, entries))
        pools = _pools_of_sites_and_frees(ProgramFlow(graph.flows(entries)), on_heap)
    for op, pool in pools.items():
        if not pool and own_pools.pool_of(op) and ops.role(op) is Role.ALLOCATION:
            notes.append(
                f"mlirguard-lifo took a buffer out of its pool, which cannot hold it: {describe(op)}"
            )
        own_pools.restore(op, pool)
    return moved


def _pools_of_sites_and_frees(program: ProgramFlow, on_heap: set[Op]) -> dict[Op, int]:
    flows = program.flows.values()
    pools = {site: 0 if site in on_heap else own_pools.pool_of(site) for flow in flows for site in flow.sites}
    for flow in flows:
        for free in (free for free in flow.releases if free not in pools):
            origins = (origin for value in released_by(free) for origin in program.resolve(flow, value))
            found = {pools[site] for site in map(producer, origins) if site is not None and site in pools}
            if len(found) > 1 or (any(found) and len(free.operands) > 1):
                raise Unsupported(f"{describe(free)} would free buffers of several allocators")
            pools[free] = found.pop() if found else own_pools.pool_of(free)
    return pools
