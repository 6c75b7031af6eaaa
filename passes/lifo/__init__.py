"""`mlirguard-lifo`: makes a safe program free its buffers newest first. docs/repair.md has the method."""

from __future__ import annotations

from mlirguard import lifetimes
from mlirguard.flow.buffer_flow import DirectCalls, FunctionFlow
from mlirguard.flow.buffer_ops import is_realloc
from mlirguard.flow.layout_in_time import timeline
from mlirguard.ir.bindings import Module, Op, ir, walk
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.ir.symbols import HEAP_MARK, functions, is_public
from mlirguard.ops import own
from mlirguard.plugins import PassRun, python_pass
from mlirguard.results import Pool, Rule
from mlirguard.support.errors import Unsupported

from ..options import read_options
from . import own_ops
from .placement import CannotFollow, place
from .survey import Survey, is_marked, sources_of_frees

# Faults that are the same after a repair, and so no reason to withhold one.
_UNAFFECTED = frozenset({Rule.OUT_OF_BOUNDS, Rule.READ_ONLY_WRITE, Rule.UNINITIALIZED_READ})
_WORK_PER_OP = 40


@python_pass("mlirguard-lifo")
def repair(module: Module, run: PassRun) -> None:
    read_options("mlirguard-lifo", run, {})
    with module.context, ir.Location.unknown():
        programs = DirectCalls(functions(module)).programs()
        if own.ALLOCATORS or own_ops.has_own_functions(module):
            run.metrics["frees_moved"] = _repair_own(module, run.notes)
        else:
            run.metrics["frees_moved"] = _repair_programs(module, programs, run.notes)
    if (bound := _lower_bound(module, [entry for entries in programs for entry in entries])) is not None:
        run.metrics["lower_bound_bytes"] = bound


def _repair_programs(module: Module, programs: list[list[str]], notes: list[str]) -> int:
    moved, graph = 0, DirectCalls(functions(module))
    for entries in programs:
        try:
            moved += _repair_program(module, graph.flows(entries), entries, notes)
        except CannotFollow as error:
            notes.append(_left(entries, f"it cannot follow buffers through {error}"))
        except ir.MLIRError as error:
            notes.append(_left(entries, f"its repair would be invalid: {diagnostics_of(error)[0].message}"))
    return moved


def _repair_own(module: Module, notes: list[str]) -> int:
    def repair_copy(copy: Module) -> int:
        programs = DirectCalls(functions(copy)).programs()
        if not own.ALLOCATORS:
            return _repair_programs(copy, programs, notes)
        # Once all frees are spelt alike, one that goes to the wrong pool could no longer be seen.
        entries = [entry for program in programs for entry in program]
        if problem := next(filter(None, (_safety_problem(copy, entry) for entry in entries)), ""):
            raise Unsupported(problem)
        size = len(walk(copy.operation))
        disordered = [each for each in programs if not all(_is_in_order(copy, entry, size) for entry in each)]
        if not disordered:
            return 0
        return own_ops.in_own_pools(copy, lambda: _repair_programs(copy, disordered, notes), notes)

    try:
        return own_ops.on_a_copy(module, repair_copy)
    except Unsupported as error:
        notes.append(f"mlirguard-lifo left the module as it is: {error}")
    except ir.MLIRError as error:
        notes.append(f"mlirguard-lifo left the module as it is: {diagnostics_of(error)[0].message}")
    return 0


def _lower_bound(module: Module, entries: list[str]) -> int | None:
    """The most pooled bytes that are needed at once, if the module has one entry and static shapes."""
    if len(entries) != 1:
        return None
    try:
        picture = timeline(module, entries[0], named=False)
    except Unsupported:
        return None
    return picture.lower_bound_bytes if picture.is_static else None


def _repair_program(
    module: Module, flows: dict[str, FunctionFlow], entries: list[str], notes: list[str]
) -> int:
    """Returns how many frees were moved or replaced."""
    if not any(flow.sites for flow in flows.values()):
        return 0
    survey = Survey(flows, entries)
    if survey.only_order_matters:
        return sum(place(flow, survey.plain) for flow in survey.flows.values())
    for entry in entries:
        if problem := _safety_problem(module, entry):
            notes.append(_left(entries, problem))
            return 0
    size = sum(len(flow.ops) for flow in survey.flows.values())
    if _suits_a_pool(module, entries, survey) and all(_is_in_order(module, entry, size) for entry in entries):
        return 0
    from .rewriting import rewrite

    public = [name for name, flow in survey.flows.items() if name not in entries and is_public(flow.function)]
    rewritten = rewrite(module, entries, takers=[name for name in public if _safety_problem(module, name)])
    _mark(module, entries, rewritten.pinned, notes)
    return rewritten.frees_moved


def _safety_problem(module: Module, entry: str) -> str:
    """New frees would hide a fault of the old ones, so the old ones must be proven safe first."""
    try:
        report = lifetimes.analyze(
            module, entry, lifetimes.StaticOptions(Pool.NONE, _UNAFFECTED, doubts_every_unknown_op=False)
        )
    except Unsupported as error:
        report = lifetimes.StaticReport(gaps=[error.gap])
    if report.findings:
        return f"a repair would hide a fault: {report.findings[0].rule}"
    return f"its frees could not be proven safe: {report.gaps[0].message}" if report.gaps else ""


def _suits_a_pool(module: Module, entries: list[str], survey: Survey) -> bool:
    """Whether there is nothing but the order to improve.

    A pool cannot resize, each free must know whether its buffer is pooled, and a buffer should not be on
    the heap only because on some other path it is a result.
    """
    on_heap = set(lifetimes.heap_allocations(module, entries))
    pooled = set(survey.sites) - on_heap
    if any(map(is_realloc, pooled)):
        return False
    if any(len(sources) > 1 for _, sources in sources_of_frees(survey, pooled)):
        return False
    return not any(map(survey.is_freed, on_heap - survey.pinned({}).keys()))


def _is_in_order(module: Module, entry: str, size: int) -> bool:
    """Proving order is quick. Tracing a disorder can take long, and the rewrite has no use for it."""
    options = lifetimes.StaticOptions(
        ignored=_UNAFFECTED, budget=_WORK_PER_OP * (size + 100), doubts_every_unknown_op=False
    )
    report = lifetimes.analyze(module, entry, options)
    return not report.findings and not report.gaps


def _mark(module: Module, entries: list[str], pinned: dict[Op, str], notes: list[str]) -> None:
    """Take the pinned sites out of the pool, unless they are out of it for every entry already."""
    if not pinned:
        return
    graph = DirectCalls(functions(module))
    for entry in entries:
        on_heap = set(lifetimes.heap_allocations(module, [entry]))
        for flow in graph.flows([entry]).values():
            for site in flow.sites:
                if site in pinned and site not in on_heap and not is_marked(site):
                    site.attributes[HEAP_MARK] = ir.UnitAttr.get()
                    buffer = f"{name_of(site) or 'the buffer'} ({locate(site) or site.name})"
                    notes.append(f"mlirguard-lifo put {buffer} on the heap: {pinned[site]}")


def _left(entries: list[str], reason: str) -> str:
    return f"mlirguard-lifo left {', '.join('@' + entry for entry in entries)} as it is: {reason}"
