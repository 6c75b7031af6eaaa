"""Names the pass that brought a fault in, by judging the IR between the passes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from mlirguard.driver import compiling
from mlirguard.driver.blame.diffs import short_diff
from mlirguard.driver.compiling import Compilation, Form
from mlirguard.driver.evidence import StageReport
from mlirguard.driver.options import Options
from mlirguard.driver.stages.probing import Answer, Fault, Prober, faults_of
from mlirguard.driver.stages.source_faults import is_in_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.pipeline import runner
from mlirguard.pipeline.runner import Step
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Finding, Note, Result, Rule, Stage
from mlirguard.support.errors import Unsupported

Probe = Callable[[Snapshot], Answer]


def blame_findings(
    result: Result, reports: list[StageReport], compilation: Compilation, subject: Subject
) -> None:
    """In place, so that what is done is kept if time runs out."""
    history = _History(compilation, subject)
    witnesses = dict(faults_of(reports))
    for position, finding in enumerate(result.findings):
        if finding.stage == Stage.STATIC or (witnesses.get(finding) and not is_in_source(finding)):
            result.findings[position] = history.blamed(Fault(finding, witnesses.get(finding)))


def failing_inner_pass(compilation: Compilation, options: Options) -> str | None:
    """Inside a composite that failed or crashed, the pass that did."""
    snapshots, fault = runner.trace(compilation.start, compilation.steps, options.timeout)
    if fault is None or len(inner := compilation.steps[len(snapshots) - 1].inner()) < 2:
        return None
    _, inner_fault = runner.trace(snapshots[-1], inner, options.timeout)
    return inner_fault.element.name if inner_fault else None


def _guilty(snapshots: list[Snapshot], probe: Probe) -> int | None:
    """The step after the last IR that is free of the fault. The final IR is known to have it.

    A fault can come, go and come again, so this walks back from the end and does not bisect.
    """
    first_faulty = len(snapshots) - 1
    for position in reversed(range(first_faulty)):
        unchanged = snapshots[position].bytecode == snapshots[first_faulty].bytecode
        shows = unchanged or probe(snapshots[position])
        if shows is False:
            return first_faulty - 1
        if shows is True:
            first_faulty = position
    return first_faulty - 1 if first_faulty else None


class _History:
    def __init__(self, compilation: Compilation, subject: Subject) -> None:
        self._compilation, self._form, self._options = compilation, subject.form, subject.options
        self._prober = Prober(subject)
        self._snapshots, fault = runner.trace(compilation.start, compilation.steps, self._options.timeout)
        if fault is not None:
            raise Unsupported(f"run alone, {fault}")
        self._inside: dict[int, tuple[list[Step], list[Snapshot]]] = {}

    def blamed(self, fault: Fault) -> Finding:
        finding, probe = fault.finding, functools.partial(self._shows, fault)
        position = _guilty(self._snapshots, probe)
        if position is None:
            where = self._options.against or "the source"
            return replace(
                finding, notes=(*finding.notes, Note(f"no pass brought this in: it is already in {where}"))
            )
        finding = replace(finding, pass_name=self._compilation.steps[position].element.name)
        if not self._options.full_blame:
            return finding
        before, after = self._snapshots[position : position + 2]
        inner_name = None
        steps, snapshots = self._inside_step(position)
        if len(steps) > 1 and (inner := _guilty(snapshots, probe)) is not None:
            inner_name = steps[inner].element.name
            before, after = snapshots[inner : inner + 2]
        diff = short_diff(before.module, after.module, finding)
        return replace(finding, inner_pass=inner_name, diff=diff)

    def _inside_step(self, position: int) -> tuple[list[Step], list[Snapshot]]:
        if position not in self._inside:
            steps = self._compilation.steps[position].inner()
            snapshots, fault = runner.trace(
                self._snapshots[position], steps if len(steps) > 1 else [], self._options.timeout
            )
            self._inside[position] = ([], []) if fault else (steps, snapshots)
        return self._inside[position]

    def _form_of(self, snapshot: Snapshot) -> Form:
        snapshot = compiling.without_schedules(snapshot)
        if self._form.lowered is not None and compiling.is_lowering_to_llvm(
            snapshot, self._compilation.start
        ):
            return Form(self._form.buffers, snapshot)
        return Form(snapshot)

    def _awaits_deallocation(self, snapshot: Snapshot) -> bool:
        """Bufferized IR with no frees yet leaks everything, which is not the leak that is left at the end."""
        own = self._options.free_op
        return not snapshot.contents.frees(own) and bool(self._form.buffers.contents.frees(own))

    def _shows(self, fault: Fault, snapshot: Snapshot) -> Answer:
        form = self._form_of(snapshot)
        if fault.finding.rule == Rule.LEAK and self._awaits_deallocation(form.buffers):
            return False
        is_source = snapshot.bytecode == self._compilation.start.bytecode and not self._options.against
        return self._prober.shows(fault, form, is_source)
