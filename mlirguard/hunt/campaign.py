"""A whole hunt: hands out rounds and reductions, and keeps the tests of what they find."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from mlirguard.driver.options import Options
from mlirguard.hunt.catalogue import CUT_OFF, Catalogue
from mlirguard.hunt.faults import Found, Hit
from mlirguard.hunt.learning import Fate, Learning, Try
from mlirguard.hunt.programs.corpus import Seed
from mlirguard.hunt.rounds import Round
from mlirguard.hunt.triage import Triage
from mlirguard.hunt.workers import Task, Workers
from mlirguard.results import Gap, GapKind, Pool
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass
from mlirguard.support.wording import counted

# Seconds for the check of one program, which is small.
_LONGEST_CHECK = 10
# On the scale of `Fate`.
_COST_OF_A_REDUCTION = 150


@dataclass(frozen=True)
class Plan:
    # Names the programs: no two shards, and no two seeds, try the same.
    seed: str
    folder: str
    seconds: float
    most_programs: int | None = None
    corpus: Sequence[Seed] = ()


def hunting_options(given: Options) -> Options:
    """Upstream's passes promise no order of frees."""
    pool = given.pool if given.pipeline else Pool.NONE
    return replace(given, pool=pool, timeout=min(given.timeout, _LONGEST_CHECK))


class Campaign:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._learning = plan, Learning()
        self.catalogue = Catalogue()
        self.fates: Counter[Fate] = Counter()
        self.changed = 0
        # What kept programs from being checked, and how many.
        self.gaps: Counter[Gap] = Counter()
        self.waiting: list[Hit] = []
        self._rounds = 0

    @property
    def found(self) -> list[Found]:
        return [entry.found for entry in self.catalogue.entries if not entry.found.is_own]

    def __str__(self) -> str:
        programs = self.fates.total()
        return (
            f"{counted(programs, 'program')}, {self.changed / max(programs, 1):.0%} changed by the pipeline, "
            f"{self.fates[Fate.CHECKED]:,} checked, {counted(len(self.found), 'fault')}"
        )

    def run(self, workers: Workers, announce: Callable[[Found | None], None]) -> None:
        """`announce` hears of each task's end, with the fault that it added."""
        deadline = time.monotonic() + self._plan.seconds
        try:
            while True:
                while workers.has_room and (task := self._next_task(deadline - time.monotonic())):
                    workers.start(task)
                if (done := workers.next_done(deadline)) is None:
                    return
                announce(self._take(*done))
        except KeyboardInterrupt:
            with contextlib.suppress(InputError):
                while done := workers.next_done(0):
                    self._take(*done)
            raise

    def _next_task(self, seconds: float) -> Task | None:
        if not seconds > 0:
            return None
        while self.waiting:
            if self.catalogue.is_worth_reducing(hit := self.waiting.pop()):
                return Triage(hit, self._plan.folder, seconds)
        if self._plan.most_programs is not None and self.fates.total() >= self._plan.most_programs:
            return None
        self._rounds += 1
        seed = f"{self._plan.seed} {self._rounds}"
        return Round(seed, self._learning, list(self._plan.corpus), self.catalogue.hanging)

    def _take(self, task: Task, told: list[object]) -> Found | None:
        if isinstance(task, Triage):
            outcome = told[-1] if told else CUT_OFF
            assert isinstance(outcome, Found | str)
            self._learning[task.hit.signature.culprit].cost += _COST_OF_A_REDUCTION
            if not self.catalogue.add(task.hit, outcome) or isinstance(outcome, str):
                return None
            self._learning[task.hit.signature.culprit].faults += not outcome.is_own
            os.makedirs(os.path.dirname(outcome.result.file) or os.curdir, exist_ok=True)
            files.write_whole(outcome.result.file, outcome.test)
            return outcome
        for done in told:
            if isinstance(done, Try):
                self._learning[done.suspect].learn(done)
                self.fates[done.fate] += 1
                self.changed += done.is_changed
                self.waiting += done.hits
                if done.gap:
                    self.gaps[Gap(done.gap.kind, done.gap.message[:200], done.gap.op)] += 1
            else:
                self.fates[Fate.UNDECIDED] += 1
                self.gaps[Gap(GapKind.INTERNAL_ERROR, str(done))] += 1
        return None
