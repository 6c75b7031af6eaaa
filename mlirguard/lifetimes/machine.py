"""Runs every path of a program at once.

Both sides of a branch run one after the other on one state, each under its own condition, so paths never
multiply. Each dialect has a module in `dialects/` with its rules; loops settle in `loops.py`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import field
from typing import Any, NamedTuple, TypeAlias

from mlirguard.ir.types import DYNAMIC
from mlirguard.lifetimes.address_flow import AddressFlow
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.exposure import Exposure
from mlirguard.lifetimes.domain.memory import Memory
from mlirguard.lifetimes.domain.paths import Certainty, Step
from mlirguard.lifetimes.domain.scalars import Scalars, flag_cases
from mlirguard.lifetimes.domain.values import UNTRACKED, Buffer, Cases, Logic, Value, constant, merge
from mlirguard.lifetimes.findings.faults import Fault, Log, Stops
from mlirguard.lifetimes.relevance import Relevance
from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.program import Block, Function, Kind, Node
from mlirguard.ops import Role
from mlirguard.results import GapKind, Rule
from mlirguard.support.records import dataclass

Transfer: TypeAlias = Callable[["Machine", Node], None]


class Precision(NamedTuple):
    """Every precision is sound. A higher one tells more paths apart, and takes longer."""

    # How many iterations of a loop are followed exactly before generalizing.
    exact_trips: int
    # After those, iterations are still told apart by their number modulo this.
    period: int = 1

    @property
    def thorough(self) -> bool:
        return self.exact_trips > 0


class Edge(NamedTuple):
    """Control arrives at `target` under a condition, with these values."""

    target: Hashable
    when: Condition
    values: Sequence[Any]


@dataclass
class Setting:
    """What all the machines of one analysis share."""

    flow: ValueFlow
    addresses: AddressFlow
    relevance: Relevance
    precision: Precision
    scalars: Scalars
    rule_for: Callable[[Node], Transfer]
    heap_sites: dict[Node, str]
    ignored: frozenset[Rule]
    arguments_may_overlap: bool
    work_after_fault: int
    log: Log = field(default_factory=Log)
    exposure: Exposure = field(default_factory=Exposure)
    globals: dict[str, Buffer] = field(default_factory=dict)
    # Values that name buffers which need not be freed here: lost from sight, or handed on as tensors.
    excused: set[int] = field(default_factory=set)
    # An op that frees the buffers that each value names, for when the history has been generalized away.
    last_frees: dict[int, Node] = field(default_factory=dict)
    # What the rules work out once about an op, a block or a function.
    cache: dict[Hashable, Any] = field(default_factory=dict)


class Machine:
    def __init__(self, setting: Setting, detached: bool = False) -> None:
        self.setting = setting
        # Whether it runs a function apart from its callers, and so knows nothing of their memory.
        self.detached = detached
        self.program = setting.flow.program
        self.relevance = setting.relevance
        self.scalars = setting.scalars
        self.logic: Logic = setting.scalars.logic
        self.memory = Memory(setting.scalars)
        self.stops = Stops(self.logic)
        # The condition of being here, and the way here.
        self.when: Condition = TRUE
        self.path: Step | None = None
        # Lowered for good once an assertion has been passed over.
        self.certainty = Certainty.DOUBTFUL if detached else Certainty.CERTAIN
        # The values of the current call. A function stands for an argument that has not been read yet.
        self.values: dict[int, Any] = {}
        self.calls: list[Function] = []
        # The innermost parallel loop, and when this iteration's pool began.
        self.parallel: tuple[Node, int] | None = None

    def matters(self, value: int) -> bool:
        return value in self.relevance.values or self.program.kinds[value] is Kind.REFERENCE

    def get(self, value: int) -> Value:
        found = self.values.get(value)
        if callable(found):
            found = self.values[value] = found()
        elif found is None and self.matters(value):
            # Only a path that has already stopped leaves a value undefined.
            return FALSE if self.program.kinds[value] is Kind.FLAG else {}
        return found

    def flag(self, value: int) -> Condition:
        found = self.get(value)
        assert isinstance(found, int)
        return found

    def cases(self, value: int) -> Cases:
        found = self.get(value)
        assert found is not None
        return flag_cases(found) if isinstance(found, int) else found

    def mixed(self, static: Sequence[int], dynamic: Sequence[int]) -> list[Cases]:
        """Numbers that an op gives partly as constants and partly as operands."""
        rest = iter(dynamic)
        return [self.cases(next(rest)) if number == DYNAMIC else constant(number) for number in static]

    def set_cases(self, value: int, cases: Cases) -> None:
        self.values[value] = self.scalars.as_flag(cases) if self.program.kinds[value] is Kind.FLAG else cases

    def read(self, sources: Sequence[int], targets: Sequence[int]) -> list[Value]:
        """The values of `sources`, as far as they matter to the `targets` that they are bound for."""
        return [self.get(one) if self.matters(to) else None for one, to in zip(sources, targets, strict=True)]

    def bind(self, targets: Sequence[int], values: Sequence[Value]) -> None:
        self.values.update(zip(targets, values, strict=True))

    def unknown(self, value: int) -> Value:
        kind = self.program.kinds[value]
        if kind is Kind.REFERENCE:
            return {UNTRACKED: TRUE}
        if value not in self.relevance.values:
            return None
        if kind is Kind.FLAG:
            return self.scalars.unknown_flag(value)
        return {(self.scalars.symbol(self.program.widths[value], value), 0): TRUE}

    def forget(self, values: Sequence[int]) -> None:
        for value in values:
            self.values[value] = self.unknown(value)

    def merged(self, edges: Sequence[Edge], count: int) -> list[Value]:
        """The values that arrive by any of `edges`."""
        return [merge(self.logic, [(edge.when, edge.values[i]) for edge in edges]) for i in range(count)]

    def run(self, block: Block) -> None:
        """Run a block up to its terminator, which is left to the caller."""
        steps = self.setting.cache.get(block)
        if steps is None:
            active = [node for node in block.nodes[:-1] if self._is_active(node)]
            steps = self.setting.cache[block] = [(self.setting.rule_for(node), node) for node in active]
        self.logic.spend(len(steps) + 1)
        for rule, node in steps:
            rule(self, node)

    def _is_active(self, node: Node) -> bool:
        if node.regions or node.role in (Role.CALL, Role.ASSERT, Role.UNREACHABLE):
            return True
        return any(map(self.matters, node.results)) or bool(self.program.references(node.operands))

    @contextlib.contextmanager
    def entering(
        self, node: Node, turn: int | str, when: Condition, certainty: Certainty = Certainty.CERTAIN
    ) -> Iterator[None]:
        outer_when, outer_path = self.when, self.path
        self.when = when
        self.path = Step(
            outer_path, node, turn, max(certainty, outer_path.certainty) if outer_path else certainty
        )
        yield
        self.when, self.path = outer_when, outer_path

    def stop(self, when: Condition) -> None:
        """These paths go no further."""
        if when:
            self.stops.conditions.append(when)

    def report(self, fault: Fault) -> None:
        if fault.when and fault.rule not in self.setting.ignored:
            fault.running = self.stops.running()
            if self.logic.both(fault.when, fault.running):
                fault.path = self.path
                fault.certainty = max(self.certainty, self.path.certainty) if self.path else self.certainty
                self.setting.log.add(fault)
                if not self.detached:
                    # The proof has failed. What is left only adds to the report, and is worth less work.
                    self.logic.budget = min(
                        self.logic.budget, self.logic.work + self.setting.work_after_fault
                    )

    def give_up(
        self, node: Node, reason: str, buffers: Sequence[Buffer] = (), kind: GapKind = GapKind.UNSUPPORTED
    ) -> None:
        """Note what cannot be followed. The `buffers` may be freed out of sight, so they raise no alarm."""
        if self.logic.both(self.when, self.stops.running()):
            self.setting.log.gaps.setdefault(node, (kind, reason))
            self.setting.excused.update(buffer.value for buffer in buffers)

    def assume(self, assumption: str) -> None:
        self.setting.log.assumptions[assumption] = None
