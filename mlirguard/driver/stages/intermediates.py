"""The comparison of intermediate values, which places a mismatch and finds those that depth hides."""

from __future__ import annotations

import contextlib
import functools
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlirguard.compare import Comparator
from mlirguard.compare.closeness import tight_allowance
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.causes import same_bits
from mlirguard.driver.stages.engines import Engine, engine_for
from mlirguard.driver.stepwise import findings
from mlirguard.driver.stepwise.graph import Graph
from mlirguard.driver.stepwise.holdings import Holdings
from mlirguard.driver.stepwise.inquiry import Inquiry
from mlirguard.ir.evaluation import Output, UndefinedBehaviour
from mlirguard.jit import Run
from mlirguard.model.trace import Trace
from mlirguard.model.trial import Trial
from mlirguard.reference import Reference
from mlirguard.results import Rule
from mlirguard.support.errors import Unsupported


class Intermediates:
    """Of the run `done`. It is made again, with a trace, when something is first asked."""

    def __init__(self, bench: Bench, trial: Trial, attempt: Attempt, done: Run) -> None:
        self._bench, self._trial, self._attempt, self._done = bench, trial, attempt, done

    def resolution(self) -> float | None:
        """If every op is right to the last bits of a narrow type: the error that would have shown in each."""
        narrow = self._graph.narrow_types() if self._graph else ()
        if not narrow or self._inquiry is None or not self._inquiry.is_sharp:
            return None
        self._count(self._inquiry)
        return max(tight_allowance(np.ones(1, dtype), None, 0, False).relative for dtype in narrow)

    def report_hidden_mismatch(self) -> None:
        """For a run whose results are right, as far as they can tell."""
        if (inquiry := self._inquiry) is None:
            return
        with self._judging():
            if (wrong := inquiry.hidden_fault()) is None:
                self._count(inquiry)
                return
            finding = findings.hidden(inquiry.graph, wrong)
            if not self._bench.subject.witness:
                finding = findings.with_errors(finding, inquiry.graph, wrong, inquiry.errors([wrong]))
            self._bench.report([finding], replace(self._attempt, is_stepwise=True))

    def place_mismatches(self) -> None:
        """They are reported first and moved afterwards, so that they stand if time runs out."""
        report = self._bench.comparison
        wrong_results = {
            position: finding.details["output"]["index"]
            for position, finding in enumerate(report.findings)
            if report.evidence.witnesses.get(finding) is self._attempt
            and finding.rule == Rule.MISMATCH
            and finding.details.get("output", {}).get("kind") == "result"
        }
        if not wrong_results or self._graph is None:
            return
        self._bench.subject.watch.restart_clock()
        earlier = self._inquiry_before_llvm()
        if not (earlier and self._place(earlier, wrong_results)) and self._inquiry:
            self._place(self._inquiry, wrong_results)

    def _place(self, inquiry: Inquiry, wrong_results: dict[int, int]) -> bool:
        report, witnesses = self._bench.comparison, self._bench.comparison.evidence.witnesses
        with self._judging():
            causes = {position: inquiry.cause_of(result) for position, result in wrong_results.items()}
            points = inquiry.errors([cause for cause in causes.values() if cause])
            for position, cause in causes.items():
                finding = report.findings[position]
                del witnesses[finding]
                finding = findings.located(finding, inquiry.graph, cause) if cause else finding
                report.findings[position] = findings.with_errors(finding, inquiry.graph, cause, points)
                witnesses[report.findings[position]] = self._attempt
            return any(causes.values())
        return False

    def _count(self, inquiry: Inquiry) -> None:
        metrics = self._bench.comparison.evidence.metrics
        metrics["steps_compared"] = max(metrics.get("steps_compared", 0), inquiry.compared)

    @functools.cached_property
    def _graph(self) -> Graph | None:
        reference = self._bench.oracle.evaluator
        if self._trial.evaluator or not isinstance(reference, Reference):
            return None
        stepper = reference.stepper(self._trial.arguments)
        graph = Graph(stepper) if stepper else None
        return graph if graph and sum(map(graph.computes, graph.tensors)) > 1 else None

    @functools.cached_property
    def _inquiry(self) -> Inquiry | None:
        return self._inquiry_of(self._bench.engine)

    def _inquiry_before_llvm(self) -> Inquiry | None:
        """Code in the LLVM dialect shows only what it frees, so its last memref form is asked first."""
        subject, form = self._bench.subject, self._bench.subject.form
        if form.lowered and not (form.buffers.contents.uses("llvm") or form.buffers.contents.has_tensors):
            with contextlib.suppress(Unsupported):
                return self._inquiry_of(engine_for(replace(subject, form=Form(form.buffers))))
        return None

    def _inquiry_of(self, engine: Engine) -> Inquiry | None:
        if (graph := self._graph) is None:
            return None
        with contextlib.suppress(Unsupported, OSError):
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close)
            trace = Trace(file, graph.sizes_of_weights())
            got, wanted = (
                _results(engine.run(self._attempt, trace).outputs),
                _results(self._trial.expected.outputs),
            )
            if [o.array.nbytes for o in got] != [o.array.nbytes for o in wanted]:
                return None
            # Code that gives other results each time says nothing of the run in question.
            if engine is self._bench.engine and not same_bits(got, _results(self._done.outputs)):
                return None
            with self._judging():
                comparator = functools.partial(
                    Comparator, self._bench.oracle.source, self._bench.subject.entry
                )
                return Inquiry(graph, Holdings(trace, [o.array for o in got]), self._trial, comparator)
        return None

    @contextlib.contextmanager
    def _judging(self) -> Iterator[None]:
        """The compiled code's values may leave the source undefined, which ends it and shows nothing."""
        with np.errstate(all="ignore"), contextlib.suppress(UndefinedBehaviour, Unsupported):
            yield


def _results(outputs: list[Output]) -> list[Output]:
    return [output for output in outputs if output.kind == "result"]
