"""The execute and compare stages: guarded runs of the compiled entry, against the reference."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mlirguard.compare.comparator import Comparator
from mlirguard.driver.compiling import Form
from mlirguard.driver.options import Options
from mlirguard.driver.stages.oracle import Oracle
from mlirguard.driver.stages.programs import build_program
from mlirguard.driver.supervision import Watch
from mlirguard.inputs import Trial
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import Output, UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.types import Array
from mlirguard.jit import Program, Run, Variation
from mlirguard.results import Finding, Note, Rule, Stage, Status
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import counted

SOURCE_DIFFERS = Note("the reference agrees with the compiled code, so the source itself differs")
# Faults that no choice of inputs excuses.
_LIFETIME_RULES = {Rule.LIFO_ORDER, Rule.LEAK, Rule.DOUBLE_FREE, Rule.USE_AFTER_FREE, Rule.INVALID_FREE}


@dataclass(frozen=True)
class Attempt:
    """One way to run the program. `trial` is None where the reference has no answer."""

    arguments: list[Array]
    trial: Trial | None = None
    variation: Variation | None = None
    refill: bool = False

    def run(self, program: Program, timeout: float) -> Run:
        results = [o for o in self.trial.expected.outputs if o.kind == "result"] if self.trial else None
        shapes = None if results is None else [output.array.shape for output in results]
        return program.run(self.arguments, shapes, self.variation, self.refill, timeout)


class Execution:
    def __init__(self, watch: Watch, source: Module, entry: str, options: Options) -> None:
        self._watch, self._result = watch, watch.result
        self._source, self._entry, self._options = source, entry, options
        # The run that each finding came from, by the finding's position in the result.
        self.evidence: dict[int, Attempt] = {}
        self.last: tuple[Attempt, Run] | None = None
        self._form: Form | None = None
        self._runs = 0
        self._variations: list[str] = []
        self._stopped = False

    @functools.cached_property
    def oracle(self) -> Oracle:
        return Oracle(self._source, self._entry, self._options)

    def excuse_undefined_source(self, was_compiled: bool) -> None:
        """An index that the source already has out of bounds is no fault of the compiled form."""
        static = self._result.findings
        if not was_compiled or not any(finding.rule == Rule.OUT_OF_BOUNDS for finding in static):
            return
        with self._watch.step("reference"):
            try:
                next(self.oracle.trials(), None)
            except UndefinedBehaviour as undefined:
                if undefined.kind == "out-of-bounds":
                    static[:] = [finding for finding in static if finding.rule != Rule.OUT_OF_BOUNDS]
                    self._report_undefined(undefined)
            except Unsupported:
                return

    def check(self, form: Form) -> None:
        self._form, oracle = form, self.oracle
        try:
            with self._watch.step("lowering"):
                program = build_program(form, self._entry, oracle.source, self._options)
        except Unsupported as gap:
            self._gap(Stage.EXECUTE, str(gap))
            return
        self._watch.itemize("lowering", "llvm", program.llvm_seconds)
        if self._add(program.findings, None):
            return
        comparator = oracle.new_comparator()
        try:
            self._run_trials(program, comparator)
        except UndefinedBehaviour as undefined:
            self._report_undefined(undefined)
            if self._options.keep_going:
                self._run_unvouched(program, None)
        except Unsupported as gap:
            if self._watch.current_step != "reference" or self._runs:
                self._gap(Stage.EXECUTE if self._watch.current_step == "run" else Stage.COMPARE, str(gap))
            else:
                self._without_reference(program, comparator, str(gap))
        self._conclude(comparator)

    def _run_trials(self, program: Program, comparator: Comparator) -> None:
        trials = self.oracle.trials()
        refill = False
        while not self._stopped:
            # Inputs can be large, so one trial's are dropped before the next are made.
            previous, self.last = self.last if self._options.artifacts else None, None
            with self._watch.step("reference"):
                trial = next(trials, None)
            if trial is None:
                self.last = previous
                return
            self._result.input_kinds += [kind for kind in trial.kinds if kind not in self._result.input_kinds]
            self._try_trial(program, comparator, Attempt(trial.arguments, trial, refill=refill))
            if not self.oracle.chooses_inputs and not self._stopped:
                self._try_other_fill(program, comparator, Attempt(trial.arguments, trial, refill=True))
            del trial
            refill = not refill

    def _try_trial(self, program: Program, comparator: Comparator, attempt: Attempt) -> None:
        trial = attempt.trial
        assert trial is not None
        run = self._run(program, attempt)
        if self._stopped:
            return
        with self._watch.step("comparison"):
            wrong = comparator.compare(trial, run.outputs)
            unexpected = self._against_expected(comparator, run, trial) if not wrong else []
        if wrong:
            self._add(self._explained(program, attempt, run, wrong), attempt)
        elif unexpected:
            self._add(
                [replace(finding, notes=(*finding.notes, SOURCE_DIFFERS)) for finding in unexpected], None
            )
        elif trial.expected.uninitialized_reads:
            self._try_source_reads(program, attempt, run)
        for variation in program.variations:
            if not self._stopped:
                self._try_variation(program, comparator, replace(attempt, variation=variation), run)

    def _try_other_fill(self, program: Program, comparator: Comparator, attempt: Attempt) -> None:
        """Code can hide one fill of fresh memory. Trials take turns with two; a lone trial needs both."""
        assert self.last is not None and attempt.trial is not None
        first = self.last[1]
        run = self._run(program, attempt)
        if not self._stopped and not _same_bits(run.outputs, first.outputs):
            with self._watch.step("comparison"):
                wrong = comparator.compare(attempt.trial, run.outputs)
            self._add(self._explained(program, attempt, run, wrong) if wrong else [], attempt)

    def _try_variation(self, program: Program, comparator: Comparator, attempt: Attempt, plain: Run) -> None:
        variation, trial = attempt.variation, attempt.trial
        assert variation is not None and trial is not None
        if variation.label not in self._variations:
            self._variations.append(variation.label)
        run = self._run(program, attempt)
        if self._stopped or _same_bits(run.outputs, plain.outputs):
            return
        with self._watch.step("comparison"):
            wrong = comparator.compare(trial, run.outputs)
        prefix = f"the result is right in a plain run, but not with {variation.label}: "
        self._add([replace(f, rule=variation.rule, message=prefix + f.message) for f in wrong], attempt)

    def _try_source_reads(self, program: Program, attempt: Attempt, run: Run) -> None:
        """The source reads memory that nothing wrote: a fault if what it returns depends on that."""
        assert attempt.trial is not None
        expected = attempt.trial.expected
        if Rule.UNINITIALIZED_READ in self._options.ignore or all(
            o.undefined is None for o in expected.outputs
        ):
            return
        if self._depends_on_fresh_memory(program, attempt, run):
            read = expected.uninitialized_reads[0]
            message = f"{read.name or 'a buffer'} is read before it is written, and an output depends on it"
            notes = (Note("allocated here", read.allocation),) if read.allocation else ()
            self._add(
                [
                    Finding(
                        Rule.UNINITIALIZED_READ, Stage.EXECUTE, message, read.location, notes, read.allocation
                    )
                ],
                None,
            )

    def _explained(self, program: Program, attempt: Attempt, run: Run, wrong: list[Finding]) -> list[Finding]:
        if self._depends_on_fresh_memory(program, attempt, run, defined_only=True):
            rule, prefix = Rule.UNINITIALIZED_READ, "an output depends on memory that nothing wrote"
        elif self._options.arg_strides and self._is_right_when_contiguous(attempt):
            strides = "; ".join(f"{list(each)}" for each in self._options.arg_strides.values())
            rule, prefix = (
                Rule.LAYOUT,
                f"the result is right for contiguous data, but not for strides {strides}",
            )
        else:
            return wrong
        if rule in self._options.ignore:
            return wrong
        return [replace(finding, rule=rule, message=f"{prefix}: {finding.message}") for finding in wrong]

    def _is_right_when_contiguous(self, attempt: Attempt) -> bool:
        assert self._form is not None and attempt.trial is not None
        plain = replace(self._options, arg_strides={})
        with self._watch.step("run"):
            program = build_program(self._form, self._entry, self.oracle.source, plain)
            outputs = attempt.run(program, self._watch.remaining()).outputs
        return bool(outputs) and not self.oracle.new_comparator().compare(attempt.trial, outputs)

    def _depends_on_fresh_memory(
        self, program: Program, attempt: Attempt, run: Run, defined_only: bool = False
    ) -> bool:
        assert attempt.trial is not None
        with self._watch.step("run"):
            other = replace(attempt, refill=not attempt.refill).run(program, self._watch.remaining())
        masks = [
            output.undefined
            for output in attempt.trial.expected.outputs
            if defined_only and output.kind != "printed"
        ]
        return bool(other.outputs) and not _same_bits(run.outputs, other.outputs, masks)

    def _without_reference(self, program: Program, comparator: Comparator, reason: str) -> None:
        if self.oracle.expected is None:
            self._gap(Stage.COMPARE, reason)
        else:
            self._result.notes.append(f"compared with the expected outputs alone: {reason}")
        try:
            self._run_unvouched(program, comparator)
        except Unsupported as gap:
            self._gap(Stage.EXECUTE, str(gap))

    def _run_unvouched(self, program: Program, comparator: Comparator | None) -> None:
        attempt = Attempt(self.oracle.any_arguments())
        run = self._run(program, attempt)
        if comparator is not None and not self._stopped:
            self._add(self._against_expected(comparator, run, None), None)

    def _against_expected(self, comparator: Comparator, run: Run, trial: Trial | None) -> list[Finding]:
        expected = self.oracle.expected
        return [] if expected is None else comparator.compare_expected(expected, run.outputs, trial)

    def _run(self, program: Program, attempt: Attempt) -> Run:
        with self._watch.step("run"):
            run = attempt.run(program, self._watch.remaining())
        self._runs += 1
        self.last = (attempt, run)
        metrics = self._result.metrics
        metrics["pool_peak_bytes"] = max(metrics.get("pool_peak_bytes", 0), run.pool_peak_bytes)
        findings, reasons = run.findings, list(run.reasons)
        if attempt.trial is None and self.oracle.chooses_inputs:
            # Nothing says that these inputs keep the source defined.
            reasons += [
                f"on inputs that may not be valid: {f.message}"
                for f in findings
                if f.rule not in _LIFETIME_RULES
            ]
            findings = [finding for finding in findings if finding.rule in _LIFETIME_RULES]
        if attempt.variation is not None:
            note = Note(f"only with {attempt.variation.label}")
            findings = [replace(f, notes=(*f.notes, note)) if f.rule != Rule.LEAK else f for f in findings]
        self._add(findings, attempt)
        ignored = [finding for finding in findings if finding.rule in self._options.ignore]
        if not run.outputs:
            reasons += [f"the run stopped at an ignored fault: {finding.message}" for finding in ignored]
        for reason in reasons:
            self._gap(Stage.EXECUTE, reason)
        return run

    def _add(self, findings: Iterable[Finding], attempt: Attempt | None) -> bool:
        """Record what is not ignored. True if that ends the runs."""
        known = self._result.findings
        for finding in findings:
            if finding.rule in self._options.ignore:
                continue
            self._result.stages[finding.stage] = Status.FAIL
            if finding.rule == Rule.LEAK and any(
                (f.rule == Rule.LEAK and f.stage == Stage.STATIC) or f == finding for f in known
            ):
                continue
            self._stopped |= finding.rule != Rule.LEAK
            if attempt is not None:
                self.evidence[len(known)] = attempt
            notes = finding.notes + (self._how_to_repeat() if finding.stage == Stage.COMPARE else ())
            known.append(
                replace(
                    finding,
                    location=finding.location or locate(self.oracle.function),
                    notes=notes if finding.rule != Rule.LEAK else finding.notes,
                )
            )
        return self._stopped

    def _how_to_repeat(self) -> tuple[Note, ...]:
        if not isinstance(self._options.inputs, str | None):
            return ()
        command = replace(self._options, entry=self._entry).command(self._result.file)
        return (Note(f"to repeat this run: {command}"),)

    def _gap(self, stage: Stage, reason: str) -> None:
        if reason not in self._result.reasons:
            self._result.reasons.append(reason)
        if self._result.stages[stage] != Status.FAIL:
            self._result.stages[stage] = Status.UNKNOWN
        self._stopped |= stage == Stage.EXECUTE

    def _report_undefined(self, undefined: UndefinedBehaviour) -> None:
        inputs = "the given inputs" if self.oracle.given else "any input"
        message = f"the source is undefined on {inputs}: {undefined}"
        already_found = any(finding.rule == undefined.kind for finding in self._result.findings)
        if Rule.UNDEFINED_SOURCE in self._options.ignore or already_found:
            self._gap(Stage.COMPARE, message)
        else:
            self._add([Finding(Rule.UNDEFINED_SOURCE, Stage.COMPARE, message, undefined.location)], None)
        self._stopped = False

    def _conclude(self, comparator: Comparator) -> None:
        result, stages = self._result, self._result.stages
        result.metrics["runs"] = self._runs
        if self._runs and stages[Stage.EXECUTE] == Status.SKIPPED:
            stages[Stage.EXECUTE] = Status.PASS
            also = f", also with {'; '.join(self._variations)}" if self._variations else ""
            peak = counted(result.metrics["pool_peak_bytes"], "byte")
            result.summaries[Stage.EXECUTE] = f"{counted(self._runs, 'guarded run')}{also}; pool peak {peak}"
        if self._stopped or stages[Stage.COMPARE] != Status.SKIPPED or Rule.MISMATCH in self._options.ignore:
            return
        conclusion = comparator.conclusion()
        result.metrics.update(conclusion.metrics)
        for reason in conclusion.reasons:
            self._gap(Stage.COMPARE, reason)
        if not conclusion.reasons:
            stages[Stage.COMPARE] = Status.PASS
            result.summaries[Stage.COMPARE] = conclusion.summary


def _same_bits(these: list[Output], those: list[Output], skipped: Iterable[Array | None] = ()) -> bool:
    """`skipped` holds, for the first outputs, masks of the elements that do not count."""
    if [output.array.shape for output in these] != [output.array.shape for output in those]:
        return False
    masks = iter(skipped)
    for this, that in zip(these, those, strict=True):
        mask = next(masks, None)
        counts = ... if mask is None or mask.shape != this.array.shape else ~mask
        first, second = (
            np.ascontiguousarray(o.array[counts]).reshape(-1).view(np.uint8) for o in (this, that)
        )
        if not np.array_equal(first, second):
            return False
    return True
