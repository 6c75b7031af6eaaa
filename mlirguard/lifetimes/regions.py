"""Runs regions, whose blocks may form any graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.values import Value, constant
from mlirguard.lifetimes.loops import Loop, run_loop
from mlirguard.lifetimes.machine import Edge, Machine
from mlirguard.model.program import Block, Node, nested
from mlirguard.ops import Role
from mlirguard.results import GapKind
from mlirguard.support.records import dataclass

_EXIT = "exit"


@dataclass(eq=False)
class _Cycle:
    """Blocks that can all reach each other."""

    blocks: list[Block]
    heads: set[Block]
    # The blocks in an order to run them in, once the edges to the heads are cut.
    body: list[Block | _Cycle]
    # Values that are defined in the cycle and used after it. Every edge that leaves carries them.
    escaping: list[int]


def run_region(
    machine: Machine,
    region: Sequence[Block],
    arguments: Sequence[Value],
    results: Sequence[int],
    at_exit: Callable[[Node], None] | None = None,
) -> list[Value]:
    """Run a region, and give what it yields for `results`. `at_exit` sees each terminator that leaves it."""
    if not region:
        return []
    walk = _Walk(machine, results, at_exit)
    if len(region) == 1 and not region[0].nodes[-1].successors:
        machine.bind(region[0].arguments, arguments)
        leaving = walk.finish(region[0])
    else:
        key = ("order", region[0])
        if key not in machine.setting.cache:
            machine.setting.cache[key] = _order(_users(region), region, {region[0]}, set())
        outer = machine.when
        leaving = walk.run(machine.setting.cache[key], [Edge(region[0], outer, arguments)], set())
        machine.when = outer
    return machine.merged(leaving, len(results))


def run_branches(machine: Machine, node: Node, conditions: Sequence[tuple[str, Condition]] | None) -> None:
    """Run one region of `node`, each under its condition; without conditions, run them all."""
    edges = []
    for position, region in enumerate(node.regions):
        if conditions is None:
            turn, when, certainty = "a branch", machine.when, Certainty.POSSIBLE
        else:
            turn, when = conditions[position][0], machine.logic.both(machine.when, conditions[position][1])
            certainty = Certainty.CERTAIN
        if when and region:
            with machine.entering(node, turn, when, certainty):
                edges.append(Edge(_EXIT, when, run_region(machine, region, (), node.results)))
    machine.bind(node.results, machine.merged(edges, len(node.results)))


def switch_conditions(machine: Machine, value: int, numbers: Sequence[int]) -> list[Condition]:
    """The default's condition, then that of each case."""
    cases, width = machine.cases(value), machine.program.widths[value]
    conditions = [machine.scalars.equal(cases, constant(number), width) for number in numbers]
    return [machine.logic.any_of(conditions) ^ 1, *conditions]


