"""Tasks and kernels. Each is followed where it starts, and its buffers must then last until it is awaited."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir.bindings import Op, walk
from mlirguard.ir.locations import describe
from mlirguard.ir.structure import around
from mlirguard.ir.types import is_memref
from mlirguard.lifetimes import loops, ownership
from mlirguard.lifetimes.dialects.awaiting import Awaiting
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.bdd import FALSE
from mlirguard.lifetimes.findings.faults import Fault
from mlirguard.lifetimes.machine import Machine, Transfer
from mlirguard.lifetimes.regions import run_region
from mlirguard.model.program import Node
from mlirguard.ops import Role
from mlirguard.ops.dialects.gpu import is_workgroup_memory
from mlirguard.results import GapKind, Rule


def with_late_uses(rule: Transfer) -> Transfer:
    """`rule`, for an op that may go on after the next one has started."""

    def checked(machine: Machine, node: Node) -> None:
        if Awaiting not in machine.setting.cache:
            machine.setting.cache[Awaiting] = Awaiting(machine.setting.flow)
        clash = machine.setting.cache[Awaiting].first_clash(node)
        if clash is not None and clash.operand is not None:
            for buffer, when in machine.cases(clash.operand).items():
                if buffer.storage in ownership.FREEABLE:
                    when = machine.logic.both(when, machine.when)
                    machine.report(
                        Fault(Rule.USE_AFTER_FREE, node, buffer, when, clash.operand, freed_by=clash.end)
                    )
        elif clash is not None:
            machine.give_up(
                node, f"is not known to be awaited before {describe(clash.end.op)} ends its buffer"
            )
        rule(machine, node)

    return checked


def lasts_for_its_block(op: Op) -> bool:
    """Whether a kernel allocates or frees workgroup memory here, which needs no free and has no pool."""
    buffers = [*op.results, *op.operands] if ops.role(op) in (Role.ALLOCATION, Role.FREE) else []
    if not buffers or not is_memref(buffers[0].type) or not is_workgroup_memory(buffers[0].type):
        return False
    return any(outer.name in ("gpu.launch", "gpu.func") for outer in around(op))


@transfer(Role.TASK)
def execute(machine: Machine, node: Node) -> None:
    program = machine.program
    handed = {to: source for source, to in program.handed_on(node) if program.references([to])}
    arguments = [
        machine.get(handed[to]) if to in handed else machine.unknown(to) for to in node.body.arguments
    ]
    machine.forget(node.results)

    def at_exit(last: Node) -> None:
        for source, to in program.handed_on(last):
            if program.references([to]):
                machine.values[to] = machine.get(source)

    loops.run_in_own_pool(machine, node, lambda: run_region(machine, node.regions[0], arguments, (), at_exit))


@transfer("async.await")
def await_op(machine: Machine, node: Node) -> None:
    machine.forget(node.results)
    for result in machine.program.references(node.results):
        machine.values[result] = machine.get(node.operands[0])


@transfer(Role.SIGNAL, "async.runtime.await", "async.runtime.await_and_resume", "gpu.dynamic_shared_memory")
def signal(machine: Machine, node: Node) -> None:
    machine.forget(node.results)


@transfer("async.runtime.store")
def store(machine: Machine, node: Node) -> None:
    stored = ownership.buffers_behind(machine, node.operands[:1])
    ownership.lose_sight(machine, node, stored, "puts a buffer where it cannot be followed")


@transfer("async.runtime.is_error")
def is_error(machine: Machine, node: Node) -> None:
    """Only an assertion that fails sets an error, and such a run is followed no further."""
    machine.values[node.results[0]] = FALSE


@transfer(Role.LAUNCH)
def launch(machine: Machine, node: Node) -> None:
    """A kernel that neither allocates nor frees only uses its operands."""
    ownership.access(machine, node)
    machine.forget(node.results)
    for op in walk(machine.program.symbols[node.attribute("kernel").value[0]]):
        facts = ops.facts(op.name)
        if facts.role is Role.UNKNOWN:
            machine.give_up(node, f"runs {describe(op)}, which has no rule", kind=GapKind.UNKNOWN_OP)
        elif (facts.can_free or facts.allocates is ops.Storage.HEAP) and not lasts_for_its_block(op):
            reason = f"runs {describe(op)}, and the heap of an outlined kernel is not followed"
            machine.give_up(node, reason, ownership.buffers_behind(machine, node.operands))
