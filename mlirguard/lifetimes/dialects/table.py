"""The table of transfer rules, and what becomes of an op that has none."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.values import UNTRACKED, Storage
from mlirguard.lifetimes.loops import run_repeatedly
from mlirguard.lifetimes.machine import Machine, Transfer
from mlirguard.lifetimes.regions import run_region
from mlirguard.model.program import Block, Kind, Node, nested
from mlirguard.ops import Role
from mlirguard.results import GapKind

_RULES: dict[str | Role, Transfer] = {}


def transfer(*keys: str | Role) -> Callable[[Transfer], Transfer]:
    """Make a function the rule for these ops. An op's own rule comes before that of its role."""

    def register(rule: Transfer) -> Transfer:
        _RULES.update(dict.fromkeys(keys, rule))
        return rule

    return register


def rule_for(node: Node) -> Transfer:
    return _RULES.get(node.name) or _RULES.get(node.role, no_rule)


def no_rule(machine: Machine, node: Node) -> None:
    """The proof goes on, without the buffers that the op may touch."""
    program = machine.program
    inside = node.walk()
    values = [value for one in inside for value in (*one.operands, *one.results)]
    reached = ownership.buffers_behind(machine, [value for value in values if value in machine.values])
    names_buffers = not all(map(program.is_tensor, program.references(values)))
    if names_buffers or set(reached) - {UNTRACKED} or any(inner.role is Role.CALL for inner in inside):
        machine.give_up(node, "has no rule, and may touch a buffer", reached, GapKind.UNKNOWN_OP)
    machine.forget(node.results)


@transfer(Role.VIEW)
def view(machine: Machine, node: Node) -> None:
    """Making a view reads no element of its buffer, so it is no use of that."""
    for position in node.facts.reads(node.op):
        for operand in machine.program.references([node.operands[position]]):
            ownership.use(machine, node, operand)
    machine.forget(node.results)
    if machine.program.references(node.results[:1]) and machine.program.references(node.operands[:1]):
        machine.values[node.results[0]] = machine.get(node.operands[0])


@transfer(Role.STRUCTURED, Role.COMPUTE, Role.REARRANGE, Role.EMPTY, Role.POSITION, Role.ATOMIC, Role.COPY)
@transfer(Role.HINT, Role.WAIT, Role.PRINT, Role.YIELD)
def plain_access(machine: Machine, node: Node) -> None:
    """An op that only uses its operands, and runs its regions any number of times."""
    program = machine.program
    results = program.references(node.results)
    buffers = [result for result in results if not (program.is_tensor(result) or program.is_pointer(result))]
    if buffers and not node.facts.is_opaque:
        no_rule(machine, node)
        return
    if kept := _stored_references(machine, node):
        stored = ownership.buffers_behind(machine, kept)
        ownership.lose_sight(machine, node, stored, "puts a buffer or a pointer where it cannot be followed")
    ownership.doubt_pointers(machine, node)
    ownership.access(machine, node)
    for region in node.regions:
        if _has_effects(machine, region):
            run_repeatedly(machine, node, functools.partial(run_unbound, machine, region))
    machine.forget(node.results)
    for result in buffers:
        ownership.allocate(machine, node, result, Storage.HEAP)
    for result in filter(program.is_tensor, results):
        destinations = [operand for operand, to in machine.setting.flow.destinations(node) if to == result]
        ownership.make_tensor(machine, node, result, destinations)


def _stored_references(machine: Machine, node: Node) -> list[int]:
    """The memrefs and pointers that the op takes as data, and does not access."""
    program = machine.program
    if node.role not in (Role.STORE, Role.ATOMIC, Role.REARRANGE, Role.YIELD):
        return []
    accessed = {*node.facts.writes(node.op), *node.facts.reads(node.op)}
    return [
        value
        for position, value in enumerate(node.operands)
        if position not in accessed
        and program.kinds[value] is Kind.REFERENCE
        and not program.is_tensor(value)
    ]


def _has_effects(machine: Machine, region: list[Block]) -> bool:
    """Most regions of such ops compute on scalars alone, and need not be run."""
    if not region:
        return False
    key = ("has effects", region[0])
    if key not in machine.setting.cache:
        machine.setting.cache[key] = any(
            node.role in (Role.CALL, Role.ASSERT, Role.UNREACHABLE)
            or machine.program.references([*node.operands, *node.results])
            for node in nested(region)
        )
    return bool(machine.setting.cache[key])


def run_unbound(machine: Machine, region: list[Block]) -> None:
    """Run a region whose arguments are not known."""
    if region[0].nodes:
        arguments = [machine.unknown(value) for value in region[0].arguments]
        run_region(machine, region, arguments, (), lambda last: rule_for(last)(machine, last))
