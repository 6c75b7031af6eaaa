"""Sets a check's first finding apart, and searches for a smaller case that shows it."""

from __future__ import annotations

import time
from dataclasses import replace

from mlirguard import plugins
from mlirguard.driver import sources
from mlirguard.driver.batch import run_job
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.driver.warming import warm_up
from mlirguard.ir.symbols import functions
from mlirguard.model import modules
from mlirguard.pipeline import loading
from mlirguard.reduce import predicate
from mlirguard.reduce.case import Case, Fault
from mlirguard.reduce.search import Search, case_of
from mlirguard.results import Finding, GapKind, Result, Stage, Verdict
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

_LEAST_TIMEOUT = 10


class Reducer(Search):
    def __init__(self, job: Job) -> None:
        warm_up()
        for path in job.options.load:
            plugins.load_file(path)
        started = time.monotonic()
        result, finding = _first_fault(run_job(replace(job, options=replace(job.options, full_blame=False))))
        # Removing an op can make a loop endless, which must not use up the budget.
        timeout = min(job.options.timeout, _LEAST_TIMEOUT + 3 * (time.monotonic() - started))
        self.fault = Fault(finding.rule, finding.pass_name)
        try:
            self.original, self._entry = worker.run(lambda: _isolated(job, result), job.options.timeout)
        except (worker.Stopped, worker.InternalError) as stopped:
            raise Unsupported(
                f"the failing module could not be set apart: {stopped}", GapKind.OWN_STEP
            ) from None
        self.options = self._options_that_show_it(job, finding)
        searching = replace(self.options, timeout=timeout, entry=self._entry)
        defined = predicate.definedness(self.original, searching)
        holds = predicate.Predicate(self.fault, searching, defined).holds
        super().__init__(self.original, self._entry, holds, timeout)

    def _is_worth_trying(self, case: Case) -> bool:
        # Without it, `default` would finish the module and a pass of the same name take the blame.
        return self._names_the_pass(case) or not self._names_the_pass(self.best)

    def _names_the_pass(self, case: Case) -> bool:
        return any(element.name == self.fault.pass_name for element in case.elements)

    def _options_that_show_it(self, job: Job, finding: Finding) -> Options:
        """Generated inputs if they will do, since given ones pin the signature."""
        is_static = finding.stage in (Stage.STATIC, Stage.PIPELINE)
        plain = replace(job.options, entry=None, inputs=None, expect=None, static_only=is_static)
        given = replace(plain, inputs=job.options.inputs or job.data_beside()[0])
        for options in (plain, given):
            if predicate.shows(self.original, self.fault, replace(options, entry=self._entry)):
                return options
        raise Unsupported(
            f"the fault ({self.fault}) does not show once the module is printed again on its own",
            GapKind.OWN_STEP,
        )


def _first_fault(results: list[Result]) -> tuple[Result, Finding]:
    for result in results:
        if result.findings:
            return result, result.findings[0]
    reasons = "; ".join(reason for result in results for reason in result.reasons)
    if all(result.verdict == Verdict.PASS for result in results):
        raise InputError("the check passes, so there is nothing to reduce")
    raise InputError(f"the check has no finding to reduce: {reasons}")


def _isolated(job: Job, result: Result) -> tuple[Case, str]:
    """The failing module of the file, and of that, the failing entry where there is one."""
    pieces = sources.read_pieces(job.file, job.options, job.content)
    piece = next(piece for piece in pieces if piece.first_line == result.chunk_line)
    found = [source.linalg.module for source in sources.read_sources(piece, job.options)]
    module = next(module for module in found if result.entry is None or result.entry in functions(module))
    elements = loading.load(result.pipeline or "none").elements
    if result.entry is not None:
        return case_of(modules.only_entry(module, result.entry), elements), result.entry
    # A pass failed on the whole module: one of its entries may be enough.
    for entry in (entries := sources.entries_of(module, job.file, job.options)):
        case = case_of(modules.only_entry(module, entry), elements)
        findings = predicate.findings_of(case, replace(job.options, static_only=True))
        if any(finding.rule == result.findings[0].rule for finding in findings):
            return case, entry
    return case_of(module, elements), entries[0]
