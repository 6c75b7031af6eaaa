"""Calls. A callee runs in place; a recursive one, or a large one called often, is summarized once."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import field

from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.domain.bdd import TRUE
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.scalars import limits
from mlirguard.lifetimes.domain.values import Buffer, Storage, Value
from mlirguard.lifetimes.findings.faults import Log
from mlirguard.lifetimes.loops import conclude
from mlirguard.lifetimes.machine import Edge, Machine, Setting
from mlirguard.lifetimes.regions import run_region
from mlirguard.lifetimes.summaries import Range, Recorder, State, freeze
from mlirguard.model.program import Function, Kind, Node
from mlirguard.support.records import dataclass

# Above so many ops, callees included, a function is summarized if that loses no fault.
_LARGE_FUNCTION = 300
_LARGE_FUNCTION_IF_THOROUGH = 20_000
_DEEPEST_RECURSION = 3


@dataclass
class _Summary:
    """How a function can end, whatever its arguments."""

    # Stand-ins for its reference arguments, with their positions.
    borrowed: dict[Buffer, int]
    ends: dict[State, None] = field(default_factory=dict)
    log: Log = field(default_factory=Log)


@dataclass
class _Summaries:
    finished: dict[Function, _Summary] = field(default_factory=dict)
    unfinished: dict[Function, _Summary] = field(default_factory=dict)
    # Ops that a call runs through, counting each callee every time; infinite if it can recurse.
    sizes: dict[Function, float] = field(default_factory=dict)

    def size(self, function: Function) -> float:
        if function not in self.sizes:
            self.sizes[function] = math.inf
            inner = sum(self.size(node.callee) for node in function.nodes if node.callee)
            self.sizes[function] = len(function.nodes) + inner
        return self.sizes[function]


def call(machine: Machine, node: Node, function: Function) -> None:
    summaries: _Summaries = machine.setting.cache.setdefault(_Summaries, _Summaries())
    precision = machine.setting.precision
    deepest = _DEEPEST_RECURSION if precision.thorough and not machine.detached else 1
    if function in summaries.unfinished:
        _apply(machine, node, summaries.unfinished[function])
    elif machine.calls.count(function) >= deepest:
        summary = _summarize(machine.setting, summaries, node, function)
        machine.setting.log.include(summary.log)
        _apply(machine, node, summary)
    elif not _apply_shortcut(machine, summaries, node, function):
        arguments = machine.read(node.arguments(), function.parameters)
        with machine.entering(node, f"the call of @{function.name}", machine.when):
            machine.bind(node.results, _run(machine, node, function, arguments))


def _run(machine: Machine, node: Node, function: Function, arguments: list[Value]) -> list[Value]:
    outer, machine.values = machine.values, {}
    start = len(machine.memory.stack)
    machine.calls.append(function)
    results = run_region(machine, function.blocks, arguments, node.results)
    machine.calls.pop()
    ownership.end_stack_scope(machine, function.blocks[-1].nodes[-1], start)
    machine.values = outer
    return results


def _apply_shortcut(machine: Machine, summaries: _Summaries, node: Node, function: Function) -> bool:
    """Use a summary that says all that running the callee would: call trees can grow exponentially."""
    large = _LARGE_FUNCTION_IF_THOROUGH if machine.setting.precision.thorough else _LARGE_FUNCTION
    if len(function.callers) < 2 or not large < summaries.size(function) < math.inf:
        return False
    buffers = ownership.buffers_behind(machine, node.operands)
    if any(map(machine.relevance.follows_contents, machine.program.references(node.operands))) or any(
        buffer.storage is Storage.CONSTANT or machine.logic.unless(buffer.allocated, buffer.live)
        for buffer in buffers
    ):
        return False
    summary = _summarize(machine.setting, summaries, node, function)
    if summary.log.faults or summary.log.gaps or len(summary.ends) != 1:
        return False
    machine.setting.log.include(summary.log)
    # The callee may hold assertions or aborts that rule out what comes after.
    if machine.program.may_stop:
        machine.certainty = max(machine.certainty, Certainty.POSSIBLE)
    _apply(machine, node, summary)
    return True


def _summarize(setting: Setting, summaries: _Summaries, node: Node, function: Function) -> _Summary:
    """Assume that inner calls end in the ways found so far, until no new way turns up."""
    if function in summaries.finished:
        return summaries.finished[function]
    program = setting.flow.program
    borrowed = {
        Buffer(Storage.BORROWED, value, None, setting.scalars.tick()): position
        for position, value in enumerate(function.parameters)
        if program.kinds[value] is Kind.REFERENCE
    }
    summary = summaries.unfinished[function] = _Summary(borrowed)
    outer_log, setting.log = setting.log, summary.log
    recursive = summaries.size(function) == math.inf
    # Callers differ in the results that matter to them.
    slots = [
        next(
            (call.results[i] for call in function.callers if call.results[i] in setting.relevance.values),
            result,
        )
        for i, result in enumerate(node.results)
    ]
    try:
        while _extend(setting, summary, node, function, slots) and recursive:
            pass
    finally:
        setting.log = outer_log
    del summaries.unfinished[function]
    # A summary that rests on an unfinished one holds only for now.
    if not recursive or not summaries.unfinished:
        summaries.finished[function] = summary
    return summary


def _extend(setting: Setting, summary: _Summary, node: Node, function: Function, slots: list[int]) -> bool:
    """Run the function once, and say whether it ended in a new way."""
    machine = Machine(setting, detached=True)
    program, recorder = machine.program, Recorder(machine, node)
    arguments = [machine.unknown(value) for value in function.parameters]
    for buffer, position in summary.borrowed.items():
        arguments[position] = {buffer: TRUE}
    machine.calls.append(function)
    with machine.entering(node, f"the call of @{function.name}", TRUE):
        results: list[Value | Range] = [*run_region(machine, function.blocks, arguments, slots)]
        ownership.end_stack_scope(machine, function.blocks[-1].nodes[-1], 0)
        machine.memory.forget_writes()
        for position, slot in enumerate(slots):
            if results[position] is not None and program.kinds[slot] not in (Kind.FLAG, Kind.REFERENCE):
                results[position] = Range(*limits(program.widths[slot]))
        ends = recorder.take(Edge(None, TRUE, results), slots, lambda *_: False)
    known = len(summary.ends)
    summary.ends.update((snapshot, None) for snapshot, _ in ends)
    return len(summary.ends) > known


def _apply(machine: Machine, node: Node, summary: _Summary) -> None:
    arguments = node.arguments()
    with machine.entering(node, "", machine.when, Certainty.DOUBTFUL):
        ownership.access(machine, node)
    if summary.log.gaps:
        machine.setting.excused.update(
            buffer.value for buffer in ownership.buffers_behind(machine, arguments)
        )
    for buffer in machine.setting.globals.values():
        if buffer.storage is Storage.GLOBAL and machine.relevance.follows_contents(buffer.value):
            ownership.scribble(machine, node, {buffer: TRUE})
    given: dict[Hashable, Hashable] = {
        buffer: freeze(machine.get(arguments[position])) for buffer, position in summary.borrowed.items()
    }
    ends = {}
    for end in summary.ends:
        ends[end._replace(values=tuple(given.get(entry, entry) for entry in end.values))] = machine.when
    edges = conclude(machine, node, ends, lambda _: node.results, machine.when)
    machine.bind(node.results, machine.merged(edges, len(node.results)))
