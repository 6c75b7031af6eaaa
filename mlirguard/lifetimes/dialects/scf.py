"""Structured control flow."""

from __future__ import annotations

from mlirguard.lifetimes import effects, loops
from mlirguard.lifetimes.dialects.table import no_rule, plain_access, transfer
from mlirguard.lifetimes.loops import Counter, Loop
from mlirguard.lifetimes.machine import Edge, Machine
from mlirguard.lifetimes.regions import run_branches, run_region, switch_conditions
from mlirguard.model.program import Node

transfer("scf.reduce", "scf.reduce.return", "scf.forall.in_parallel")(plain_access)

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
        run_branches(
            machine,
            node,
            list(zip(names, switch_conditions(machine, node.operands[0], numbers), strict=True)),
        )
    else:
        run_branches(machine, node, None)


@transfer("scf.execute_region")
def execute_region(machine: Machine, node: Node) -> None:
    machine.bind(node.results, run_region(machine, node.regions[0], (), node.results))


@transfer("scf.for")
def for_op(machine: Machine, node: Node) -> None:
    if node in machine.relevance.controls:
        lower, upper, step = map(machine.cases, node.operands[:3])
        signed = node.attribute("unsignedCmp") is None
        loops.run_for(machine, node, Counter(node.body.arguments[0], lower, upper, step, signed))
    else:
        loops.run_unfollowed(machine, node)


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


@transfer("scf.forall")
def forall(machine: Machine, node: Node) -> None:
    shared = node.body.arguments[len(node.body.arguments) - len(node.results) :]
    for targets in (shared, node.results):
        machine.bind(targets, machine.read(effects.initial_values(node), targets))
    if node not in machine.relevance.controls:
        loops.run_unfollowed(machine, node)
        return
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    bounds = [
        machine.mixed(node.numbers(name), group) for name, group in zip(names, node.segments(), strict=False)
    ]
    loops.run_parallel(machine, node, list(map(Counter, node.body.arguments, *bounds)))


@transfer("scf.parallel")
def parallel(machine: Machine, node: Node) -> None:
    if machine.program.references(node.results):
        no_rule(machine, node)
    elif node in machine.relevance.controls:
        bounds = [[machine.cases(value) for value in group] for group in node.segments()[:3]]
        loops.run_parallel(machine, node, list(map(Counter, node.body.arguments, *bounds)))
    else:
        loops.run_unfollowed(machine, node)
    machine.forget(node.results)
