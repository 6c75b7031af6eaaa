"""The compare stage: a run's outputs against the reference's and the expected ones."""

from __future__ import annotations

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages import causes
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.source_faults import as_source_differs, read_before_written
from mlirguard.jit import Run
from mlirguard.model.trial import Trial
from mlirguard.results import Finding, Rule, Status


def compare(bench: Bench, trial: Trial, attempt: Attempt, done: Run) -> None:
    if wrong := differences(bench, trial, done):
        bench.report(causes.explained(bench, trial, attempt, done, wrong), attempt)
    elif unexpected := against_expected(bench, trial, done):
        bench.report(map(as_source_differs, unexpected), attempt)
    elif _may_return_fresh_memory(bench, trial) and causes.depends_on_fresh_memory(bench, attempt, done):
        bench.report([read_before_written(trial.expected.uninitialized_reads[0])], attempt)


def differences(bench: Bench, trial: Trial, done: Run) -> list[Finding]:
    with bench.subject.watch.step("comparison"):
        return bench.comparator.compare(trial, done.outputs)


def against_expected(bench: Bench, trial: Trial | None, done: Run) -> list[Finding]:
    if bench.oracle.expected is None:
        return []
    with bench.subject.watch.step("comparison"):
        return bench.comparator.compare_expected(bench.oracle.expected, done.outputs, trial)


def conclude(bench: Bench) -> None:
    """Say what the comparisons are worth together, if all of them were made."""
    report = bench.comparison
    if bench.is_over or report.status != Status.SKIPPED or Rule.MISMATCH in bench.subject.options.ignore:
        return
    bench.source_order.conclude(report)
    conclusion = bench.comparator.conclusion()
    report.gaps += conclusion.gaps
    report.assumptions += conclusion.assumptions
    report.evidence.summary, report.evidence.metrics = conclusion.summary, conclusion.metrics


def _may_return_fresh_memory(bench: Bench, trial: Trial) -> bool:
    return (
        bool(trial.expected.uninitialized_reads)
        and any(output.undefined is not None for output in trial.expected.outputs)
        and Rule.UNINITIALIZED_READ not in bench.subject.options.ignore
    )
