"""Keeps the faults of mlirguard's own bufferization out of the findings.

A finding on a form that we bufferized stands once the pipeline's output shows it too. Otherwise the
output is bufferized another way, and at last interpreted.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from mlirguard.driver import finishing
from mlirguard.driver.compiling import Compilation, Form, out_of_time
from mlirguard.driver.evidence import Evidence, StageReport
from mlirguard.driver.finishing import Way
from mlirguard.driver.stages.plan import run_stages
from mlirguard.driver.stages.probing import BESIDE_A_RUN, Answer, Fault, Prober, faults_of
from mlirguard.driver.stages.source_faults import is_in_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.bindings import walk
from mlirguard.ir.types import is_memref
from mlirguard.model import modules
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import LIFETIME_RULES, MENDABLE_RULES, Finding, Gap, GapKind, Rule, Stage, Status


class Judged(NamedTuple):
    """The form that was judged in the end, and what the stages say of it."""

    subject: Subject
    reports: list[StageReport]


def judge(subject: Subject, compilation: Compilation) -> Judged:
    # The user's own function overrules any specification.
    if compilation.written is None or subject.options.static_only or subject.options.reference:
        return _judge(subject, compilation)
    from mlirguard.driver.stages.own_reference import reports_on_reference, with_specification

    judged = _judge(with_specification(subject, compilation.written), compilation)
    if not any(report.findings for report in judged.reports):
        judged.reports.extend(reports_on_reference(judged.subject, compilation))
    return judged


def _judge(subject: Subject, compilation: Compilation) -> Judged:
    form = subject.form
    if compilation.unfinished is not None or (form.lowered is None and form.buffers.contents.has_tensors):
        return _Inquiry(subject, compilation).outcome()
    return Judged(subject, run_stages(subject))


class _Inquiry:
    def __init__(self, subject: Subject, compilation: Compilation) -> None:
        self._subject, self._compilation, self._prober = subject, compilation, Prober(subject)
        self._output = compilation.unfinished or subject.form.buffers
        self._adds_frees = compilation.unfinished is not None
        # Why each way so far was given up.
        self._setbacks: list[Gap] = []
        # Faults that each way showed, and that the output itself could not be asked about.
        self._doubts: tuple[Judged, list[tuple[Fault, Gap]]] | None = None
        self._has_run = False

    def outcome(self) -> Judged:
        declined, judged = self._compilation.declined, None
        if declined is None:
            judged = self._try(self._subject.form, finishing.DEFAULT if self._adds_frees else None)
        else:
            self._set_back(f"{finishing.DEFAULT.name} cannot finish the output: {declined}")
        if judged is None and self._adds_frees:
            judged = self._try_other_ways()
        return judged or self._settle_doubts() or self._interpret()

    def _try_other_ways(self) -> Judged | None:
        # Another function may have been what stood in the way.
        alone = self._output.with_module(modules.only_entry(self._output.module, self._subject.entry))
        again = [] if self._has_run else [finishing.DEFAULT]
        for way in (*again, finishing.INFERRED_LAYOUTS, finishing.COPYING):
            # Copies would hide a race that another way has shown.
            if way is finishing.COPYING and self._has_run:
                break
            self._subject.watch.restart_clock()
            with self._subject.watch.step("pipeline"):
                finished = runner.run(alone, way.steps(alone), self._subject.options.timeout)
            if isinstance(finished, PassFault):
                if finished.rule is None:
                    raise out_of_time(finished, self._subject.options.timeout)
                continue
            if again and way is finishing.DEFAULT:
                self._setbacks.clear()
            if judged := self._try(Form(finished), way):
                return judged
        return None

    def _try(self, form: Form, way: Way | None) -> Judged | None:
        """None if this way was at fault, or may have been. With no `way`, we bufferize only to run."""
        form = form._replace(unfinished=self._compilation.unfinished)
        is_provisional = self._adds_frees or self._subject.is_provisional
        subject = replace(self._subject, form=form, is_provisional=is_provisional)
        reports, self._has_run = run_stages(subject), True
        subject.watch.reports[:] = [
            report for report in subject.watch.reports if report.stage == Stage.STATIC
        ]
        answers = [(fault, self._is_users(fault)) for fault in faults_of(reports)]
        ours = [fault.finding for fault, answer in answers if answer is not True]
        gaps = [gap for report in reports for gap in report.gaps]
        if answers and len(ours) == len(answers):
            doubts = [(fault, answer) for fault, answer in answers if isinstance(answer, Gap)]
            # Where the ways agree, the first is the one to report.
            if self._doubts is None or _rules(self._doubts[1]) != _rules(doubts):
                self._doubts = (self._told(subject, reports, way), doubts) if doubts else None
            self._set_back(_our_fault(ours[0]).message)
            return None
        if not answers and way is None and (own := [gap for gap in gaps if gap.kind == GapKind.OWN_STEP]):
            self._setbacks += own
            return None
        if not answers and gaps and self._setbacks and not any(gap.transient for gap in gaps):
            self._setbacks += gaps
            return None
        return _without(self._told(subject, reports, way), ours)

    def _is_users(self, fault: Fault) -> Answer:
        finding = fault.finding
        if is_in_source(finding) or finding.rule in BESIDE_A_RUN:
            return True
        if not self._adds_frees and (finding.stage == Stage.STATIC or finding.rule in LIFETIME_RULES):
            return True
        # Where we add the frees, these can only be our faults.
        if finding.rule in MENDABLE_RULES:
            return False
        self._subject.watch.restart_clock()
        with self._subject.watch.step("reference"):
            if finding.stage == Stage.STATIC or (finding.rule == Rule.RACE and self._adds_frees):
                return self._prober.shows(fault, Form(self._output))
            if fault.depends_on_order:
                return Gap(GapKind.UNSUPPORTED, "the reference runs parallel loops in one order")
            answer = self._is_wrong_by_meaning(fault)
        if answer is True and finding.rule != Rule.MISMATCH:
            return Gap(GapKind.UNDECIDED, "the output is wrong, but perhaps in another way")
        if answer is False and _holds_buffers(self._output):
            return Gap(GapKind.UNSUPPORTED, "the reference does not see all that can go wrong with buffers")
        return answer

    def _is_wrong_by_meaning(self, fault: Fault) -> Answer:
        """The fast order shows most faults, and only the written one shows those of rounding."""
        output = Form(self._output)
        return self._prober.interpreted(fault, output, "fast") is True or self._prober.interpreted(
            fault, output
        )

    def _settle_doubts(self) -> Judged | None:
        if self._doubts is None:
            return None
        judged, doubts = self._doubts
        self._subject.watch.restart_clock()
        with self._subject.watch.step("reference"):
            standing = [fault.finding for fault, _ in doubts if self._stands(fault)]
        if not standing:
            judged.reports.append(StageReport(Stage.PIPELINE, gaps=[gap for _, gap in doubts]))
        return _without(judged, [f.finding for f in faults_of(judged.reports) if f.finding not in standing])

    def _stands(self, fault: Fault) -> bool:
        """One that each way shows is the pipeline's if the source, bufferized likewise, is free of it."""
        if fault.depends_on_order or (fault.witness and self._is_wrong_by_meaning(fault) is True):
            return True
        return self._prober.finished(fault, Form(self._subject.source)) is False

    def _interpret(self) -> Judged:
        options = self._subject.options
        options = replace(options, ignore=options.ignore | MENDABLE_RULES) if self._adds_frees else options
        subject = replace(self._subject, form=Form(self._output), options=options, interpreted="written")
        subject.watch.reports.clear()
        subject.watch.restart_clock()
        reports = run_stages(subject)
        if any(report.status == Status.UNKNOWN for report in reports) or options.static_only:
            return Judged(subject, [StageReport(Stage.PIPELINE, gaps=self._setbacks), *reports])
        notes = [*(gap.message for gap in self._setbacks), "so the reference ran the output in its place"]
        return Judged(subject, [StageReport(Stage.PIPELINE, evidence=Evidence(notes=notes)), *reports])

    def _told(self, subject: Subject, reports: list[StageReport], way: Way | None) -> Judged:
        """With what the finishing did, and why."""
        if way is None:
            return Judged(subject, reports)
        finished = subject.form.buffers
        notes = [
            *(gap.message for gap in self._setbacks),
            way.note,
            *finished.notes[len(self._output.notes) :],
        ]
        told = StageReport(Stage.PIPELINE, evidence=Evidence(notes=notes, metrics=finished.metrics))
        return Judged(subject, [told, *reports])

    def _set_back(self, message: str) -> None:
        if all(gap.message != message for gap in self._setbacks):
            self._setbacks.append(Gap(GapKind.OWN_STEP, message))


def _rules(doubts: list[tuple[Fault, Gap]]) -> set[Rule]:
    return {fault.finding.rule for fault, _ in doubts}


def _holds_buffers(snapshot: Snapshot) -> bool:
    return any(is_memref(value.type) for op in walk(snapshot.module.operation) for value in op.operands)


def _without(judged: Judged, ours: list[Finding]) -> Judged:
    """Each of `ours` becomes a gap, since it may have kept the stage from seeing more."""
    for report in judged.reports:
        report.gaps = [*report.gaps, *(_our_fault(finding) for finding in report.findings if finding in ours)]
        report.findings = [finding for finding in report.findings if finding not in ours]
    return judged


def _our_fault(finding: Finding) -> Gap:
    message = (
        f"mlirguard's own bufferization, and no pass under test, may be the cause of this: {finding.message}"
    )
    return Gap(GapKind.OWN_STEP, message, None, finding.location)
