"""What the analysis notes as it goes. Nothing is judged or worded until it has finished."""

from __future__ import annotations

from dataclasses import field
from typing import NamedTuple

from mlirguard.lifetimes.domain.bdd import TRUE, Condition
from mlirguard.lifetimes.domain.paths import Certainty, Step
from mlirguard.lifetimes.domain.values import Buffer, Logic, Symbol
from mlirguard.model.program import Node
from mlirguard.results import GapKind, Rule
from mlirguard.support.records import dataclass

# The same fault comes up once an iteration or a call. A few suffice to find one that is certain.
_MOST_REPEATS = 32


class Doubt(NamedTuple):
    """What a solver needs to know of a fault that the diagrams could not settle."""

    # When it happens: for any arguments, and for those in which counts are counts.
    unbounded: Condition
    possible: Condition
    avoided: Condition
    # How sure its path is.
    at_best: Certainty


@dataclass(slots=True)
class Fault:
    rule: Rule
    node: Node
    buffer: Buffer
    when: Condition
    # The operand through which `node` reached the buffer.
    operand: int | None = None
    # For lifo-order: the newest buffer that is live above it, or the parallel loop whose pool it is not in.
    blocker: Buffer | None = None
    parallel_loop: Node | None = None
    # For a double free or a use: the free that came before.
    freed_by: Node | None = None
    path: Step | None = None
    # The condition that no assertion has stopped the run.
    running: Condition = TRUE
    certainty: Certainty = Certainty.CERTAIN
    doubt: Doubt | None = None
    # Arguments that the solver found to lead to it.
    example: dict[Symbol, int] = field(default_factory=dict)


@dataclass
class Log:
    faults: list[Fault] = field(default_factory=list)
    # What could not be followed, by the op; and what was taken for granted. Both keep their order.
    gaps: dict[Node, tuple[GapKind, str]] = field(default_factory=dict)
    assumptions: dict[str, None] = field(default_factory=dict)
    _repeats: dict[tuple[Rule, Node, int], int] = field(default_factory=dict)

    def add(self, fault: Fault) -> None:
        key = (fault.rule, fault.node, fault.buffer.value)
        self._repeats[key] = self._repeats.get(key, 0) + 1
        if self._repeats[key] <= _MOST_REPEATS:
            self.faults.append(fault)

    def is_complete(self, fault: Fault) -> bool:
        """Whether every repeat of this fault was kept."""
        return self._repeats[fault.rule, fault.node, fault.buffer.value] <= _MOST_REPEATS

    def include(self, other: Log) -> None:
        for fault in other.faults:
            self.add(fault)
        self.gaps = other.gaps | self.gaps if other.gaps else self.gaps
        self.assumptions.update(other.assumptions)


class Stops:
    """The paths that have ended without returning. They are kept apart so that conditions stay small."""

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self.conditions: list[Condition] = []
        # The nth says that none of the first n conditions holds.
        self._running = [TRUE]

    def running(self, since: int = 0) -> Condition:
        if since:
            return self._logic.any_of(self.conditions[since:]) ^ 1
        for condition in self.conditions[len(self._running) - 1 :]:
            self._running.append(self._logic.unless(self._running[-1], condition))
        return self._running[-1]

    def truncate(self, count: int) -> None:
        del self.conditions[count:], self._running[count + 1 :]
