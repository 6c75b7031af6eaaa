"""Follows a loop for every trip count: a few iterations exactly, then all the rest as a fixed point."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import field
from typing import Any, NamedTuple, TypeAlias

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.paths import LATER_ITERATION, Certainty
from mlirguard.lifetimes.domain.scalars import limits
from mlirguard.lifetimes.domain.values import Cases, Freedom, Value, as_constant, constant, gather
from mlirguard.lifetimes.machine import Edge, Machine
from mlirguard.lifetimes.summaries import Range, Recorder, State, freeze, restore
from mlirguard.model.program import Block, Kind, Node, nested
from mlirguard.support.records import dataclass

# Runs one iteration from the edges into it. Gives the edges to the next, and those that leave the loop.
Iteration: TypeAlias = Callable[[list[Edge]], tuple[list[Edge], list[Edge]]]

_LONGEST_UNROLLED = 1024
# The work after which a loop is no longer followed exactly.
_UNROLLING_WORK = 30_000
_CELL_UNROLLING_WORK = 2_000_000
# How many different constants a carried integer may take before it becomes a range.
_DISTINCT_CONSTANTS = 3
# What snapshots cost, in the steps that the budget counts.
_WORK_OF_A_ROUND = 40
# A period has to fit into the counter's type.
_NARROWEST_PERIODIC = 7
_HEAD, _DONE = "head", "done"


@dataclass
class Loop:
    node: Node
    blocks: Sequence[Block]
    iteration: Iteration
    # The values that an edge to each target binds.
    slots: Callable[[Any], Sequence[int]]
    trips: int | None = None
    # What to assume of some carried values, by position, once iterations are no longer told apart.
    generalized: dict[int, Range | None] = field(default_factory=dict)


def run_loop(machine: Machine, loop: Loop, entries: list[Edge]) -> list[Edge]:
    """The edges that leave the loop, for any number of trips."""
    logic = machine.logic
    exact = machine.setting.precision.exact_trips
    walks_cells = _walks_cells(machine, loop)
    # A loop that has not been left yet may have a constant trip count, and is then worth seeing out.
    to_the_end = (walks_cells or exact > 0) and (loop.trips or 0) <= _LONGEST_UNROLLED
    deadline = logic.work + (_CELL_UNROLLING_WORK if walks_cells and to_the_end else _UNROLLING_WORK)
    exits: list[Edge] = []
    done = 0
    while entries:
        wanted = done < exact or (to_the_end and not exits and done < _LONGEST_UNROLLED)
        if loop.trips != 1 and not (wanted and logic.work < deadline):
            return exits + _settle(machine, loop, entries, done)
        with machine.entering(loop.node, done, machine.when):
            entries, leaving = _iterate(loop, entries)
        exits += leaving
        done += 1
    return exits


def _iterate(loop: Loop, entries: list[Edge]) -> tuple[list[Edge], list[Edge]]:
    again, leaving = loop.iteration(entries)
    return [edge for edge in again if edge.when], [edge for edge in leaving if edge.when]


def _walks_cells(machine: Machine, loop: Loop) -> bool:
    """Whether the loop indexes a memref whose contents are followed, as `dealloc_helper` does."""
    if not machine.relevance.containers:
        return False
    key = ("walks cells", loop.blocks[0])
    if key not in machine.setting.cache:
        flow = machine.setting.flow

        def varies(node: Node) -> bool:
            memref, *indices = node.operands[node.facts.indexed :]
            fixed = all(machine.program.literal(index) is not None for index in indices)
            return not fixed and machine.relevance.follows_contents(memref)

        accesses = (node for node in nested(loop.blocks) if node in flow.loads or node in flow.stores)
        machine.setting.cache[key] = any(map(varies, accesses))
    return bool(machine.setting.cache[key])


def _settle(machine: Machine, loop: Loop, entries: list[Edge], done: int) -> list[Edge]:
    """Find every state in which an iteration can begin, and from those every state in which the loop ends."""
    logic = machine.logic
    widening = _Widening(machine, loop, entries)
    reached: dict[State, Condition] = {}
    ends: dict[State, Condition] = {}
    for edge in entries:
        start = State(edge.target, tuple(map(freeze, edge.values)))
        _add(machine, reached, widening.apply(start), edge.when)
    frontier = dict(reached)
    turn: int | str = done
    certainty = Certainty.CERTAIN
    while frontier:
        logic.spend(_WORK_OF_A_ROUND)
        recorder = Recorder(machine, loop.node)
        starts = restore(machine, loop.node, frontier, loop.slots, Freedom.DATA)
        frontier = {}
        with machine.entering(loop.node, turn, machine.when, certainty):
            again, leaving = _iterate(loop, starts)
            # What only these snapshots show, a leak, may lie on an edge that the trip count rules out.
            with machine.entering(loop.node, "", TRUE, Certainty.POSSIBLE):
                for edge in again:
                    for snapshot, when in recorder.take(
                        edge, loop.slots(edge.target), widening.unchanged(edge.target)
                    ):
                        snapshot = widening.apply(snapshot)
                        if new := logic.unless(when, reached.get(snapshot, FALSE)):
                            _add(machine, reached, snapshot, new)
                            _add(machine, frontier, snapshot, new)
                for edge in leaving:
                    for snapshot, when in recorder.take(edge, loop.slots(edge.target), recorder.keeps_old):
                        _add(machine, ends, snapshot, when)
        recorder.undo()
        turn = LATER_ITERATION
        certainty = max(certainty, Certainty.DOUBTFUL if recorder.approximated() else Certainty.POSSIBLE)
    return conclude(machine, loop.node, ends, loop.slots, logic.any_of(edge.when for edge in entries))


def conclude(
    machine: Machine,
    node: Node,
    ends: dict[State, Condition],
    slots: Callable[[Hashable], Sequence[int]],
    entered: Condition,
) -> list[Edge]:
    """Go on from all of `ends`. The paths that entered and have no end stop here."""
    if endless := machine.logic.unless(entered, machine.logic.any_of(ends.values())):
        machine.stop(endless)
        # They ride along with some other path, so that the conditions after the loop stay simple.
        for snapshot in list(ends)[:1]:
            _add(machine, ends, snapshot, endless)
    return restore(machine, node, ends, slots, Freedom.OUTCOME)


def _add(machine: Machine, states: dict[State, Condition], snapshot: State, when: Condition) -> None:
    states[snapshot] = machine.logic.either(states.get(snapshot, FALSE), when)


class _Widening:
    """Keeps the integers that a loop carries from taking ever new values."""

    def __init__(self, machine: Machine, loop: Loop, entries: list[Edge]) -> None:
        self._machine = machine
        self._loop = loop
        self._initial = {edge.target: edge.values for edge in entries}
        self._seen: dict[int, set[Hashable]] = defaultdict(set)

    def unchanged(self, target: Hashable) -> Callable[[int, Value], bool]:
        initial = self._initial.get(target)
        return lambda position, value: initial is not None and value == initial[position]

    def apply(self, snapshot: State) -> State:
        slots = self._loop.slots(snapshot.target)
        return snapshot._replace(values=tuple(map(self._widen, range(len(slots)), slots, snapshot.values)))

    def _widen(self, position: int, slot: int, entry: Any) -> Hashable:
        program = self._machine.program
        if position in self._loop.generalized:
            return self._loop.generalized[position]
        if entry is None or program.kinds[slot] in (Kind.FLAG, Kind.REFERENCE):
            return entry  # type: ignore[no-any-return]
        anything = Range(*limits(program.widths[slot]))
        if not self._machine.setting.precision.thorough:
            return anything
        seen = self._seen[slot]
        if isinstance(entry, tuple) and entry not in seen:
            if len(seen) >= _DISTINCT_CONSTANTS:
                return anything if entry[0] else Range(entry[1], entry[1])
            seen.add(entry)
        return entry  # type: ignore[no-any-return]


class Counter(NamedTuple):
    """One induction variable."""

    value: int
    lower: Cases
    upper: Cases
    step: Cases
    signed: bool = True


def run_counted(
    machine: Machine,
    node: Node,
    counter: Counter,
    carried: Sequence[int],
    initial: list[Value],
    body: Callable[[list[Value]], list[Value]],
) -> list[Value]:
    """A `for` loop. `body` runs one iteration from the carried values, and gives the next ones."""
    logic, scalars = machine.logic, machine.scalars
    width = machine.program.widths[counter.value]
    lower, upper, step = map(as_constant, (counter.lower, counter.upper, counter.step))

    def continues(index: Cases) -> Condition:
        return scalars.less(index, counter.upper, width, counter.signed)

    # The target of an edge to the next iteration is its phase: the trips so far, modulo the period.
    period = machine.setting.precision.period if width > _NARROWEST_PERIODIC else 1

    def agrees(end: Cases, phases: dict[int, Condition]) -> Condition:
        """That the trips from the lower bound to `end` are, modulo the period, as many as `phases` says."""
        if period == 1:
            return TRUE
        binary = functools.partial(scalars.binary, width=width, result=counter.value)
        trips = binary("ceildivui", binary("subi", end, counter.lower), counter.step)
        expected: Cases = {(None, phase): when for phase, when in phases.items()}
        return scalars.equal(binary("remui", trips, constant(period)), expected, width)

    def iteration(edges: list[Edge]) -> tuple[list[Edge], list[Edge]]:
        index, *values = machine.merged(edges, 1 + len(carried))
        when = logic.any_of(edge.when for edge in edges)
        phases = gather(logic, ((edge.target, edge.when) for edge in edges)) if period > 1 else {0: TRUE}
        machine.values[counter.value] = index
        following, more, last = None, TRUE, TRUE
        if isinstance(index, dict):
            scalars.testing_bounds = True
            when = logic.both(when, continues(index))
            if counter.signed and all(
                (symbol.low if symbol else 0) + offset >= 0 for symbol, offset in index
            ):
                when = logic.both(when, scalars.less(index, counter.upper, width, signed=False))
            following = scalars.add(index, counter.step, width, counter.value)
            more = continues(following)
            last = scalars.equal(following, counter.upper, width) if step == 1 else more ^ 1
            scalars.testing_bounds = False
            when = logic.both(when, agrees(index, phases))
        phases = {(phase + 1) % period: inner for phase, inner in phases.items()}
        last = logic.both(last, agrees(counter.upper, phases))
        machine.when = when
        values = body(values) if when else values
        more = logic.both(when, more)
        again = [
            Edge(phase, logic.both(more, inner), [following, *values]) for phase, inner in phases.items()
        ]
        return again, [Edge(_DONE, logic.both(when, last), values)]

    def slots(target: Hashable) -> Sequence[int]:
        return carried if target == _DONE else [counter.value, *carried]

    loop = Loop(node, node.regions[0], iteration, slots)
    if lower is not None and upper is not None and step is not None and step > 0 and counter.signed:
        loop.trips = len(range(lower, upper, step)) if upper - lower < 1 << 62 else None
    if not machine.matters(counter.value):
        loop.generalized[0] = None
    elif not machine.setting.precision.thorough and lower is not None and counter.signed:
        loop.generalized[0] = Range(lower, limits(width)[1])
    enters = continues(counter.lower)
    skipping = Edge(_DONE, logic.unless(machine.when, enters), initial)
    entering = Edge(0, logic.both(machine.when, enters), [counter.lower, *initial])
    exits = run_loop(machine, loop, [entering] if entering.when else [])
    return machine.merged([*exits, skipping] if skipping.when else exits, len(carried))


def run_for(machine: Machine, node: Node, counter: Counter) -> None:
    """A loop with one counter, whose iterations run in order."""
    carried = node.body.arguments[1:]
    # An edge has one value for the next iteration and the result alike.
    slots = [
        one if machine.matters(one) else result for one, result in zip(carried, node.results, strict=True)
    ]

    def body(values: list[Value]) -> list[Value]:
        machine.bind(carried, values)
        start = len(machine.memory.stack)
        machine.run(node.body)
        ownership.end_stack_scope(machine, node.body.nodes[-1], start)
        return machine.read(node.body.nodes[-1].operands, slots)

    initial = machine.read(node.initial(), slots)
    machine.bind(node.results, run_counted(machine, node, counter, slots, initial, body))


def run_parallel(machine: Machine, node: Node, counters: Sequence[Counter]) -> None:
    """A loop whose iterations have a pool each. Iterations do not race, so any one order stands for all."""

    def body(_: list[Value]) -> list[Value]:
        run_parallel(machine, node, counters[1:])
        return []

    if counters:
        run_counted(machine, node, counters[0], (), [], body)
    else:
        run_in_own_pool(machine, node, lambda: _run_whole(machine, node.body))


def run_in_own_pool(machine: Machine, node: Node, body: Callable[[], object]) -> None:
    outer, start = machine.parallel, len(machine.memory.owned)
    machine.parallel = (node, machine.scalars.tick())
    stack = len(machine.memory.stack)
    body()
    ownership.end_stack_scope(machine, node.body.nodes[-1], stack)
    ownership.end_pool(machine, node, start)
    machine.parallel = outer


def _run_whole(machine: Machine, block: Block) -> None:
    """Run a block whose terminator may have regions of its own."""
    machine.run(block)
    last = block.nodes[-1]
    if last.regions:
        machine.setting.rule_for(last)(machine, last)


def run_unfollowed(machine: Machine, node: Node) -> None:
    """A loop that changes nothing that matters: once through shows every use in it."""
    with machine.entering(node, "the body", machine.when, Certainty.POSSIBLE):
        for region in node.regions:
            _run_whole(machine, region[0])


def run_repeatedly(machine: Machine, node: Node, body: Callable[[], None]) -> None:
    """A region that runs some unknown number of times, such as the body of a linalg op."""
    if node not in machine.relevance.controls:
        with machine.entering(node, "the body", machine.when, Certainty.POSSIBLE):
            body()
        return

    def iteration(edges: list[Edge]) -> tuple[list[Edge], list[Edge]]:
        machine.when = when = machine.logic.any_of(edge.when for edge in edges)
        body()
        return [Edge(_HEAD, when, [])], [Edge(_DONE, when, [])]

    if entering := machine.logic.both(machine.when, machine.scalars.unknown_flag()):
        _settle(machine, Loop(node, node.regions[0], iteration, lambda _: ()), [Edge(_HEAD, entering, [])], 0)
