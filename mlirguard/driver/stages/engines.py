"""What runs a form: the JIT, or the reference where the form must not be compiled."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

import numpy as np

from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.programs import build_program
from mlirguard.driver.stages.source_faults import as_gap
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.evaluation import Arithmetic, Output, UndefinedBehaviour
from mlirguard.ir.symbols import functions, signature
from mlirguard.jit import Run, Variation
from mlirguard.model.trace import Trace
from mlirguard.reference import Reference
from mlirguard.reference.tracing import tracing_listener
from mlirguard.results import Finding, Rule, Stage
from mlirguard.support.errors import Unsupported


class Engine(Protocol):
    # What is wrong before anything runs.
    findings: list[Finding]
    variations: list[Variation]
    # For the summary.
    kind_of_run: str

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run: ...


def engine_for(subject: Subject) -> Engine:
    return Interpreter(subject, Arithmetic(subject.interpreted)) if subject.interpreted else Jit(subject)


class Jit:
    kind_of_run = "guarded run"

    def __init__(self, subject: Subject) -> None:
        self._watch = subject.watch
        with self._watch.step("lowering"):
            program = build_program(subject.form, subject.entry, subject.source.module, subject.options)
        self._watch.itemize("lowering", "llvm", program.llvm_seconds)
        self._program, self.findings, self.variations = program, program.findings, program.variations
        # Code in the LLVM dialect has no guards, so the races of its threads are sought in the form before.
        self._guarded = None
        if subject.form.lowered and program.notes and subject.entry in functions(subject.form.buffers.module):
            self._guarded = Jit(replace(subject, form=Form(subject.form.buffers)))

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run:
        if self._guarded is not None and trace is None:
            guarded = self._guarded.run(attempt)
            if guarded.gaps or any(finding.rule == Rule.RACE for finding in guarded.findings):
                return guarded
        trial = attempt.trial
        shapes = [o.array.shape for o in trial.expected.outputs if o.kind == "result"] if trial else None
        with self._watch.step("run"):
            return self._program.run(
                attempt.arguments, shapes, attempt.variation, attempt.refill, self._watch.remaining(), trace
            )


class Interpreter:
    kind_of_run = "interpreted run"

    def __init__(self, subject: Subject, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        module, entry, self._watch = subject.form.buffers.module, subject.entry, subject.watch
        if signature(functions(module)[entry]) != subject.oracle().signature:
            raise Unsupported(f"@{entry} cannot be interpreted, since the pipeline changed its signature")
        self._reference = Reference(module, entry, max_bytes=subject.options.max_tensor_bytes)
        self.findings: list[Finding] = []
        self.variations: list[Variation] = []

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run:
        listener = tracing_listener(trace) if trace else None
        try:
            with self._watch.step("run"):
                outputs = self._reference(attempt.arguments, self._arithmetic, listener).outputs
        except UndefinedBehaviour as undefined:
            if gap := as_gap(undefined):
                return Run(gaps=[gap])
            rule = Rule.OUT_OF_BOUNDS if undefined.kind == Rule.OUT_OF_BOUNDS else Rule.CRASH
            message = f"the pipeline's output is undefined: {undefined}"
            return Run(findings=[Finding(rule, Stage.EXECUTE, message, undefined.location)])
        message = "an output that the source defines is undefined after the pipeline"
        findings = [
            Finding(Rule.UNINITIALIZED_READ, Stage.EXECUTE, message, got.location)
            for got, wanted in zip(
                outputs, attempt.trial.expected.outputs if attempt.trial else (), strict=False
            )
            if _is_less_defined(got, wanted)
        ]
        return Run(outputs=outputs, findings=findings[:1])


def _is_less_defined(got: Output, wanted: Output) -> bool:
    if got.undefined is None or got.array.shape != wanted.array.shape:
        return False
    return bool(np.any(got.undefined if wanted.undefined is None else got.undefined & ~wanted.undefined))
