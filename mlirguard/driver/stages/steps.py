"""The comparison of intermediate values, which places a mismatch and finds those that depth hides."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlirguard.compare import Comparator
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.engines import Engine, engine_for
from mlirguard.driver.stepwise import findings
from mlirguard.driver.stepwise.graph import Graph
from mlirguard.driver.stepwise.holdings import Holdings
from mlirguard.driver.stepwise.inquiry import Inquiry
from mlirguard.ir.evaluation import Output, UndefinedBehaviour
from mlirguard.ir.types import Array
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
    for engine in _engines(bench):
        with _inquiry(bench, engine, trial, attempt) as inquiry:
            if inquiry is None:
                continue
            causes = {position: inquiry.cause_of(result) for position, result in wrong_results.items()}
            if engine is not bench.engine and not any(causes.values()):
                continue
            points = inquiry.errors([cause for cause in causes.values() if cause])
            for position, cause in causes.items():
                finding = report.findings[position]
                del witnesses[finding]
                finding = findings.located(finding, inquiry.graph, cause) if cause else finding
                report.findings[position] = findings.with_errors(finding, inquiry.graph, cause, points)
                witnesses[report.findings[position]] = attempt
            return


def _engines(bench: Bench) -> Iterator[Engine]:
    """Code in the LLVM dialect shows only what it frees, so its last memref form is asked first."""
    subject, form = bench.subject, bench.subject.form
    if form.lowered and not form.buffers.contents.uses("llvm") and not form.buffers.contents.has_tensors:
        with contextlib.suppress(Unsupported):
            yield engine_for(replace(subject, form=Form(form.buffers)))
    yield bench.engine


def hidden_mismatches(bench: Bench, trial: Trial, attempt: Attempt) -> list[Finding]:
    """For a run whose results are right, as far as they can tell."""
    with _inquiry(bench, bench.engine, trial, attempt) as inquiry:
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
def _inquiry(bench: Bench, engine: Engine, trial: Trial, attempt: Attempt) -> Iterator[Inquiry | None]:
    """The compiled code's values may leave the source undefined. That ends an inquiry, and shows nothing."""
    inconclusive = contextlib.suppress(UndefinedBehaviour, Unsupported, OSError)
    with contextlib.ExitStack() as stack, np.errstate(all="ignore"), inconclusive:
        inquiry = None
        with inconclusive:
            if graph := _graph(bench, trial):
                trace = Trace(stack.enter_context(tempfile.TemporaryFile()), graph.sizes_of_weights())
                got, wanted = _results(engine.run(attempt, trace).outputs), _results(trial.expected.outputs)
                if [(a.shape, a.itemsize) for a in got] == [(a.shape, a.itemsize) for a in wanted]:
                    stack.enter_context(bench.subject.watch.step("comparison"))
                    comparator = functools.partial(Comparator, bench.oracle.source, bench.subject.entry)
                    inquiry = Inquiry(graph, Holdings(trace, got), trial, comparator)
        yield inquiry


def _results(outputs: list[Output]) -> list[Array]:
    return [output.array for output in outputs if output.kind == "result"]


def _graph(bench: Bench, trial: Trial) -> Graph | None:
    reference = bench.oracle.evaluator
    stepper = reference.stepper(trial.arguments) if isinstance(reference, Reference) else None
    graph = Graph(stepper) if stepper else None
    return graph if graph and sum(map(graph.computes, graph.tensors)) > 1 else None
