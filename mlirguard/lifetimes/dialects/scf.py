"""Structured control flow. Counted loops are in `affine.py`."""

from __future__ import annotations

from mlirguard.lifetimes import loops, ownership
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.loops import Loop
from mlirguard.lifetimes.machine import Edge, Machine
from mlirguard.lifetimes.regions import run_branches, run_region, switch_conditions
from mlirguard.model.program import Node
from mlirguard.ops import Role

_TEST, _DONE = "test", "done"


@transfer("scf.if")
def if_op(machine: Machine, node: Node) -> None:
    if node in machine.relevance.controls:
        flag = machine.flag(node.operands[0])
        run_branches(machine, node, [("the then branch", flag), ("the else branch", flag ^ 1)])
    else:
        run_branches(machine, node, None)


@transfer("scf.index_switch")
def index_switch(machine: Machine, node: Node) -> None:
    if node in machine.relevance.controls:
        numbers = node.numbers("cases")
        names = ["the default case", *(f"case {number}" for number in numbers)]
        conditions = switch_conditions(machine, node.operands[0], numbers)
        run_branches(machine, node, list(zip(names, conditions, strict=True)))
    else:
        run_branches(machine, node, None)


@transfer(Role.SCOPE)
def scope(machine: Machine, node: Node) -> None:
    start = len(machine.memory.stack)
    certainty = Certainty.POSSIBLE if node.facts.is_masked else Certainty.CERTAIN
    with machine.entering(node, "", machine.when, certainty):
        machine.bind(node.results, run_region(machine, node.regions[0], (), node.results))
    if node.facts.ends_stack_buffers:
        ownership.end_stack_scope(machine, node.body.nodes[-1], start)


@transfer("scf.while")
def while_op(machine: Machine, node: Node) -> None:
    if node not in machine.relevance.controls:
        loops.run_unfollowed(machine, node)
        return
    logic = machine.logic
    before, after = node.regions[0][0], node.regions[1][0]
    condition, *passed = before.nodes[-1].operands

    def iteration(edges: list[Edge]) -> tuple[list[Edge], list[Edge]]:
        machine.when = logic.any_of(edge.when for edge in edges)
        machine.bind(before.arguments, machine.merged(edges, len(before.arguments)))
        machine.run(before)
        flag = machine.flag(condition)
        leaving = [Edge(_DONE, logic.unless(machine.when, flag), machine.read(passed, node.results))]
        machine.when = logic.both(machine.when, flag)
        if not machine.when:
            return [], leaving
        machine.bind(after.arguments, machine.read(passed, after.arguments))
        machine.run(after)
        return [Edge(_TEST, machine.when, machine.read(after.nodes[-1].operands, before.arguments))], leaving

    loop = Loop(node, [before, after], iteration, {_TEST: before.arguments, _DONE: node.results}.__getitem__)
    exits = loops.run_loop(
        machine, loop, [Edge(_TEST, machine.when, machine.read(node.operands, before.arguments))]
    )
    machine.bind(node.results, machine.merged(exits, len(node.results)))
