"""Finds the first value of the source that the compiled code gets wrong.

A value that no buffer holds may only have been fused away. It is wrong once a buffer is shown to stand in
its place, and rounding does not explain that buffer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mlirguard.compare import Comparator
from mlirguard.driver.stepwise.bypassing import earlier_pins
from mlirguard.driver.stepwise.following import Follower, Match
from mlirguard.driver.stepwise.graph import Course, Graph, Pins, as_output
from mlirguard.driver.stepwise.holdings import Holding, Holdings, distance
from mlirguard.driver.stepwise.substituting import Substitution, cancels_out, substitute
from mlirguard.ir.evaluation import Arithmetic, Evaluation, Evaluator, Output
from mlirguard.ir.types import Array
from mlirguard.model.trial import Trial
from mlirguard.results import Finding

# How many of the buffers that were written next are tried in a value's place.
_NEXT_BUFFERS = 4
# A legal rewrite may put off a part of the work for a few ops, but not for this many.
_CONVINCING = 16
# The search may run this many ops, and the source this many times over besides.
_FREE_OPS = 4000
_RUNS_TO_JUDGE, _RUNS_TO_LOCATE = 4, 24


class WrongValue(NamedTuple):
    substitution: Substitution
    # Of the value, as if it were the only result.
    mismatch: Finding
    # The values before it that no buffer holds, and in which the fault may lie as well.
    unseen: list[int]


class Point(NamedTuple):
    """The errors of one value: from the compiled code's own operands, and from the source's."""

    slot: int
    own: float
    total: float


class Inquiry:
    def __init__(
        self, graph: Graph, holdings: Holdings, trial: Trial, comparator: Callable[[Evaluator], Comparator]
    ) -> None:
        self.graph, self._holdings, self._trial, self._comparator = graph, holdings, trial, comparator
        self._follower = Follower(graph, holdings)
        self._follower.follow()
        self._judged: dict[int, WrongValue | None] = {}

    @property
    def compared(self) -> int:
        """How many ops' values were found in buffers."""
        return len({self.graph.makers[slot] for slot in self._follower.matches if self.graph.computes(slot)})

    @property
    def is_sharp(self) -> bool:
        """Whether the way to each result is a chain of buffers, each right to its last bits."""
        returned, matches = self.graph.stepper.returned, self._follower.matches
        is_complete = len(matches.keys() & returned) == len(returned)
        return is_complete and not any(match.is_rough for match in matches.values())

    def cause_of(self, result: int) -> WrongValue | None:
        """Where a result that is known to be wrong went wrong."""
        behind = self.graph.ancestry([self.graph.stepper.returned[result]])
        found = None
        for wrong in self._wrong_values(behind, _RUNS_TO_LOCATE):
            if found and not self._discredits(wrong.substitution, found.substitution):
                break
            found = wrong
            if found.substitution.improves:
                break
        return found

    def _discredits(self, later: Substitution, earlier: Substitution) -> bool:
        """Layers are alike, so one's buffer can pass for another's value. But it comes too late."""
        return later.holding.time < earlier.holding.time and earlier.slot in self.graph.ancestry([later.slot])

    def hidden_fault(self) -> WrongValue | None:
        """The results are within their noise, so a wrong value must also be shown to stay wrong."""
        for wrong in self._wrong_values(self.graph.ancestry(self.graph.stepper.returned), _RUNS_TO_JUDGE):
            tried = wrong.substitution
            if not tried.worsens and (tried.improves or len(tried.explained) >= _CONVINCING):
                return wrong
        return None

    def errors(self, wrong_values: Sequence[WrongValue]) -> list[Point]:
        """Of every value that a buffer holds. This ends the inquiry."""
        for tried in sorted((wrong.substitution for wrong in wrong_values), key=lambda each: each.slot):
            self._go_on_with(tried)
        follower, plain, points = self._follower, Course(self.graph, {}), []
        for position in range(len(self.graph.ops)):
            plain.forget_before(position)
            for slot, value in plain.run(position).items():
                match = follower.matches.get(slot) or follower.misses.get(slot)
                if match is None or not (self.graph.computes(slot) or match.is_loose):
                    continue
                wanted = as_output(value)
                if match.holding.size == wanted.array.nbytes:
                    got = match.holding.like(wanted.array)()
                    points.append(Point(slot, match.distance, distance(got, wanted)))
        return points

    def _wrong_values(self, among: set[int], runs: int) -> Iterator[WrongValue]:
        graph, follower = self.graph, self._follower
        limit = graph.runs + _FREE_OPS + runs * len(graph.ops)
        course, doubtful = Course(graph, follower.pins), self._doubtful()
        for slot in sorted(among & graph.makers.keys(), key=graph.makers.__getitem__):
            if graph.runs > limit:
                return
            if slot in doubtful and slot not in self._judged:
                course.forget_before(graph.makers[slot])
                self._judged[slot] = self._judge(slot, as_output(course[slot]))
                if slot in follower.matches:
                    course, doubtful = Course(graph, follower.pins), self._doubtful()
            if wrong := self._judged.get(slot):
                yield wrong

    def _doubtful(self) -> set[int]:
        """The values without a buffer that lead to one on which the source and the compiled code differ."""
        graph, follower = self.graph, self._follower
        differing = [*follower.misses, *(slot for slot, match in follower.matches.items() if match.is_loose)]
        inputs = (each for slot in differing for each in graph.maker(slot).inputs)
        behind = graph.ancestry(inputs, follower.matches.__contains__) & graph.tensors
        return (behind - follower.matches.keys()) | follower.misses.keys()

    def _judge(self, slot: int, wanted: Output) -> WrongValue | None:
        follower = self._follower
        behind = self.graph.ancestry([slot], follower.matches.__contains__)
        border = behind & follower.matches.keys()
        borne_out = (substitute(follower, slot, wanted, h) for h in self._candidates(slot, wanted, border))
        for tried in sorted(filter(None, borne_out), key=lambda each: -len(each.explained)):
            mismatch = self._mismatch(tried, follower.pins)
            further_back = earlier_pins(self.graph, follower.pins, tried)
            if not mismatch or not all(self._mismatch(tried, pins) for pins in further_back):
                self._go_on_with(tried)
                return None
            if not cancels_out(follower, tried):
                unseen = [each for each in behind - border - {slot} if self.graph.computes(each)]
                return WrongValue(tried, mismatch, sorted(unseen, key=self.graph.makers.__getitem__))
        return None

    def _candidates(self, slot: int, wanted: Output, border: set[int]) -> list[Holding]:
        """The buffer that is most like the value, and the first that were written after its operands."""
        follower, size = self._follower, wanted.array.nbytes
        if slot in follower.misses:
            return [follower.misses[slot].holding]
        if not self._holdings.has_size(size):
            return []
        ready = max((follower.matches[each].holding.time for each in border), default=-1)
        free = [holding for holding in self._holdings.of_size(size) if holding not in follower.claimed]
        # Code without guards shows its buffers in the order of their frees.
        free.sort(key=lambda holding: holding.time < ready)
        nearest = self._holdings.nearest(wanted, 1.0)
        return list(dict.fromkeys([*free[:1], *filter(None, [nearest]), *free[1:_NEXT_BUFFERS]]))

    def _mismatch(self, tried: Substitution, pins: Pins) -> Finding | None:
        """The comparison that results get, of the ops between `pins` and the value."""

        def evaluate(arguments: Sequence[Array], arithmetic: Arithmetic) -> Evaluation:
            course = Course(self.graph, pins, arithmetic)
            return Evaluation([as_output(course[tried.slot])], course.longest_sum, work=course.work)

        step = Trial([], self._trial.kinds, self._trial.label, evaluate([], Arithmetic()))
        return next(iter(self._comparator(evaluate).compare(step, [Output("result", 0, tried.got)])), None)

    def _go_on_with(self, tried: Substitution) -> None:
        match = Match(tried.holding, distance(tried.got, tried.wanted), True, True)
        self._follower.adopt(tried.slot, tried.wanted, match)
        self._follower.follow(self.graph.makers[tried.slot] + 1)
