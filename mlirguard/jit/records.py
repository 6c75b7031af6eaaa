"""What a program is compiled with, and what a run of it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from mlirguard.ir.evaluation import Output
from mlirguard.results import Finding, Gap, Location, Pool, Rule
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class JitOptions:
    pool: Pool = Pool.LIFO
    ignored: frozenset[Rule] = frozenset()
    shared_libs: tuple[str, ...] = ()
    # The user's own pool: a library with `void *alloc_fn(size_t)` and `void free_fn(void *)`.
    runtime_lib: str | None = None
    alloc_fn: str | None = None
    free_fn: str | None = None
    # By argument: the strides, in elements, that the real caller passes.
    arg_strides: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    # A run may take at least this much stack before it is stopped.
    max_stack_bytes: int = 8 << 20
    may_alias: bool = False
    # The accesses here are left out of the search for races, which then gets to the next.
    known_races: frozenset[Location] = frozenset()
    # Vectors of i1 lie in memory as bits, as stock lowering has them.
    packs_flags: bool = False
    max_printed_bytes: int = 64 << 20
    # Optimise loops at once, rather than when a run proves slow.
    optimise: bool = False


@dataclass
class Run:
    """`outputs` are in the source's terms. There are none if the run did not finish."""

    outputs: list[Output] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pool_peak_bytes: int = 0
    allocations: int = 0
    # The most stack that stock lowering would have taken, and the alloca that reached it.
    stack_peak_bytes: int = 0
    stack_place: Location | None = None
    text: str = ""
