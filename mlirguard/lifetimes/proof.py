"""Runs an entry at rising precision, until every fault is certain or no more can be learnt."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import field
from typing import NamedTuple

from mlirguard import ops
from mlirguard.lifetimes import addresses, dialects, ownership
from mlirguard.lifetimes.address_flow import AddressFlow, dangling_globals
from mlirguard.lifetimes.dialects import dma
from mlirguard.lifetimes.domain.bdd import TRUE, Diagrams, OutOfBudget
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.scalars import Scalars
from mlirguard.lifetimes.domain.values import Buffer, Freedom, Storage, Value
from mlirguard.lifetimes.findings.faults import Fault, Log
from mlirguard.lifetimes.findings.witnesses import Judge
from mlirguard.lifetimes.machine import Machine, Precision, Setting
from mlirguard.lifetimes.regions import run_region
from mlirguard.lifetimes.relevance import Relevance
from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.program import Kind, Node, Program
from mlirguard.ops import Role, folding
from mlirguard.results import Rule
from mlirguard.support.records import dataclass

_FEW_TRIPS = 4
_MANY_TRIPS = 24
_MOST_TRIPS = 300
# Steps of work: ops run, and nodes of conditions made. A million take a few seconds.
_BUDGET = 3_000_000
_BUDGET_PER_OP = 100
_REPORT_BUDGET = 60_000
_SOLVING_BUDGET = 500_000
_LONGEST_PERIOD = 12
# At higher precision an integer argument is split into these values and the rest, so that what is
# computed from it stays exact for them.
_SMALL_NUMBERS = range(5)


class Rules(NamedTuple):
    """What is being proven."""

    heap_sites: dict[Node, str]
    ignored: frozenset[Rule]
    # Whether a pooled buffer may outlive the call in the caller's memory.
    pooled_may_escape: bool
    arguments_may_overlap: bool
    budget: int | None


@dataclass
class ProofRun:
    log: Log
    judge: Judge
    faults: list[Fault] = field(default_factory=list)
    finished: bool = False

    @property
    def convicted(self) -> set[tuple[Rule, Node]]:
        """The ops that are certainly at fault, each with the rule that it breaks."""
        return {(fault.rule, fault.node) for fault in self.faults if fault.certainty is Certainty.CERTAIN}

    @property
    def settled(self) -> bool:
        """Whether every op that may be at fault certainly is."""
        return self.convicted.issuperset((fault.rule, fault.node) for fault in self.faults)

    def solve(self) -> ProofRun:
        """Put to z3 each fault of an op that is not yet certainly at fault."""
        logic, sure, kept = self.judge.logic, self.convicted, []
        logic.budget = logic.work + _SOLVING_BUDGET
        for fault in self.faults:
            try:
                if (fault.rule, fault.node) not in sure and not self.judge.solve(fault, self.log):
                    continue
            except (OutOfBudget, RecursionError):
                fault.certainty = Certainty.DOUBTFUL
            kept.append(fault)
            if fault.certainty is Certainty.CERTAIN:
                sure.add((fault.rule, fault.node))
        self.faults = kept
        return self


def prove(flow: ValueFlow, rules: Rules) -> ProofRun:
    for_size = _BUDGET_PER_OP * len(flow.program.nodes)
    budget = rules.budget or _BUDGET + for_size
    attempt = functools.partial(_attempt, flow, AddressFlow(flow, dangling_globals(flow.program)), rules)
    rough = attempt(Precision(exact_trips=0), budget)
    if rough.finished and rough.settled and not rough.log.gaps:
        rough.faults = [fault for fault in rough.faults if fault.certainty is Certainty.CERTAIN]
        return rough
    # Unless this run can change the verdict, it is there for a better report, or for a fault met early.
    decisive = rough.finished and not rough.convicted
    allowed = budget if decisive else min(budget, _REPORT_BUDGET + for_size)
    exact = attempt(Precision(_FEW_TRIPS), allowed).solve()
    if exact.finished and not exact.settled and not exact.convicted:
        if (period := _period(flow.program)) > 1:
            periodic = attempt(Precision(_FEW_TRIPS, period), budget // 4).solve()
            if periodic.finished and periodic.settled:
                return periodic
        longer = attempt(Precision(_trips_worth_following(flow.program)), budget // 4).solve()
        return longer if longer.finished or longer.convicted else exact
    if exact.finished or exact.convicted:
        return exact
    # The rough run passes over conditions that may well rule these out.
    for fault in rough.solve().faults:
        if fault.certainty is Certainty.POSSIBLE:
            fault.certainty = Certainty.DOUBTFUL
    return rough


def _trips_worth_following(program: Program) -> int:
    """Enough to pass the constants that the program compares with."""
    trips = _MANY_TRIPS
    for node in program.nodes:
        compares = node.role is Role.SCALAR and program.kinds[node.results[0]] is Kind.FLAG
        for value in node.operands if compares else ():
            if (number := folding.integer_of(program.literal(value), 64) or 0) < _MOST_TRIPS:
                trips = max(trips, number + _FEW_TRIPS)
    return trips


def _period(program: Program) -> int:
    """After how many trips all the program's small remainders and masks repeat."""
    period = 1
    for node in program.nodes if Role.LOOP in program.roles else ():
        name = folding.BINARY_OPS.get(node.name)
        if name in ("remui", "remsi", "andi") and (literal := program.literal(node.operands[1])) is not None:
            number = folding.integer_of(literal, 64) or 1
            longer = math.lcm(period, 1 << number.bit_length() if name == "andi" else number)
            period = longer if longer <= _LONGEST_PERIOD else period
    return period


