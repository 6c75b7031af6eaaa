"""Inputs on which the source itself races, or depends on the order of its iterations, are left out."""

from __future__ import annotations

import functools
from dataclasses import replace

from mlirguard import ops
from mlirguard.driver import finishing
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt, StageReport
from mlirguard.driver.stages.engines import Jit
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.bindings import Module, Value, ir, walk
from mlirguard.ir.structure import producer
from mlirguard.model.trial import Trial
from mlirguard.ops import Role
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import Finding, Gap, GapKind, Pool, Rule
from mlirguard.support.errors import Unsupported

_OF_ORDER = (Rule.RACE, Rule.MISMATCH, Rule.LAYOUT)
_MOST_STEPS = 8


class SourceOrder:
    """The source is compiled only once there is a finding that its own order may explain."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        # The last inputs that a finding has raised the question for, and the answer.
        self._asked: Trial | None = None
        self._is_excused = False
        # Why each set of inputs was left out.
        self._excuses: list[Gap] = []
        self.trials = 0

    def excuses(self, finding: Finding, attempt: Attempt | None) -> bool:
        if finding.rule not in _OF_ORDER or attempt is None or attempt.trial is None:
            return False
        if finding.rule == Rule.LAYOUT and attempt.variation is None:
            return False
        if attempt.trial is not self._asked and self._subject.witness is None and self._may_explain(finding):
            excuse = self._fault_of_source(attempt)
            self._excuses += [excuse] if excuse else []
            self._asked, self._is_excused = attempt.trial, excuse is not None
        return attempt.trial is self._asked and self._is_excused

    def conclude(self, report: StageReport) -> None:
        if 2 * len(self._excuses) > self.trials:
            report.gaps.append(self._excuses[0])
        elif self._excuses:
            left_out = f"{len(self._excuses)} of {self.trials} sets of inputs"
            report.assumptions.append(f"no input is like the {left_out} left out: {self._excuses[0].message}")

    def _may_explain(self, finding: Finding) -> bool:
        subject, options = self._subject, self._subject.options
        if finding.rule != Rule.RACE:
            return any(ops.facts(name).is_unordered for name in subject.source.contents.ops)
        if options.against or (options.pipeline and not subject.is_source):
            return True
        # The module itself is in question. Its race stands, unless made-up indices may be the cause.
        return subject.oracle().chooses_inputs and _writes_where_inputs_say(subject.source.module)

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


def _writes_where_inputs_say(module: Module) -> bool:
    return any(
        isinstance(operand.type, ir.IndexType) and _comes_from_inputs(operand)
        for loop in walk(module.operation)
        if ops.facts(loop.name).is_unordered
        for op in walk(loop)
        if ops.role(op) is Role.VIEW or ops.facts(op.name).writes(op)
        for operand in op.operands
    )


def _comes_from_inputs(value: Value, steps: int = _MOST_STEPS) -> bool:
    if (maker := producer(value)) is None:
        return ops.role(value.owner.owner.operation) is Role.FUNCTION
    if ops.role(maker) in (Role.SCALAR, Role.SELECT):
        return steps > 0 and any(_comes_from_inputs(operand, steps - 1) for operand in maker.operands)
    return ops.role(maker) in (Role.LOAD, Role.ATOMIC)
