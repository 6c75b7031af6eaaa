"""What runs a form: the JIT, or the reference where the form must not be compiled."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Protocol

import numpy as np

from mlirguard import ops
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.programs import build_program
from mlirguard.driver.stages.source_faults import as_gap
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.evaluation import USUAL, Arithmetic, Output, UndefinedBehaviour
from mlirguard.ir.symbols import functions, signature
from mlirguard.jit import BlockCounter, GuardedProgram, Run, Variation
from mlirguard.model.blocks import optional_blocks
from mlirguard.model.scope import Scope
from mlirguard.model.trace import Trace
from mlirguard.reference import Reference
from mlirguard.reference.signs import IgnoringSigns, differ_only_in_signs
from mlirguard.reference.tracing import tracing_listener
from mlirguard.results import Finding, Location, Rule, Stage
from mlirguard.support.errors import Unsupported

_MOST_RACES = 16


class Engine(Protocol):
    # What is wrong before anything runs.
    findings: list[Finding]
    variations: list[Variation]
    # For the summary.
    kind_of_run: str
    # Which blocks have run, if that is known.
    counter: BlockCounter | None

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run: ...


def engine_for(subject: Subject) -> Engine:
    return Interpreter(subject, Arithmetic(subject.interpreted)) if subject.interpreted else Jit(subject)


class Jit:
    kind_of_run = "guarded run"

    def __init__(self, subject: Subject) -> None:
        self._subject, self._watch = subject, subject.watch
        self._programs: dict[tuple[int, frozenset[Location]], GuardedProgram] = {}
        program = self._program(vscale=1)
        self.findings, self.variations, self.counter = program.findings, program.variations, program.counter
        # Code in the LLVM dialect has no guards, so the races of its threads are sought in the form before.
        self._guarded = None
        if subject.form.lowered and program.notes and subject.entry in functions(subject.form.buffers.module):
            self._guarded = Jit(replace(subject, form=Form(subject.form.buffers)))
        self._counted: Jit | None = None
        if subject.form.lowered and subject.witness is None:
            self._count_in_the_form_before()

    def _count_in_the_form_before(self) -> None:
        """Its blocks are those of the lowered code, in terms that still say when each is reached."""
        subject, module = self._subject, self._subject.form.buffers.module
        if subject.entry not in functions(module) or subject.form.buffers == subject.form.lowered:
            return
        if not optional_blocks(Scope(module, subject.entry)):
            self.counter = BlockCounter(module, subject.entry)
            return
        with contextlib.suppress(Unsupported):
            self._counted = None if self._guarded else Jit(replace(subject, form=Form(subject.form.buffers)))
            self.counter = next(each.counter for each in (self._guarded, self._counted) if each)

    def _program(self, vscale: int, known_races: frozenset[Location] = frozenset()) -> GuardedProgram:
        if (key := (vscale, known_races)) not in self._programs:
            subject = self._subject
            with self._watch.step("lowering"):
                program = build_program(
                    subject.form, subject.entry, subject.source.module, subject.options, vscale, known_races
                )
            self._watch.itemize("lowering", "llvm", program.llvm_seconds)
            self._programs[key] = program
            if program.counter is not None and (first := self._program(1).counter) not in (
                None,
                program.counter,
            ):
                first.twins.append(program.counter)
        return self._programs[key]

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run:
        if self._guarded is not None and trace is None:
            guarded = self._guarded.run(attempt)
            if guarded.gaps or any(finding.rule == Rule.RACE for finding in guarded.findings):
                return guarded
        if self._counted is not None and self.counter is not None and not all(self.counter.entered):
            self._counted.run(attempt)
        done = self._run_once(attempt, trace)
        if self._subject.options.past_faults and self._subject.witness is None:
            done.findings += self._later_races(attempt, done)
        return done

    def _later_races(self, attempt: Attempt, done: Run) -> list[Finding]:
        """A run tells only its first race, so each one costs another that does not watch that access."""
        found: list[Finding] = []
        known = frozenset[Location]()
        while len(known) < _MOST_RACES and (new := _places_of_races(done) - known):
            known |= new
            done = self._run_once(attempt, None, known)
            found += [f for f in done.findings if f.rule == Rule.RACE and f.location not in known]
        return found

    def _run_once(
        self, attempt: Attempt, trace: Trace | None, known_races: frozenset[Location] = frozenset()
    ) -> Run:
        trial = attempt.trial
        shapes, circumstances = (trial.result_shapes, trial.circumstances) if trial else (None, USUAL)
        program = self._program(circumstances.vscale, known_races)
        with self._watch.step("run"):
            return program.run(
                attempt.arguments,
                shapes,
                attempt.variation,
                attempt.refill,
                self._watch.remaining(),
                trace,
                circumstances,
            )


def _places_of_races(done: Run) -> set[Location]:
    return {f.location for f in done.findings if f.rule == Rule.RACE and f.location}


class Interpreter:
    kind_of_run = "interpreted run"
    counter: BlockCounter | None = None

    def __init__(self, subject: Subject, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        module, entry, self._watch = subject.form.buffers.module, subject.entry, subject.watch
        own, wanted = signature(functions(module)[entry]), subject.oracle().signature
        if not all(
            map(differ_only_in_signs, (own.arguments, own.results), (wanted.arguments, wanted.results))
        ):
            raise Unsupported(f"@{entry} cannot be interpreted, since the pipeline changed its signature")
        reference = Reference(module, entry, max_bytes=subject.options.max_tensor_bytes)
        self._reference = (
            reference if own == wanted else IgnoringSigns(reference, subject.source.module, entry)
        )
        self.findings: list[Finding] = []
        self.variations: list[Variation] = []
        is_parallel = any(ops.facts(name).is_unordered for name in subject.form.buffers.contents.ops)
        self._assumptions = ["the interpreted code has no race, which was not looked for"] * is_parallel

    def run(self, attempt: Attempt, trace: Trace | None = None) -> Run:
        listener = tracing_listener(trace) if trace else None
        circumstances = attempt.trial.circumstances if attempt.trial else USUAL
        try:
            with self._watch.step("run"):
                outputs = self._reference(
                    attempt.arguments, self._arithmetic, listener, circumstances
                ).outputs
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
        return Run(outputs=outputs, findings=findings[:1], assumptions=self._assumptions)


def _is_less_defined(got: Output, wanted: Output) -> bool:
    if got.undefined is None or got.array.shape != wanted.array.shape:
        return False
    return bool(np.any(got.undefined if wanted.undefined is None else got.undefined & ~wanted.undefined))
