"""The search: takes the first smaller case that holds, until no strategy finds one."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from mlirguard import plugins
from mlirguard.driver import sources
from mlirguard.driver.batch import run_job, warm_up
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.ir.bindings import Module, ir
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions
from mlirguard.model import modules
from mlirguard.pipeline import loading
from mlirguard.reduce import predicate, rewrites, simplifications
from mlirguard.reduce.case import Case, Fault
from mlirguard.results import Finding, GapKind, Result, Stage, Verdict
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

# Makes a candidate, or None if that is not a valid module.
Proposal = Callable[[], Case | None]
Strategy = Callable[[Case], list[Proposal]]

_LEAST_TIMEOUT = 10


class Reducer:
    """`best` shows the fault at all times, so the search can be stopped at any point."""

    def __init__(self, job: Job) -> None:
        if job.is_pytorch:
            raise InputError(f"{job.file}: reduce needs an MLIR file, such as `check --artifacts` keeps")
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
        self.best = self.original
        self.options = self._options_that_show_it(job, finding)
        searching = replace(self.options, timeout=timeout, entry=self._entry)
        self._predicate = predicate.Predicate(
            self.fault, searching, predicate.definedness(self.best, searching)
        )
        self._tried: set[tuple[str, str]] = set()

    @property
    def attempts(self) -> int:
        return len(self._tried)

    def reduce(self, budget: float, announce: Callable[[bool], None]) -> bool:
        """`announce` hears after each attempt whether it was a gain. False if time ran out."""
        deadline = time.monotonic() + budget
        text_strategies = (
            simplifications.plain_constants,
            simplifications.smaller_shapes,
            simplifications.shorter_pipelines,
        )
        op_strategies = (
            rewrites.fewer_results,
            rewrites.cut_out,
            rewrites.unwrapped,
            rewrites.bypassed,
            rewrites.with_stock_passes,
        )
        strategies: list[Strategy] = [
            *(functools.partial(self._on_text, strategy) for strategy in text_strategies),
            *(functools.partial(self._on_ops, strategy) for strategy in op_strategies),
        ]
        before = None
        while before is not self.best:
            before = self.best
            for strategy in strategies:
                proposals, position = strategy(self.best), 0
                while position < len(proposals):
                    if time.monotonic() > deadline:
                        return False
                    if self._accept(proposals[position], announce):
                        # What stood at this position is gone, so the next proposal has moved into it.
                        proposals = strategy(self.best)
                    else:
                        position += 1
        return True

    def _accept(self, proposal: Proposal, announce: Callable[[bool], None]) -> bool:
        try:
            case = worker.run(proposal, self._predicate.options.timeout)
        except (worker.Stopped, worker.InternalError, InputError):
            return False
        if case is None or _size(case) >= _size(self.best) or (case.text, case.pipeline) in self._tried:
            return False
        # Without it, `default` would finish the module and a pass of the same name take the blame.
        if self._names_the_pass(self.best) and not self._names_the_pass(case):
            return False
        self._tried.add((case.text, case.pipeline))
        holds = self._predicate.holds(case)
        if holds:
            self.best = case
        announce(holds)
        return holds

    def _names_the_pass(self, case: Case) -> bool:
        return any(element.name == self.fault.pass_name for element in case.elements)

    def _on_text(self, strategy: Callable[[Case], Iterator[Case]], case: Case) -> list[Proposal]:
        return [functools.partial(_reprinted, smaller) for smaller in strategy(case) if smaller != case]

    def _on_ops(
        self, strategy: Callable[[Module, str], Iterator[rewrites.Rewrite]], case: Case
    ) -> list[Proposal]:
        module = parse(case.text)

        def rewritten(rewrite: rewrites.Rewrite) -> Case | None:
            try:
                rewrite()
                rewrites.remove_dead_code(module, self._entry)
                module.operation.verify()
            except (ir.MLIRError, ValueError):
                return None
            return _printed(module, case)

        return [functools.partial(rewritten, rewrite) for rewrite in strategy(module, self._entry)]

    def _options_that_show_it(self, job: Job, finding: Finding) -> Options:
        """Generated inputs if they will do, since given ones pin the signature."""
        is_static = finding.stage in (Stage.STATIC, Stage.PIPELINE)
        plain = replace(job.options, entry=None, inputs=None, expect=None, static_only=is_static)
        given = replace(plain, inputs=job.options.inputs or job.data_beside()[0])
        for options in (plain, given):
            found = predicate.findings_of(self.original, replace(options, entry=self._entry))
            if any(Fault(each.rule, each.pass_name) == self.fault for each in found):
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
        return _printed(modules.only_entry(module, result.entry), Case("", elements, 0)), result.entry
    # A pass failed on the whole module: one of its entries may be enough.
    for entry in (entries := sources.entries_of(module, job.file, job.options)):
        case = _printed(modules.only_entry(module, entry), Case("", elements, 0))
        if any(
            f.rule == result.findings[0].rule
            for f in predicate.findings_of(case, replace(job.options, static_only=True))
        ):
            return case, entry
    return _printed(module, Case("", elements, 0)), entries[0]


def _reprinted(case: Case) -> Case:
    return _printed(parse(case.text), case)


def _printed(module: Module, case: Case) -> Case:
    return replace(case, text=str(module), op_count=len(rewrites.printed_ops(module.operation)))


def _size(case: Case) -> tuple[int, ...]:
    return (
        case.op_count,
        len(case.pipeline) * bool(case.elements),
        sum(simplifications.sizes_in(case.text)),
        len(case.text),
    )
