"""The comparison of intermediate values, which places a mismatch and finds those that depth hides."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Iterator

import numpy as np

from mlirguard.compare import Comparator
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stepwise import findings
from mlirguard.driver.stepwise.graph import Graph
from mlirguard.driver.stepwise.holdings import Holdings
from mlirguard.driver.stepwise.inquiry import Inquiry
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.model.trace import Trace
from mlirguard.model.trial import Trial
from mlirguard.reference import Reference
from mlirguard.results import Finding, Rule
from mlirguard.support.errors import Unsupported


def place_mismatches(bench: Bench, trial: Trial, attempt: Attempt) -> None:
    """They are reported first and moved afterwards, so that they stand if time runs out."""
    report, witnesses = bench.comparison, bench.comparison.evidence.witnesses
    wrong_results = {
        position: finding.details["output"]["index"]
        for position, finding in enumerate(report.findings)
        if witnesses.get(finding) is attempt
        and finding.rule == Rule.MISMATCH
        and finding.details.get("output", {}).get("kind") == "result"
    }
    if not wrong_results:
        return
    bench.subject.watch.restart_clock()
    with _inquiry(bench, trial, attempt) as inquiry:
        if inquiry is None:
            return
        causes = {position: inquiry.cause_of(result) for position, result in wrong_results.items()}
        points = inquiry.errors([cause for cause in causes.values() if cause])
        for position, cause in causes.items():
            finding = report.findings[position]
            witnesses.pop(finding, None)
            finding = findings.located(finding, inquiry.graph, cause) if cause else finding
            report.findings[position] = findings.with_errors(finding, inquiry.graph, cause, points)
            witnesses[report.findings[position]] = attempt


def hidden_mismatches(bench: Bench, trial: Trial, attempt: Attempt) -> list[Finding]:
    """For a run whose results are right, as far as they can tell."""
    with _inquiry(bench, trial, attempt) as inquiry:
        if inquiry is None:
            return []
        if wrong := inquiry.hidden_fault():
            finding = findings.hidden(inquiry.graph, wrong)
            if bench.subject.witness:
                return [finding]
            return [findings.with_errors(finding, inquiry.graph, wrong, inquiry.errors([wrong]))]
        metrics = bench.comparison.evidence.metrics
        metrics["steps_compared"] = max(metrics.get("steps_compared", 0), inquiry.compared)
    return []


@contextlib.contextmanager
def _inquiry(bench: Bench, trial: Trial, attempt: Attempt) -> Iterator[Inquiry | None]:
    """A rounding of the compiled code's may leave the source undefined. That ends it, and shows nothing."""
    subject = bench.subject
    with contextlib.ExitStack() as stack:
        inquiry = None
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(contextlib.suppress(UndefinedBehaviour, Unsupported))
        with contextlib.suppress(UndefinedBehaviour, Unsupported):
            if graph := _graph(bench, trial):
                trace = Trace(stack.enter_context(tempfile.TemporaryFile()), graph.sizes_of_weights())
                got = [o.array for o in bench.engine.run(attempt, trace).outputs if o.kind == "result"]
                wanted = [o.array for o in trial.expected.outputs if o.kind == "result"]
                if got and [(a.shape, a.itemsize) for a in got] == [(a.shape, a.itemsize) for a in wanted]:
                    stack.enter_context(subject.watch.step("comparison"))
                    comparator = functools.partial(Comparator, bench.oracle.source, subject.entry)
                    inquiry = Inquiry(graph, Holdings(trace, got), trial, comparator)
        yield inquiry


def _graph(bench: Bench, trial: Trial) -> Graph | None:
    reference = bench.oracle.evaluator
    stepper = reference.stepper(trial.arguments) if isinstance(reference, Reference) else None
    graph = Graph(stepper) if stepper else None
    return graph if graph and sum(map(graph.computes, graph.tensors)) > 1 else None
