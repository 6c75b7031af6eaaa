"""OpenMP and gpu.launch. A region is followed for any number of threads, each with a pool of its own."""

from __future__ import annotations

import functools

from mlirguard.lifetimes import loops, ownership
from mlirguard.lifetimes.dialects.table import no_rule, plain_access, run_unbound, transfer
from mlirguard.lifetimes.domain.values import Storage
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node, nested
from mlirguard.ops import Role
from mlirguard.results import Rule

# A thread runs any number of a shared loop's iterations.
transfer("omp.wsloop", "omp.simd", "omp.loop_nest", "omp.sections")(plain_access)


@transfer(Role.THREADS)
def threads(machine: Machine, node: Node) -> None:
    ownership.access(machine, node)
    body = functools.partial(run_unbound, machine, node.regions[0])
    loops.run_repeatedly(machine, node, lambda: loops.run_in_own_pool(machine, node, body))


@transfer("omp.master", "omp.masked", "omp.single", "omp.section")
def one_thread(machine: Machine, node: Node) -> None:
    if _frees_for_all(machine, node):
        no_rule(machine, node)
        return
    ownership.access(machine, node)
    chosen = machine.scalars.unknown_flag()
    if node.name == "omp.master":
        # Each of these in a team chooses the same thread.
        chosen = machine.setting.cache.setdefault(("master", machine.parallel), chosen)
    if when := machine.logic.both(machine.when, chosen):
        with machine.entering(node, "the thread that runs it", when):
            run_unbound(machine, node.regions[0])


def _frees_for_all(machine: Machine, node: Node) -> bool:
    """Whether it rightly frees a shared buffer. Threads are not counted, so that would seem to repeat."""
    freed = [value for inner in nested(node.regions[0]) if inner.facts.can_free for value in inner.operands]
    keeps_order = Rule.LIFO_ORDER not in machine.setting.ignored
    return machine.parallel is not None and any(
        buffer.born < machine.parallel[1] and not (keeps_order and buffer.storage is Storage.POOL)
        for buffer in ownership.buffers_behind(machine, [value for value in freed if value in machine.values])
    )
