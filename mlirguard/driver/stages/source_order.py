"""Inputs on which the source itself races, or depends on the order of its iterations, are left out."""

from __future__ import annotations

import functools
from dataclasses import replace

from mlirguard import ops
from mlirguard.driver import finishing
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt, StageReport
from mlirguard.driver.stages.engines import Jit
from mlirguard.driver.stages.source_writes import repeating_writers, writes_where_inputs_say
from mlirguard.driver.stages.subject import Subject
from mlirguard.model.trial import Trial
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import Finding, Gap, GapKind, Location, Pool, Rule
from mlirguard.support.errors import Unsupported

_OF_ORDER = (Rule.RACE, Rule.MISMATCH, Rule.LAYOUT)


class SourceOrder:
    """The source is compiled only once there is a finding that its own order may explain."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        # The last inputs that a finding has raised the question for, and the answer.
        self._asked: Trial | None = None
        self._is_excused = False
        # Why each set of inputs was left out.
        self._excuses: list[Gap] = []
        self._last_run: Trial | None = None
        self._trials = 0
        self._assumptions: set[str] = set()

    def count(self, attempt: Attempt) -> None:
        self._trials += attempt.trial is not self._last_run
        self._last_run = attempt.trial

    def excuses(self, finding: Finding, attempt: Attempt | None) -> bool:
        if finding.rule not in _OF_ORDER or attempt is None or attempt.trial is None:
            return False
        if finding.rule == Rule.RACE and finding.location in self._repeating_writers:
            self._assumptions.add(
                f"the source's iterations at {finding.location} may write one value to one element, "
                "and no other race comes after that"
            )
            return True
        if finding.rule == Rule.LAYOUT and attempt.variation is None:
            return False
        if attempt.trial is not self._asked and self._subject.witness is None and self._may_explain(finding):
            excuse = self._fault_of_source(attempt)
            if excuse and excuse.location == finding.location and not self._has_unordered_loops:
                # The reference runs a linalg op in order, so its results still judge the compiled code's.
                self._assumptions.add(
                    f"the linalg op around {finding.location} runs in order: {excuse.message}"
                )
            elif excuse:
                self._excuses.append(excuse)
            self._asked, self._is_excused = attempt.trial, excuse is not None
        return attempt.trial is self._asked and self._is_excused

    def conclude(self, report: StageReport) -> None:
        report.assumptions += sorted(self._assumptions)
        if 2 * len(self._excuses) > self._trials:
            report.gaps.append(self._excuses[0])
        elif self._excuses:
            left_out = f"{len(self._excuses)} of {self._trials} sets of inputs"
            report.assumptions.append(f"no input is like the {left_out} left out: {self._excuses[0].message}")

    def _may_explain(self, finding: Finding) -> bool:
        subject, options = self._subject, self._subject.options
        if finding.rule != Rule.RACE:
            return self._has_unordered_loops
        if options.against or (options.pipeline and not subject.is_source):
            return True
        # The module itself is in question. Its race stands, unless made-up indices may be the cause.
        return subject.oracle().chooses_inputs and writes_where_inputs_say(subject.source.module)

    @functools.cached_property
    def _has_unordered_loops(self) -> bool:
        return any(ops.facts(name).is_unordered for name in self._subject.source.contents.ops)

    @functools.cached_property
    def _repeating_writers(self) -> set[Location | None]:
        return repeating_writers(self._subject.source.module) - {None}

    @functools.cached_property
    def _engine(self) -> Jit | None:
        subject, source = self._subject, self._subject.source
        if finishing.needs_finishing(source):
            finished = runner.run(source, finishing.COPYING.steps(source), subject.options.timeout)
            source = source if isinstance(finished, PassFault) else finished
        options = replace(subject.options, pool=Pool.NONE, ignore=frozenset({Rule.LEAK}))
        try:
            return Jit(replace(subject, form=Form(source), options=options))
        except Unsupported:
            return None

    def _fault_of_source(self, attempt: Attempt) -> Gap | None:
        if (engine := self._engine) is None or (trial := attempt.trial) is None:
            return None
        backward = [variation for variation in engine.variations if variation.backward]
        runs = [engine.run(replace(attempt, variation=variation)) for variation in (None, *backward)]
        for race in (finding for run in runs for finding in run.findings if finding.rule == Rule.RACE):
            return Gap(
                GapKind.NO_VALID_INPUTS, f"the source itself races: {race.message}", None, race.location
            )
        comparator = self._subject.oracle().new_comparator()
        wrong = [comparator.compare(trial, run.outputs) for run in runs if run.outputs]
        if len(wrong) > 1 and not wrong[0] and wrong[1]:
            message = f"the source's own result depends on the order of its iterations: {wrong[1][0].message}"
            return Gap(GapKind.NO_VALID_INPUTS, message, None, wrong[1][0].location)
        return None
