"""The compare stage: a run's outputs against the reference's and the expected ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlirguard import ops
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages import causes
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.source_faults import as_source_differs, read_before_written
from mlirguard.ir.evaluation import Output
from mlirguard.jit import Run
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.model.trial import FRACTIONAL, Trial
from mlirguard.ops import Role
from mlirguard.results import Finding, Rule
from mlirguard.support.wording import counted

if TYPE_CHECKING:
    from mlirguard.driver.stages.intermediates import Intermediates

# From this many ops on tensors, intermediate values are judged too, if the results cannot be judged sharply.
_DEEP = 16


def compare(bench: Bench, trial: Trial, attempt: Attempt, done: Run) -> None:
    steps = _steps(bench, trial, attempt, done) if _is_deep(bench) else None
    if wrong := differences(bench, trial, done, steps):
        bench.report(wrong := causes.explained(bench, trial, attempt, done, wrong), attempt)
        if not wrong:
            # Our own lowering spoilt the run, so the reference stands in for it.
            unexpected = against_expected(bench, trial, trial.expected.outputs)
            bench.report(map(as_source_differs, unexpected), attempt)
        elif bench.subject.source.contents.has_tensors:
            with bench.subject.watch.step("comparison"):
                (steps or _steps(bench, trial, attempt, done)).place_mismatches()
    elif unexpected := against_expected(bench, trial, done.outputs):
        bench.report(map(as_source_differs, unexpected), attempt)
    elif _may_return_fresh_memory(bench, trial) and causes.depends_on_fresh_memory(bench, attempt, done):
        bench.report([read_before_written(trial.expected.uninitialized_reads[0])], attempt)
    elif steps and _may_hide_a_fault(bench, trial):
        compare_steps(bench, trial, attempt, done, steps)


def compare_steps(
    bench: Bench, trial: Trial, attempt: Attempt, done: Run, steps: Intermediates | None = None
) -> None:
    with bench.subject.watch.step("comparison"):
        (steps or _steps(bench, trial, attempt, done)).report_hidden_mismatch()


def differences(bench: Bench, trial: Trial, done: Run, steps: Intermediates | None = None) -> list[Finding]:
    with bench.subject.watch.step("comparison"):
        op_by_op = steps.resolution if steps else None
        return bench.comparator.compare(trial, done.outputs, op_by_op, _measured(bench))


def against_expected(bench: Bench, trial: Trial | None, outputs: list[Output]) -> list[Finding]:
    if bench.oracle.expected is None:
        return []
    with bench.subject.watch.step("comparison"):
        return bench.comparator.compare_expected(bench.oracle.expected, outputs, trial, _measured(bench))


def _measured(bench: Bench) -> MeasuredOutputs | None:
    given = bench.subject.options.expect
    return given if isinstance(given, MeasuredOutputs) else None


def conclude(bench: Bench) -> None:
    """Say what the comparisons are worth together, if all of them were made."""
    report = bench.comparison
    if not bench.has_matched:
        return
    bench.source_order.conclude(report)
    conclusion = bench.comparator.conclusion()
    report.gaps += conclusion.gaps
    report.assumptions += conclusion.assumptions
    report.evidence.summary = conclusion.summary
    if steps := int(report.evidence.metrics.get("steps_compared", 0)):
        report.evidence.summary += f"; {counted(steps, 'op')} also judged on the compiled code's own operands"
    report.evidence.metrics |= conclusion.metrics


def _steps(bench: Bench, trial: Trial, attempt: Attempt, done: Run) -> Intermediates:
    from mlirguard.driver.stages.intermediates import Intermediates

    return Intermediates(bench, trial, attempt, done)


def _is_deep(bench: Bench) -> bool:
    contents = bench.subject.source.contents
    names = ops.names(Role.STRUCTURED, Role.COMPUTE, Role.REARRANGE, Role.CALL)
    return contents.has_tensors and sum(contents.ops[name] for name in names) >= _DEEP


def _may_hide_a_fault(bench: Bench, trial: Trial) -> bool:
    if bench.oracle.tolerance.is_given or Rule.MISMATCH in bench.subject.options.ignore:
        return False
    return bench.is_blunt and (FRACTIONAL in trial.kinds or not trial.is_generated)


def _may_return_fresh_memory(bench: Bench, trial: Trial) -> bool:
    return (
        bool(trial.expected.uninitialized_reads)
        and any(output.undefined is not None for output in trial.expected.outputs)
        and Rule.UNINITIALIZED_READ not in bench.subject.options.ignore
    )
