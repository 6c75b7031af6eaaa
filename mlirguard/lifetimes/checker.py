"""The static check of one entry."""

from __future__ import annotations

import gc
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import NamedTuple, TypeVar

from mlirguard.bounds.checker import check_bounds
from mlirguard.ir.bindings import Module, Op
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.types import is_memref
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.findings.diagnostics import Wording, group_faults
from mlirguard.lifetimes.proof import ProofRun, Rules, prove
from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.program import Node, Program
from mlirguard.ops import ON_VALUES_ALONE, Role, dialect_of
from mlirguard.results import Finding, Gap, GapKind, HeapSite, Member, Note, Pool, Rule, Stage
from mlirguard.support.records import dataclass

T = TypeVar("T")

_MOST_GAPS_ALIKE = 10
_STACK_BYTES = 256 << 20
_DEEPEST_CALLS = 100_000


class StaticOptions(NamedTuple):
    pool: Pool = Pool.LIFO
    ignored: frozenset[Rule] = frozenset()
    # Steps of work after which the answer is "unknown". By default it grows with the module.
    budget: int | None = None
    # Whether an op with no entry is a gap even where it is given no buffer.
    doubts_every_unknown_op: bool = True
    # Whether to name the faults and gaps that an earlier finding makes moot.
    past_faults: bool = False
    # Whether the caller may pass memrefs that overlap.
    may_alias: bool = False


@dataclass
class StaticReport:
    findings: list[Finding] = field(default_factory=list)
    # Why the entry is not proven, apart from the findings.
    gaps: list[Gap] = field(default_factory=list)
    heap_sites: list[HeapSite] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    pooled_sites: int = 0
    free_sites: int = 0


def heap_allocations(module: Module, entries: Sequence[str]) -> list[Op]:
    """The allocations that the pool leaves out: those that can flow to an entry's results, or are marked."""
    return [site.op for site in ValueFlow(Program(module, entries)).heap_sites()]


def analyze(module: Module, entry: str, options: StaticOptions | None = None) -> StaticReport:
    """Prove the lifetimes of `entry`'s buffers, and the order of its frees, for all inputs."""
    return _with_room(lambda: _analyze(module, entry, options or StaticOptions()))


def _analyze(module: Module, entry: str, options: StaticOptions) -> StaticReport:
    program = Program(module, [entry])
    flow = ValueFlow(program)
    heap_sites = flow.heap_sites()
    report = StaticReport(
        heap_sites=[
            HeapSite(program.buffer_name(site.results[0]), reason, locate(site.op))
            for site, reason in heap_sites.items()
            if site.results
        ],
        pooled_sites=len(flow.sites) - len(heap_sites),
        free_sites=sum(node.facts.can_free for node in program.nodes),
    )
    ignored = options.ignored | {Rule.LIFO_ORDER} if options.pool is Pool.NONE else options.ignored
    memrefs = sum(is_memref(program.type_of(value)) for value in program.entries[0].parameters)
    overlap = options.may_alias and memrefs > 1
    attempt = prove(flow, Rules(heap_sites, ignored, options.pool is Pool.NONE, overlap, options.budget))
    for node in program.nodes if options.doubts_every_unknown_op else ():
        if node.role is Role.UNKNOWN and dialect_of(node.name) not in ON_VALUES_ALONE:
            attempt.log.gaps.setdefault(
                node, (GapKind.UNKNOWN_OP, "has no rule, so its effects are not known")
            )
    _word(program, attempt, report, options.past_faults)
    report.findings += check_bounds(program, ignored)
    if options.pool is Pool.STRICT and Rule.LIFO_ORDER not in ignored and report.heap_sites:
        report.findings.append(_no_heap(report.heap_sites))
    return report


def _word(program: Program, outcome: ProofRun, report: StaticReport, past_faults: bool) -> None:
    # The budget is for the proof. What it has found is always reported.
    outcome.judge.logic.budget = sys.maxsize
    wording = Wording(program, outcome.judge)
    # A write to a constant that is not certain is left to the run-time guards.
    faults = [
        f for f in outcome.faults if f.rule is not Rule.READ_ONLY_WRITE or f.certainty is Certainty.CERTAIN
    ]
    doubts = [fault for fault in faults if fault.certainty is Certainty.DOUBTFUL and outcome.finished]
    shown = [fault for fault in faults if fault.certainty is not Certainty.DOUBTFUL]
    report.findings += map(wording.finding, group_faults(shown, outcome.judge, past_faults))
    found = set() if past_faults else {finding.rule for finding in report.findings}
    groups = group_faults([fault for fault in doubts if fault.rule not in found], outcome.judge)
    report.gaps += _gaps(
        [(kind, node, f"{describe(node.op)} {reason}") for node, (kind, reason) in outcome.log.gaps.items()]
        + [(GapKind.UNDECIDED, fault.node, wording.doubt(fault)) for fault, *_ in groups]
    )
    if not outcome.finished and not found:
        message = f"@{program.entries[0].name} has too many states for the static check's work budget"
        report.gaps.append(Gap(GapKind.LIMIT, message))
    report.assumptions += outcome.log.assumptions


def _gaps(noted: Sequence[tuple[GapKind, Node, str]]) -> list[Gap]:
    """The first few of each kind and op, and a count of the rest."""
    alike: dict[tuple[GapKind, str], list[tuple[Node, str]]] = defaultdict(list)
    for kind, node, message in noted:
        alike[kind, node.name].append((node, message))
    gaps = []
    for (kind, name), places in alike.items():
        gaps += [Gap(kind, message, name, locate(node.op)) for node, message in places[:_MOST_GAPS_ALIKE]]
        if len(places) > _MOST_GAPS_ALIKE:
            gaps.append(Gap(kind, f"likewise for {len(places) - _MOST_GAPS_ALIKE} more {name} ops", name))
    return gaps


def _no_heap(sites: Sequence[HeapSite]) -> Finding:
    first, *others = sites
    message = f"{first.name} needs a heap, which --pool strict rules out: {first.reason}"
    notes = tuple(Note(f"so does {site.name}: {site.reason}", site.location) for site in others)
    place, members = first.location, tuple(Member((site.location,)) for site in sites)
    return Finding(Rule.LIFO_ORDER, Stage.STATIC, message, place, notes, place, members=members)


def _with_room(function: Callable[[], T]) -> T:
    """Call `function` with a deep stack, since it recurses as the program nests, and with no collector.

    The collector would go over the whole growing state again and again, and find nothing to free.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)

    collecting, depth, stack = gc.isenabled(), sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    gc.disable()
    sys.setrecursionlimit(max(depth, _DEEPEST_CALLS))
    try:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(depth)
        if collecting:
            gc.enable()
    if errors:
        raise errors[0]
    return results[0]
