"""From a program that failed once to a confirmed fault with a small test, or to nothing."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import replace

from mlirguard.driver import compiling
from mlirguard.driver.batch import run_job
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.driver.stages.probing import Fault
from mlirguard.hunt import bug_report, changes
from mlirguard.hunt.catalogue import UNSOUND
from mlirguard.hunt.drawing import FOLDER, unwrapped
from mlirguard.hunt.examining import PATIENCE, SHORT_PATIENCE, Compiled, Effort, Examination, Specimen
from mlirguard.hunt.faults import Found, Hit, complaint_of
from mlirguard.hunt.signatures import HANG, WRONG_CODE, Signature, kind_of
from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import OUT_OF_MEMORY, PassFault, Snapshot
from mlirguard.reduce.case import Case
from mlirguard.reduce.search import Search, case_of
from mlirguard.results import Finding, GapKind, Pool, Result, Rule, Stage, Verdict
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

# Stands for the culprit of a fault of our own, and names the folder for its test.
_OURSELVES = "mlirguard"
_MOST_ATTEMPTS = 120
_WHOLE = Effort(1 << 30, interprets=False, proves=True)
_TESTS = _WHOLE._replace(proves=False)
_UNDEFINED_OUTPUT = (kind_of(Rule.BROKEN_PROMISE), kind_of(Rule.RACE), kind_of(Rule.USE_AFTER_FREE))
_UNSOUND = (GapKind.NO_VALID_INPUTS, GapKind.NOTHING_TO_COMPARE)
_FAILURES = (worker.Stopped, worker.InternalError, InputError, Unsupported)


@dataclass(frozen=True)
class Triage:
    """Reports a `Found` if the fault is confirmed, and else a reason."""

    hit: Hit
    folder: str
    seconds: float

    def __call__(self, options: Options) -> None:
        worker.reset_deadline(_MOST_ATTEMPTS * options.timeout / 4)
        worker.report_progress(_Inquest(self, options).outcome())


def _has_wrong_value(found: Examination) -> bool:
    return any(fault.is_of_values and fault.finding.rule == Rule.MISMATCH for fault in found.faults)


def _hang_in(result: Result) -> Finding | None:
    """To a check it is a gap, but no pass needs so much time or memory for so small a program."""
    for gap in result.gaps:
        if name := gap.pass_name:
            how = f"hangs: it did not end in {2 * PATIENCE:g} s" if gap.pass_timed_out else OUT_OF_MEMORY
            return Finding(Rule.PASS_CRASH, Stage.PIPELINE, f"the pass {name} {how}", pass_name=name)
    return None


class _Inquest:
    def __init__(self, triage: Triage, options: Options) -> None:
        self._options, self._folder = options, triage.folder
        self._deadline = time.monotonic() + triage.seconds
        self._specimen, self._suspected = triage.hit.specimen, triage.hit.signature
        self._kind = self._suspected.kind
        self._patience = SHORT_PATIENCE if self._kind == HANG else PATIENCE
        self._is_own = False
        # How a reduction asks whether the fault still shows: as cheaply as it does show.
        self._probing, self._effort = options, triage.hit.effort

    def outcome(self) -> Found | str:
        alone = self._alone(self._specimen)
        if _has_wrong_value(alone):
            return self._own_fault(self._specimen.program, alone)
        if alone.faults or alone.gaps:
            return UNSOUND
        # The reference is the quicker. What only compiled code shows may be due to our lowering.
        if self._suspected.is_silent and not self._is_probed_with(self._effort._replace(interprets=True)):
            if not self._is_probed_with(self._effort._replace(interprets=False)):
                return "it did not fail again"
            output = Compiled(self._specimen, self._options, PATIENCE).output
            if isinstance(output, Snapshot) and not output.contents.uses("llvm"):
                alone = self._alone(self._specimen._replace(program=str(output.module)))
                if _has_wrong_value(alone):
                    return self._own_fault(str(output.module), alone)
        return self._reduced_and_confirmed()

    def _own_fault(self, program: str, shown: Examination) -> Found | str:
        """The compiled code and the reference disagree with no pass between them."""
        self._specimen = Specimen(program, "none", self._specimen.entry)
        self._is_own, self._kind = True, kind_of(Rule.MISMATCH)
        self._probing, self._effort = self._options, Effort(shown.inputs_tried + 1, interprets=False)
        return self._reduced_and_confirmed()

    def _is_probed_with(self, effort: Effort) -> bool:
        """If that shows the fault, the reduction will do just as much."""
        found = self._examine(self._specimen, effort)
        if (shown := self._of_the_kind(found)) is None:
            return False
        pool = self._options.pool if shown.finding.rule == Rule.LIFO_ORDER else Pool.NONE
        self._probing = replace(self._options, pool=pool, static_only=shown.finding.stage == Stage.STATIC)
        self._effort = effort._replace(most_inputs=found.inputs_tried * 3 // 2 + 2)
        return True

    def _reduced_and_confirmed(self) -> Found | str:
        start = case_of(parse(self._specimen.program))
        search = Search(
            start, self._specimen.entry, lambda case: self._holds(self._with(case)), self._options.timeout
        )
        history = [start]

        def note(gained: bool) -> None:
            if gained:
                history.append(search.best)
            # Each step of a hang costs the whole wait.
            if search.attempts >= _MOST_ATTEMPTS or (self._kind == HANG and len(history) > 6):
                raise StopIteration

        with contextlib.suppress(StopIteration):
            # Where reducing is slow, so is confirming, and an unconfirmed test is lost.
            search.reduce((self._deadline - time.monotonic()) / 3, note, ops_first=True)
        # A step may have left the program undefined in a way that only the whole check sees.
        for position in dict.fromkeys((len(history) - 1, len(history) * 2 // 3, len(history) // 3, 0)):
            if found := self._confirmed(history[position]):
                return found
        return "a plain check does not show it"

    def _with(self, case: Case) -> Specimen:
        return self._specimen._replace(program=unwrapped(case.text))

    def _shows(self, specimen: Specimen) -> bool:
        """The fault, in a program that is still sound."""
        compiled = Compiled(specimen, self._probing, None if self._suspected.is_silent else self._patience)
        if isinstance(fault := compiled.output, PassFault):
            if (kind_of(fault.rule), complaint_of(fault)) != (self._kind, self._suspected.complaint):
                return False
        else:
            is_suspect = self._suspected.is_silent and (self._is_own or compiled.is_changed)
            if not is_suspect or (shown := self._of_the_kind(compiled.examine(self._effort))) is None:
                return False
            if shown.witness and shown.witness.trial and shown.witness.trial.expected.uninitialized_reads:
                return False
        alone = self._alone(specimen, Effort(2, interprets=True))
        return not alone.faults and not any(gap.kind in _UNSOUND for gap in alone.gaps)

    def _examine(self, specimen: Specimen, effort: Effort) -> Examination:
        compiled = Compiled(specimen, self._options, PATIENCE)
        return Examination() if isinstance(compiled.output, PassFault) else compiled.examine(effort)

    def _alone(self, specimen: Specimen, effort: Effort = _TESTS) -> Examination:
        """With no pipeline. An op of the user's own dialect may then have no compiled form."""
        plain = specimen._replace(pipeline="none", schedule="")
        found = self._examine(plain, effort)
        if found.gaps and not (found.faults or found.is_interpreted) and self._options.load:
            return self._examine(plain, effort._replace(interprets=True))
        return found

    def _of_the_kind(self, found: Examination) -> Fault | None:
        return next((fault for fault in found.faults if kind_of(fault.finding.rule) == self._kind), None)

    def _confirmed(self, case: Case) -> Found | None:
        """By the very check that the test will run."""
        specimen = self._with(case)
        if not self._is_own:
            alone = self._alone(specimen)
            if alone.faults or alone.gaps:
                return None
            folded = specimen._replace(pipeline=FOLDER, schedule="")
            if not self._options.pipeline and self._holds(folded):
                specimen = folded
        timeout = 2 * PATIENCE if self._kind == HANG else 6 * self._options.timeout
        for pool in dict.fromkeys((self._options.pool, Pool.NONE)):
            options = replace(self._options, pipeline=specimen.pipeline, timeout=timeout, pool=pool)
            job = Job("test.mlir", replace(options, full_blame=False), specimen.text.encode())
            if finding := self._finding(run_job(job)[0]):
                return self._found(specimen, options, finding)
        return None

    def _holds(self, specimen: Specimen) -> bool:
        try:
            return worker.run(lambda: self._shows(specimen), min(self._options.timeout, 2 * PATIENCE))
        except _FAILURES:
            return False

    def _finding(self, result: Result) -> Finding | None:
        if self._kind == HANG:
            return _hang_in(result)
        blamed = [finding for finding in result.findings if finding.pass_name or self._is_own]
        # The reference sees only that the output is undefined, where compiled code tells how.
        kinds = (WRONG_CODE, *_UNDEFINED_OUTPUT) if self._kind == WRONG_CODE else (self._kind,)
        return next((finding for finding in blamed if kind_of(finding.rule) in kinds), None)

    def _found(self, specimen: Specimen, options: Options, finding: Finding) -> Found | None:
        compiled = Compiled(specimen, options, self._patience)
        is_dynamic = finding.stage in (Stage.EXECUTE, Stage.COMPARE)
        faults = compiled.examine(_WHOLE).faults if is_dynamic else []
        witness = next((fault.witness for fault in faults if fault.finding.rule == finding.rule), None)
        signature = self._signature(compiled, finding)
        path = os.path.join(self._folder, _OURSELVES if self._is_own else "", f"{signature.name}.mlir")
        test = bug_report.lit_test(specimen, signature, finding, witness, options)
        result = Result(path, specimen.entry, specimen.pipeline, Verdict.FAIL)
        if self._kind != HANG:
            result = run_job(Job(path, options, test.encode()))[0]
            if (again := self._finding(result)) is None:
                return None
            finding = again
        result.findings = [replace(finding, details=finding.details | {"signature": signature.to_json()})]
        return Found(signature, result, test, self._is_own)

    def _signature(self, compiled: Compiled, finding: Finding) -> Signature:
        culprit = _OURSELVES if self._is_own else finding.pass_name or ""
        if compiled.specimen.schedule:
            culprit = f"transform.{self._suspected.culprit.split()[0]}"
        changed, complaint = changes.all_ops(compiled.before.module), ""
        if isinstance(compiled.output, PassFault):
            complaint = complaint_of(compiled.output)
        elif not self._is_own:
            snapshots = runner.trace(compiled.start, compiled.steps, self._options.timeout)[0]
            modules = [compiling.without_schedules(snapshot).module for snapshot in snapshots]
            for step, before, after in zip(compiled.steps, modules, modules[1:], strict=False):
                if step.element.name == finding.pass_name:
                    changed = changes.changed_ops(before, after) or changed
        kind = HANG if self._kind == HANG else kind_of(finding.rule)
        return Signature(culprit, kind, changes.essential(changes.kinds_of(changed.values())), complaint)