class _Walk:
    def __init__(
        self, machine: Machine, results: Sequence[int], at_exit: Callable[[Node], None] | None
    ) -> None:
        self._machine = machine
        self._results = results
        self._at_exit = at_exit

    def run(self, order: list[Block | _Cycle], entries: list[Edge], heads: set[Block]) -> list[Edge]:
        """Run blocks in order. Gives the edges to `heads` and to whatever is not among the blocks."""
        machine = self._machine
        arriving: dict[Hashable, list[Edge]] = defaultdict(list)
        for edge in entries:
            arriving[edge.target].append(edge)
        leaving: list[Edge] = []
        for item in order:
            if isinstance(item, _Cycle):
                edges = [edge for block in item.blocks for edge in arriving.pop(block, ())]
                edges = self._run_cycle(item, edges) if edges else []
            elif edges := arriving.pop(item, []):
                machine.when = machine.logic.any_of(edge.when for edge in edges)
                machine.bind(item.arguments, machine.merged(edges, len(item.arguments)))
                edges = self.finish(item)
            for edge in edges:
                (leaving if edge.target in heads else arriving[edge.target]).append(edge)
        return leaving + [edge for edges in arriving.values() for edge in edges]

    def finish(self, block: Block) -> list[Edge]:
        machine = self._machine
        machine.run(block)
        last = block.nodes[-1]
        if last.role is Role.UNREACHABLE:
            machine.stop(machine.when)
            return []
        if not last.successors:
            if self._at_exit:
                self._at_exit(last)
            yielded = last.operands[: len(self._results)]
            if len(yielded) < len(self._results):
                machine.give_up(last, "is a terminator with no rule", kind=GapKind.UNKNOWN_OP)
                return [Edge(_EXIT, machine.when, [machine.unknown(value) for value in self._results])]
            return [Edge(_EXIT, machine.when, machine.read(yielded, self._results))]
        edges = []
        for (target, values), condition in zip(last.branches(), self._conditions(last), strict=True):
            if when := machine.logic.both(machine.when, condition):
                known = len(values) == len(target.arguments)
                passed = (
                    machine.read(values, target.arguments)
                    if known
                    else map(machine.unknown, target.arguments)
                )
                edges.append(Edge(target, when, list(passed)))
        return edges

    def _conditions(self, branch: Node) -> list[Condition]:
        machine = self._machine
        if branch.role is Role.JUMP:
            return [TRUE]
        if branch.role is Role.SUSPEND:
            return [FALSE, TRUE, FALSE]
        if branch.role is Role.TWO_WAY_BRANCH:
            return [machine.flag(branch.operands[0]), machine.flag(branch.operands[0]) ^ 1]
        if branch.role is Role.SWITCH:
            return switch_conditions(machine, branch.operands[0], branch.numbers("case_values"))
        buffers = ownership.buffers_behind(machine, branch.operands)
        machine.give_up(branch, "is a branch with no rule", buffers, GapKind.UNKNOWN_OP)
        choice = (machine.scalars.symbol(64), 0)
        taken = [machine.scalars.within(choice, i, i, 64) for i in range(1, len(branch.successors))]
        return [machine.logic.any_of(taken) ^ 1, *taken]

    def _run_cycle(self, cycle: _Cycle, entries: list[Edge]) -> list[Edge]:
        machine = self._machine
        escaping = [value for value in cycle.escaping if machine.matters(value)]

        def own(target: Hashable) -> Sequence[int]:
            return target.arguments if isinstance(target, Block) else self._results

        def slots(target: Hashable) -> Sequence[int]:
            return own(target) if target in cycle.heads else [*escaping, *own(target)]

        def iteration(edges: list[Edge]) -> tuple[list[Edge], list[Edge]]:
            machine.bind(escaping, [None] * len(escaping))
            edges = self.run(cycle.body, edges, cycle.heads)
            defined = [machine.values[value] for value in escaping]
            leaving = [e._replace(values=[*defined, *e.values]) for e in edges if e.target not in cycle.heads]
            return [edge for edge in edges if edge.target in cycle.heads], leaving

        head = next(block for block in cycle.blocks if block in cycle.heads)
        exits = run_loop(machine, Loop(head.nodes[-1], cycle.blocks, iteration, slots), entries)
        machine.bind(escaping, machine.merged(exits, len(escaping)))
        return [edge._replace(values=edge.values[len(escaping) :]) for edge in exits]


def _order(
    users: dict[int, set[Block]], blocks: Sequence[Block], roots: set[Block], cut: set[Block]
) -> list[Block | _Cycle]:
    """The blocks that `roots` reach, each after those that lead to it. Edges into `cut` do not count."""
    inside = set(blocks) - cut

    def successors(block: Block) -> list[Block]:
        return [target for target in block.nodes[-1].successors if target in inside]

    components = _components([block for block in blocks if block in roots], successors)
    number = {block: position for position, component in enumerate(components) for block in component}
    entered = roots | {to for block in number for to in successors(block) if number[to] != number[block]}
    order: list[Block | _Cycle] = []
    for members in components:
        if len(members) == 1 and members[0] not in successors(members[0]):
            order.append(members[0])
            continue
        heads, own = entered.intersection(members), set(members)
        escaping = [
            value for block in members for value in _defined(block) if not users.get(value, own) <= own
        ]
        order.append(_Cycle(members, heads, _order(users, members, heads, heads), escaping))
    return order


def _defined(block: Block) -> list[int]:
    return [*block.arguments, *(result for node in block.nodes for result in node.results)]


def _users(region: Sequence[Block]) -> dict[int, set[Block]]:
    """The blocks of a region that use each value, in their own ops or in nested ones."""
    users: dict[int, set[Block]] = defaultdict(set)
    for block in region:
        for node in nested([block]):
            for value in node.operands:
                users[value].add(block)
    return users


def _components(roots: Sequence[Block], successors: Callable[[Block], list[Block]]) -> list[list[Block]]:
    """The strongly connected components, in topological order (Kosaraju)."""
    finished: list[Block] = []
    predecessors: dict[Block, list[Block]] = {}
    for root in roots:
        path: list[tuple[Block, Iterator[Block]]] = []
        if root not in predecessors:
            predecessors[root] = []
            path.append((root, reversed(successors(root))))
        while path:
            block, rest = path[-1]
            target = next(rest, None)
            if target is None:
                finished.append(path.pop()[0])
                continue
            if target not in predecessors:
                path.append((target, reversed(successors(target))))
            predecessors.setdefault(target, []).append(block)
    components = []
    placed: set[Block] = set()
    for start in reversed(finished):
        if start not in placed:
            placed.add(start)
            members = [start]
            for block in members:
                fresh = dict.fromkeys(source for source in predecessors[block] if source not in placed)
                placed.update(fresh)
                members += fresh
            components.append(members)
    return components
