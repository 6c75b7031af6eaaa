"""Keeps to the faults that the passes brought in, for input that was not written to be run."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.compiling import Compilation, Form, without_schedules
from mlirguard.driver.evidence import StageReport
from mlirguard.driver.stages.own_steps import Judged, judge
from mlirguard.driver.stages.probing import Answer, Fault, Prober, faults_of
from mlirguard.driver.stages.source_faults import is_in_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.unchanged import reports_if_unchanged
from mlirguard.ops import Role
from mlirguard.results import Finding, Gap, GapKind, Location, Member, Rule, Stage


def judge_news(subject: Subject, compilation: Compilation) -> Judged:
    """As `judge`. If every fault is the input's own, the check is made again, to see behind them."""
    if reports := reports_if_unchanged(subject, compilation):
        return Judged(subject, reports)
    ignored = {Rule.UNDEFINED_SOURCE, *([Rule.LEAK] if _never_frees(subject, compilation) else [])}
    preface = StageReport(Stage.PIPELINE)
    while True:
        subject = replace(subject, options=replace(subject.options, ignore=subject.options.ignore | ignored))
        subject.watch.reports.clear()
        # What a stage finds does not count until the input has been asked.
        judged = judge(replace(subject, is_provisional=True), compilation)
        faults, prober = faults_of(judged.reports), Prober(judged.subject)
        answers = [(fault.finding, _is_in_input(fault, prober, subject)) for fault in faults]
        old = [finding for finding, answer in answers if answer is not False]
        known = {finding.rule: finding for finding, answer in reversed(answers) if answer is True}
        preface.evidence.notes += map(_note, known.values())
        preface.gaps += [_doubt(finding, answer) for finding, answer in answers if isinstance(answer, Gap)]
        ignored = {finding.rule for finding in old} - subject.options.ignore
        # With no comparison, there would be nothing to see behind a mismatch.
        if len(old) < len(faults) or not ignored or Rule.MISMATCH in ignored:
            for report in judged.reports:
                # The stage stopped at this fault, so it has not passed.
                report.gaps += [_stop(finding) for finding in report.findings if finding in old]
                report.findings = [finding for finding in report.findings if finding not in old]
            return Judged(judged.subject, [preface, *judged.reports])


def _never_frees(subject: Subject, compilation: Compilation) -> bool:
    """The passes only add allocations, if anything, and leave the frees to later ones."""
    before, after = subject.source.contents, (compilation.unfinished or subject.form.buffers).contents
    allocates_more = after.having(Role.ALLOCATION) > before.having(Role.ALLOCATION)
    return after.frees() == before.frees() and (allocates_more or not after.frees())


def _is_in_input(fault: Fault, prober: Prober, subject: Subject) -> Answer:
    if is_in_source(fault.finding):
        return True
    # The input's own values are what a mismatch is measured against.
    if fault.finding.rule == Rule.MISMATCH and not fault.depends_on_order:
        return False
    subject.watch.restart_clock()
    source, rule = Form(without_schedules(subject.source)), fault.finding.rule
    if alike := [finding for finding in prober.proof(source).findings if finding.rule == rule]:
        # Two dumps share no location, and a run's finding says less than the proof's.
        if subject.options.against or fault.finding.stage != Stage.STATIC:
            return True
        # A finding may stand for many buffers, and one new among them makes it new.
        return _buffers([fault.finding]) <= _buffers(alike) | {None}
    return prober.shows(fault, source, is_source=True)


def _buffers(findings: list[Finding]) -> set[Location | None]:
    groups = (finding.members or [Member((finding.allocation,))] for finding in findings)
    return {member.places[0] for group in groups for member in group}


def _note(finding: Finding) -> str:
    return f"already in the input, so not reported: {finding.message} [{finding.rule}]"


def _doubt(finding: Finding, gap: Gap) -> Gap:
    message = f"this may be in the input already: {finding.message} [{finding.rule}]; {gap.message}"
    return replace(gap, message=message)


def _stop(finding: Finding) -> Gap:
    message = f"the check stopped at a fault of the input: {finding.message}"
    return Gap(GapKind.IGNORED_FAULT, message, None, finding.location)