def _attempt(
    flow: ValueFlow, address_flow: AddressFlow, rules: Rules, precision: Precision, budget: int
) -> ProofRun:
    program = flow.program
    scalars = Scalars(Diagrams(budget), address_flow.sources)
    setting = Setting(
        flow,
        address_flow,
        Relevance(flow, address_flow, precision.thorough),
        precision,
        scalars,
        dialects.rule_for,
        rules.heap_sites,
        rules.ignored,
        rules.arguments_may_overlap,
        _BUDGET // 10 + _BUDGET_PER_OP * len(program.nodes),
        globals=_globals(program, scalars),
    )
    outcome = ProofRun(setting.log, Judge(program, scalars))
    with contextlib.suppress(OutOfBudget, RecursionError):
        _run_entry(Machine(setting), rules)
        outcome.finished = True
    scalars.logic.budget = scalars.logic.work + budget // 4
    try:
        for fault in outcome.log.faults:
            if outcome.judge.weigh(fault, outcome.log):
                outcome.faults.append(fault)
    except (OutOfBudget, RecursionError):
        outcome.finished = False
    return outcome


def _run_entry(machine: Machine, rules: Rules) -> None:
    entry = machine.program.entries[0]
    machine.calls.append(entry)
    arguments = [_argument(machine, value) for value in entry.parameters]

    def at_exit(node: Node) -> None:
        ownership.return_to_caller(machine, node, keeps_pooled=rules.pooled_may_escape)
        dma.note_unfinished(machine)

    run_region(machine, entry.blocks, arguments, (), at_exit)  # type: ignore[arg-type]
    addresses.note_untraced(machine)


def _argument(machine: Machine, value: int) -> Value | Callable[[], Value]:
    """A scalar gets its variables when it is first read, which keeps related variables together."""
    program, scalars = machine.program, machine.scalars
    kind = program.kinds[value]
    if kind is Kind.REFERENCE and not program.is_tensor(value):
        return {Buffer(Storage.ARGUMENT, value, None, scalars.tick()): TRUE}
    if kind is Kind.REFERENCE or not machine.matters(value):
        return machine.unknown(value)
    symbol = scalars.symbol(program.widths[value], value, Freedom.INPUT)

    @functools.cache
    def read() -> Value:
        if kind is Kind.FLAG:
            return scalars.at_most(symbol, -1)
        if kind is not Kind.INTEGER or not machine.setting.precision.thorough:
            return {(symbol, 0): TRUE}
        numbers = (number for number in _SMALL_NUMBERS if number < symbol.high)
        small = {(None, n): scalars.within((symbol, 0), n, n, program.widths[value]) for n in numbers}
        return {**small, (symbol, 0): machine.logic.any_of(small.values()) ^ 1}

    return read


def _globals(program: Program, scalars: Scalars) -> dict[str, Buffer]:
    found: dict[str, Buffer] = {}
    for node in program.nodes:
        if node.role is Role.GLOBAL and (name := ops.symbol_of(node.op) or "") not in found:
            storage = Storage.CONSTANT if "constant" in program.symbols[name].attributes else Storage.GLOBAL
            found[name] = Buffer(storage, node.results[0], node, scalars.tick())
    return found
