"""Names the pass that brought a fault in, by judging the IR between the passes."""

from __future__ import annotations

import functools
from dataclasses import replace

from mlirguard.driver import compiling
from mlirguard.driver.blame.diffs import short_diff
from mlirguard.driver.blame.search import Suspects, suspects
from mlirguard.driver.compiling import Compilation, Form
from mlirguard.driver.evidence import StageReport
from mlirguard.driver.options import Options
from mlirguard.driver.sources import own_gap_kind
from mlirguard.driver.stages.probing import Answer, Fault, Prober, faults_of
from mlirguard.driver.stages.source_faults import is_in_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import Part, Snapshot
from mlirguard.results import Finding, Gap, Note, Result, Rule, Stage
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import listed


def blame_findings(
    result: Result, reports: list[StageReport], compilation: Compilation, subject: Subject
) -> None:
    """In place, so that what is done is kept if time runs out."""
    history = _History(compilation, subject, result.blame_gaps)
    witnesses = dict(faults_of(reports))
    # Runs that go on past a fault show it on input after input; it is traced once for each kind of them.
    first: dict[object, Finding] = {}
    for position, finding in enumerate(result.findings):
        if finding.stage == Stage.STATIC or (witnesses.get(finding) and not is_in_source(finding)):
            alike = (finding.rule, finding.location, finding.input_kind, str(finding.details.get("output")))
            if finding.input_kind and (same := first.get(alike)):
                blamed = replace(
                    finding, pass_name=same.pass_name, inner_pass=same.inner_pass, diff=same.diff
                )
            else:
                blamed = first[alike] = history.blamed(Fault(finding, witnesses.get(finding)))
            result.findings[position] = blamed


def with_failing_part(finding: Finding, compilation: Compilation, options: Options) -> Finding:
    """Inside a composite or a schedule that failed or crashed, name the part that did."""
    snapshots, fault = runner.trace(compilation.start, compilation.steps, options.timeout)
    if fault is None:
        return finding
    part = runner.failing_part(snapshots[-1], compilation.steps[len(snapshots) - 1], options.timeout)
    return _naming(finding, part) if part else finding


class _History:
    def __init__(self, compilation: Compilation, subject: Subject, gaps: list[Gap]) -> None:
        self._compilation, self._form, self._options = compilation, subject.form, subject.options
        self._prober, self._gaps = Prober(subject), gaps
        self._snapshots, fault = runner.trace(compilation.start, compilation.steps, self._options.timeout)
        if fault is not None:
            raise Unsupported(f"run alone, {fault}", own_gap_kind(fault))
        self._diffs: dict[tuple[bytes, bytes, Rule], str] = {}
        self._inside = functools.cache(
            lambda step: runner.inside(self._snapshots[step], compilation.steps[step], self._options.timeout)
        )

    def blamed(self, fault: Fault) -> Finding:
        finding, names = fault.finding, [step.element.name for step in self._compilation.steps]
        found = suspects(self._snapshots, functools.partial(self._shows, fault))
        if found.guilty is None:
            return self._with_range(finding, found, names, self._options.against or "the source")
        finding = replace(finding, pass_name=names[found.guilty])
        return self._narrowed(fault, finding, found.guilty) if self._options.full_blame else finding

    def _narrowed(self, fault: Fault, finding: Finding, step: int) -> Finding:
        """With the guilty part of a composite or a schedule, and what it changed."""
        before, after = self._snapshots[step : step + 2]
        inside = self._inside(step)
        history = [before, *(outcome for _, outcome in inside)]
        if inside and isinstance(history[-1], Snapshot):
            found = suspects(history, functools.partial(self._shows, fault))
            if found.guilty is not None:
                finding = _naming(finding, inside[found.guilty][0])
            elif found.steps:
                finding = self._with_range(finding, found, [part.name for part, _ in inside], "its input")
            if found.steps:
                first, last = history[found.steps[0]], history[found.steps[-1] + 1]
                if isinstance(first, Snapshot) and isinstance(last, Snapshot):
                    before, after = first, last
        key = (before.bytecode, after.bytecode, finding.rule)
        if key not in self._diffs:
            old, new = (compiling.without_schedules(snapshot).module for snapshot in (before, after))
            self._diffs[key] = short_diff(old, new, finding)
        return replace(finding, diff=self._diffs[key])

    def _with_range(self, finding: Finding, found: Suspects, names: list[str], start: str) -> Finding:
        if found.gap is None:
            message = f"no pass brought this in: it is already in {start}"
        else:
            self._gaps.append(found.gap)
            already = f"already in {start}, or " if found.include_start else ""
            message = (
                f"this was {already}brought in by {listed([names[step] for step in found.steps], 'or')}; "
                f"the IR before {names[found.steps[-1]]} cannot be judged: {found.gap.message}"
            )
        return replace(finding, notes=(*finding.notes, Note(message)))

    def _form_of(self, snapshot: Snapshot) -> Form:
        snapshot = compiling.without_schedules(snapshot)
        if self._form.lowered is not None and compiling.is_lowering_to_llvm(
            snapshot, self._compilation.start
        ):
            return Form(self._form.buffers, snapshot)
        return Form(self._compilation.for_engines(snapshot))

    def _awaits_deallocation(self, snapshot: Snapshot) -> bool:
        """Bufferized IR with no frees yet leaks everything, which is not the leak that is left at the end."""
        return not snapshot.contents.frees() and bool(self._form.buffers.contents.frees())

    def _shows(self, fault: Fault, snapshot: Snapshot) -> Answer:
        try:
            form = self._form_of(snapshot)
        except Unsupported as error:
            return error.gap
        if fault.finding.rule == Rule.LEAK and self._awaits_deallocation(form.buffers):
            return False
        is_source = snapshot.bytecode == self._compilation.start.bytecode and not self._options.against
        return self._prober.shows(fault, form, is_source)


def _naming(finding: Finding, part: Part) -> Finding:
    step = (Note("this step of the schedule brought it in", part.location),) if part.location else ()
    return replace(finding, inner_pass=part.name, notes=finding.notes + step)
