"""Runs the source in step with the compiled code, taking over each value that the two agree on."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from typing import NamedTuple

from mlirguard.compare.closeness import compare_within, tight_allowance
from mlirguard.driver.stepwise.graph import Course, Graph, as_output
from mlirguard.driver.stepwise.holdings import Holding, Holdings, distance, is_narrow
from mlirguard.ir.evaluation import Arithmetic, Output, UndefinedBehaviour
from mlirguard.ir.types import Array

# A buffer holds a value if it is no further from it than this many times what one jittered run is.
_NOISES = 3.0
# Where rounding moves a value further than this, any buffer might pass for it.
_MOST_NOISE = 0.05


class Match(NamedTuple):
    """The buffer that stands for a value of the source."""

    holding: Holding
    # From the value that the source computes, given the earlier matches.
    distance: float
    # The two differ in more than the last bits of an f32.
    is_loose: bool = False
    # They differ in more than the last bits of their own type.
    is_rough: bool = False


class Follower:
    """One with a `leader` goes by the leader's matches where it has none of its own."""

    def __init__(self, graph: Graph, holdings: Holdings, leader: Follower | None = None) -> None:
        self.graph, self.holdings = graph, holdings
        self.matches: dict[int, Match] = {}
        # The results that the source's do not explain.
        self.misses: dict[int, Match] = {}
        self.pins: ChainMap[int, Callable[[], Array]] = leader.pins.new_child() if leader else ChainMap()
        self.claimed: set[Holding] = set()
        self.results = dict(zip(graph.stepper.returned, holdings.results, strict=True))
        self._start_courses()

    def _start_courses(self) -> None:
        self.course = Course(self.graph, self.pins)
        self._jittered = Course(self.graph, self.pins, Arithmetic(jitter=1))

    def follow(self, start: int = 0) -> None:
        """Match the values of the ops from `start` on, afresh."""
        for table in (self.matches, self.misses, self.pins):
            for slot in [slot for slot in table if self.graph.makers[slot] >= start]:
                del table[slot]
        self.claimed = {match.holding for match in self.matches.values()}
        self._start_courses()
        for position in range(start, len(self.graph.ops)):
            for slot, wanted in self.step(position).items():
                if match := self.seek(slot, wanted):
                    self.adopt(slot, wanted, match)

    def step(self, position: int) -> dict[int, Output]:
        """Run one op, and give those of its results that a buffer may hold."""
        for course in (self.course, self._jittered):
            course.forget_before(position)
        return {
            slot: as_output(value)
            for slot, value in self.course.run(position).items()
            if slot in self.graph.tensors or slot in self.results
        }

    def seek(self, slot: int, wanted: Output) -> Match | None:
        """Look for the buffer that holds `wanted`, but for rounding."""
        array, undefined = wanted.array, wanted.undefined
        if not self.holdings.has_size(array.nbytes) or (undefined is not None and undefined.all()):
            return None
        if slot not in self.results and (equal := self.holdings.equal_to(array)):
            return Match(equal, 0.0)
        holding = self.results.get(slot) or self.holdings.nearest(wanted, _NOISES * _MOST_NOISE)
        # A buffer that an earlier value has may be very like this one, but is not it.
        if holding is None or (holding in self.claimed and slot not in self.results):
            return None
        got = holding.like(array)()
        apart = distance(got, wanted)
        if self.is_close(got, wanted):
            return Match(holding, apart, is_narrow(array) and apart > 0)
        if apart <= _NOISES * self._noise(slot, wanted) <= _NOISES * _MOST_NOISE:
            return Match(holding, apart, True, True)
        if slot in self.results:
            self.misses[slot] = Match(holding, apart, True, True)
        return None

    def is_close(self, got: Array, wanted: Output) -> bool:
        allowance = tight_allowance(wanted.array, wanted.undefined, self.course.longest_sum, False)
        return compare_within(got, wanted.array, wanted.undefined, allowance).wrong is None

    def adopt(self, slot: int, wanted: Output, match: Match) -> None:
        """Go on with the buffer's contents."""
        self.matches[slot] = match
        self.misses.pop(slot, None)
        self.claimed.add(match.holding)
        # A buffer's contents cannot say which elements the source leaves open.
        if wanted.undefined is None or match.is_loose:
            self.pins[slot] = match.holding.like(wanted.array)

    def _noise(self, slot: int, wanted: Output) -> float:
        try:
            other = as_output(self._jittered[slot]).array
        except UndefinedBehaviour:
            return 0.0
        return distance(other, wanted) if other.shape == wanted.array.shape else 0.0
