"""The static check of one entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlirguard.analysis.flow import Flow
from mlirguard.analysis.program import Program
from mlirguard.errors import Unsupported
from mlirguard.ir.bindings import Module, Op
from mlirguard.results import Finding, HeapSite, Pool, Rule


@dataclass(frozen=True)
class StaticOptions:
    pool: Pool = Pool.LIFO
    alloc_ops: tuple[str, ...] = ()
    free_ops: tuple[str, ...] = ()
    ignored: frozenset[Rule] = frozenset()


@dataclass
class StaticReport:
    findings: list[Finding] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    heap_sites: list[HeapSite] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    pooled_sites: int = 0
    free_sites: int = 0


def heap_allocations(module: Module, entries: Sequence[str], alloc_ops: Sequence[str] = ()) -> list[Op]:
    """The allocations that the pool leaves out: those that can flow to an entry's results, or are marked."""
    return [site.op for site in Flow(Program(module, entries), alloc_ops).heap_sites()]


def analyze(module: Module, entry: str, options: StaticOptions | None = None) -> StaticReport:
    raise Unsupported("lifetimes are not checked yet")
