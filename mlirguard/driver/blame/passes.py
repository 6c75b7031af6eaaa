"""Names the pass that brought a fault in, by judging the IR between the passes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from mlirguard.driver import compiling
from mlirguard.driver.blame.diffs import short_diff
from mlirguard.driver.compiling import Compilation, Form
from mlirguard.driver.options import Options
from mlirguard.driver.stages.static import static_report
from mlirguard.ir.symbols import functions
from mlirguard.pipeline import runner
from mlirguard.pipeline.runner import Step
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Finding, Location, Note, Result, Rule, Stage
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

if TYPE_CHECKING:
    from mlirguard.driver.stages.execution import Attempt, Execution

# Whether the IR has the fault; None if that cannot be told.
Probe = Callable[[Snapshot], bool | None]

_RELATED = {Rule.USE_AFTER_FREE: Rule.DOUBLE_FREE, Rule.DOUBLE_FREE: Rule.USE_AFTER_FREE}


def blame_findings(
    result: Result, compilation: Compilation, entry: str, execution: Execution | None, options: Options
) -> None:
    history = _History(compilation, entry, options)
    for position, finding in enumerate(result.findings):
        if finding.stage == Stage.STATIC:
            probe: Probe = functools.partial(history.shows_statically, finding)
        elif execution is not None and position in execution.evidence:
            probe = functools.partial(
                history.shows_in_a_run, finding, execution, execution.evidence[position]
            )
        else:
            continue
        result.findings[position] = history.blamed(finding, probe)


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
        if shows:
            first_faulty = position
    return first_faulty - 1 if first_faulty else None


class _History:
    def __init__(self, compilation: Compilation, entry: str, options: Options) -> None:
        assert compilation.form is not None
        self._compilation, self._form, self._entry, self._options = (
            compilation,
            compilation.form,
            entry,
            options,
        )
        self._snapshots, fault = runner.trace(compilation.start, compilation.steps, options.timeout)
        if fault is not None:
            raise Unsupported(f"run alone, {fault}")
        self._inside: dict[int, tuple[list[Step], list[Snapshot]]] = {}
        self._static: dict[bytes, list[Finding] | None] = {}

    def blamed(self, finding: Finding, probe: Probe) -> Finding:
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

    def shows_statically(self, finding: Finding, snapshot: Snapshot) -> bool | None:
        buffers = self._form_of(snapshot).buffers
        if self._entry not in functions(buffers.module):
            return None
        if finding.rule == Rule.LEAK and self._awaits_deallocation(buffers):
            return False
        if buffers.bytecode not in self._static:
            report = static_report(buffers.module, self._entry, self._options)
            self._static[buffers.bytecode] = (
                report.findings if report.findings or not report.reasons else None
            )
        found = self._static[buffers.bytecode]
        return None if found is None else any(_same_fault(finding, other) for other in found)

    def shows_in_a_run(
        self, finding: Finding, execution: Execution, attempt: Attempt, snapshot: Snapshot
    ) -> bool | None:
        from mlirguard.driver.blame.replaying import shows_again

        if finding.rule == Rule.LEAK and self._awaits_deallocation(snapshot):
            return False
        is_source = snapshot.bytecode == self._compilation.start.bytecode and not self._options.against
        form = self._form_of(snapshot)
        try:
            return worker.run(
                lambda: shows_again(
                    finding, form, is_source, self._entry, execution.oracle, attempt, self._options
                ),
                self._options.timeout,
            )
        except (worker.Stopped, worker.InternalError, Unsupported, InputError):
            return None


def _same_fault(finding: Finding, other: Finding) -> bool:
    if other.rule not in (finding.rule, _RELATED.get(finding.rule)):
        return False
    these, those = _places(finding), _places(other)
    return not these or not those or bool(these & those)


def _places(finding: Finding) -> set[Location]:
    """Where the buffers concerned were allocated. One finding on order stands for many frees."""
    if finding.rule == Rule.LIFO_ORDER:
        places = {finding.allocation, *(note.location for note in finding.notes)}
    else:
        places = {finding.allocation or finding.location}
    return {place for place in places if place is not None}
