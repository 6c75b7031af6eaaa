"""Asks the stages whether another form of the entry has a fault that one form showed."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal, NamedTuple

from mlirguard.driver import finishing
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt, StageReport
from mlirguard.driver.sources import own_gap_kind, without_torch
from mlirguard.driver.stages.static import static
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.supervision import Watch
from mlirguard.ir.symbols import functions
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import MENDABLE_RULES, Finding, Gap, GapKind, Location, Pool, Result, Rule, Stage
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

# Whether a form has the fault, or else what keeps that from being told.
Answer = bool | Gap

_RELATED = {Rule.USE_AFTER_FREE: Rule.DOUBLE_FREE, Rule.DOUBLE_FREE: Rule.USE_AFTER_FREE}
# These say nothing of other faults.
_HARMLESS = MENDABLE_RULES | {Rule.RACE}
# These are sought only in what the pipeline left. They end no run, so they hide no other fault.
BESIDE_A_RUN = frozenset({Rule.BROKEN_PROMISE, Rule.STACK_GROWTH})


class Fault(NamedTuple):
    finding: Finding
    # The run that showed it, if one did.
    witness: Attempt | None

    @property
    def is_of_values(self) -> bool:
        """A plain run showed it in what was computed, so the reference would see it too."""
        is_plain = self.witness is not None and self.witness.variation is None
        return is_plain and self.finding.rule in (Rule.MISMATCH, Rule.OUT_OF_BOUNDS, Rule.UNINITIALIZED_READ)

    @property
    def depends_on_order(self) -> bool:
        """It shows only when parallel iterations run in another order, which the reference never tries."""
        variation = self.witness.variation if self.witness else None
        return self.finding.rule == Rule.RACE or (variation is not None and variation.rule == Rule.MISMATCH)


def faults_of(reports: list[StageReport]) -> list[Fault]:
    return [Fault(f, report.evidence.witnesses.get(f)) for report in reports for f in report.findings]


class Prober:
    def __init__(self, subject: Subject) -> None:
        self._subject = replace(
            subject, options=replace(subject.options, timeline=False, artifacts=None, prove=False)
        )
        self._proofs: dict[bytes, StageReport] = {}
        self._runs: dict[Hashable, Answer] = {}

    def shows(self, fault: Fault, form: Form, is_source: bool = False) -> Answer:
        if self._subject.entry not in functions(form.buffers.module):
            return Gap(GapKind.UNSUPPORTED, f"it has no function @{self._subject.entry}")
        try:
            form = form._replace(buffers=without_torch(form.buffers, self._subject.options.timeout))
        except Unsupported as error:
            return False if is_source else error.gap
        has_tensors = form.lowered is None and form.buffers.contents.has_tensors
        if fault.finding.stage == Stage.STATIC:
            answer = self._statically(fault, form)
            # The proof follows no index into a tensor.
            if answer is True or not has_tensors or fault.finding.rule != Rule.OUT_OF_BOUNDS:
                return answer
            if self._subject.options.static_only:
                return Gap(
                    GapKind.UNDECIDED, "only a run can tell whether an index into a tensor is in bounds"
                )
            return self.interpreted(fault, form)
        if fault.finding.rule in BESIDE_A_RUN:
            if (settled := self._without_compiling(fault, form, is_source)) is not None:
                return settled
            return self.finished(fault, form) if has_tensors else self._in_a_run(fault, form)
        if has_tensors:
            # Bufferizing this IR to run it would bring in any fault that bufferization has.
            if not fault.depends_on_order and isinstance(
                answer := self._by_meaning(fault, form, is_source), bool
            ):
                return answer
            return self.finished(fault, form)
        answer = self._in_a_run(fault, form)
        if isinstance(answer, Gap) and fault.is_of_values and form.lowered is None:
            return self._by_meaning(fault, form, is_source)
        return answer

    def interpreted(self, fault: Fault, form: Form, order: Literal["fast", "written"] = "written") -> Answer:
        try:
            form = form._replace(buffers=without_torch(form.buffers, self._subject.options.timeout))
        except Unsupported as error:
            return error.gap
        return self._in_a_run(fault, form, order)

    def finished(self, fault: Fault, form: Form) -> Answer:
        """After `default`, where the form needs that. A race that outlasts copying is the form's own."""
        if finishing.needs_finishing(form.buffers):
            way = finishing.COPYING if fault.finding.rule == Rule.RACE else finishing.DEFAULT
            steps = way.steps(form.buffers)
            output = runner.run(form.buffers, steps, self._subject.options.timeout)
            if isinstance(output, PassFault):
                return Gap(own_gap_kind(output), f"it cannot be bufferized: {output}")
            form = Form(output)
        is_static = fault.finding.stage == Stage.STATIC
        return self._statically(fault, form) if is_static else self._in_a_run(fault, form)

    def _without_compiling(self, fault: Fault, form: Form, is_source: bool) -> Answer | None:
        from mlirguard.driver.stages.promises import Auditor
        from mlirguard.driver.stages.stack import allocates_on_stack

        assert fault.witness is not None and fault.witness.trial is not None
        if fault.finding.rule == Rule.BROKEN_PROMISE:
            return not is_source and Auditor(self._aside(form)).shows(fault.witness.trial)
        return None if allocates_on_stack(form.lowered or form.buffers) else False

    def _by_meaning(self, fault: Fault, form: Form, is_source: bool) -> Answer:
        if fault.witness is None or fault.witness.trial is None:
            return Gap(GapKind.UNSUPPORTED, "the reference has no answer for these inputs")
        # The reference has run the source on these very inputs.
        return False if is_source and not self._subject.options.reference else self.interpreted(fault, form)

    def proof(self, form: Form) -> StageReport:
        if form.buffers.bytecode not in self._proofs:
            self._proofs[form.buffers.bytecode] = static(self._aside(form))
        return self._proofs[form.buffers.bytecode]

    def _statically(self, fault: Fault, form: Form) -> Answer:
        proof = self.proof(form)
        found = any(_same_fault(fault.finding, other) for other in proof.findings)
        return found or next(iter(proof.gaps), False)

    def _in_a_run(self, fault: Fault, form: Form, order: Literal["fast", "written"] | None = None) -> Answer:
        key = ((form.lowered or form.buffers).bytecode, id(fault.witness), fault.finding.rule, order)
        if key not in self._runs:
            subject = replace(self._aside(form), witness=fault.witness, interpreted=order)
            self._runs[key] = _shows_in_a_run(fault.finding.rule, subject)
        return self._runs[key]

    def _aside(self, form: Form) -> Subject:
        """With a watch of its own, so that nothing of a probe reaches the result."""
        watch = self._subject.watch
        return replace(
            self._subject, form=form, watch=Watch(Result(watch.result.file), watch.timeout, aside=True)
        )


def _shows_in_a_run(rule: Rule, subject: Subject) -> Answer:
    from mlirguard.driver.stages.dynamic import run_and_compare

    options = replace(
        subject.options,
        pool=subject.options.pool if rule == Rule.LIFO_ORDER else Pool.NONE,
        ignore=(subject.options.ignore | _HARMLESS | BESIDE_A_RUN) - {rule, Rule.MISMATCH},
    )

    def answer() -> Answer:
        reports = run_and_compare(replace(subject, options=options))
        found = [f for r in reports for f in r.findings if rule not in _HARMLESS or f.rule == rule]
        return bool(found) or next((gap for report in reports for gap in report.gaps), False)

    try:
        return worker.run(answer, options.timeout)
    except worker.Stopped as stopped:
        return stopped.gap(f"its run {stopped}")
    except worker.InternalError as error:
        return Gap(GapKind.INTERNAL_ERROR, f"internal error: {error}")
    except Unsupported as error:
        return error.gap
    except InputError as error:
        return Gap(GapKind.UNSUPPORTED, str(error))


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
