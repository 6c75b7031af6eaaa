"""Sorts the allocation sites of a program by what the repair may do with them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Set

from mlirguard import ops
from mlirguard.flow.buffer_flow import FunctionFlow, ProgramFlow, ancestor_in, forwarded_to, incoming_uses
from mlirguard.flow.buffer_ops import (
    direct_callee,
    is_realloc,
    is_site,
    may_be_allocated,
    released_by,
    viewed_by,
)
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.layouts import contiguous
from mlirguard.ir.structure import Use, body, producer
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.ops import Role

from ..dialects import memref
from ..dialects.bufferization import clone_unless_owned
from .bookkeeping import only_compares_address
from .placement import CannotFollow, lets_escape, needed_by


class Survey(ProgramFlow):
    """`entries` are the functions that outside code calls; `takers` may be handed buffers to free."""

    def __init__(
        self, flows: Mapping[str, FunctionFlow], entries: Collection[str], takers: Collection[str] = ()
    ) -> None:
        super().__init__(flows)
        self.entries, self._takers = entries, takers
        self.sites = [site for flow in flows.values() for site in flow.sites]
        self._releases: dict[Value, list[Op]] = defaultdict(list)
        for flow in flows.values():
            for release in flow.releases:
                for origin in {o for value in released_by(release) for o in self.resolve(flow, value)}:
                    self._releases[origin].append(release)
        # Sites with one free of their own, in their own block, after every use.
        self.plain: dict[Op, Op] = {}
        # Sites that an entry always returns.
        self.results: set[Op] = set()
        self.escaping: set[Op] = set()
        for name, flow in flows.items():
            self._classify(name, flow)

    @property
    def only_order_matters(self) -> bool:
        """Whether moving frees is enough, and cannot hide a fault."""
        settled = (site in self.plain or site in self.results or is_marked(site) for site in self.sites)
        return all(settled) and not self.escaping

    def is_freed(self, site: Op) -> bool:
        return bool(self._releases[site.result])

    def pinned(self, reasons: Mapping[Op, str]) -> dict[Op, str]:
        """The sites that keep their own frees, and why: those of `reasons`, and those tied to them."""
        pinned = {site: "it is marked" for site in self.sites if is_marked(site)} | dict(reasons)
        for site in self.escaping - self.plain.keys():
            pinned.setdefault(site, "its address or its descriptor is kept where the repair cannot follow it")
        groups: dict[Op, list[list[Op]]] = defaultdict(list)
        for origins, obstacle in self._freed_together():
            sites = sites_among(origins)
            for site in sites:
                groups[site].append(sites)
                if obstacle:
                    pinned.setdefault(site, obstacle)
        pending = list(pinned)
        while pending:
            for sites in groups.pop(pending.pop(), []):
                for site in sites:
                    if site not in pinned:
                        pinned[site] = "it shares a free with another buffer on the heap"
                        pending.append(site)
        return pinned

    def keeps(self, flow: FunctionFlow, value: Value, pinned: Collection[Op]) -> bool:
        """Whether a free of `value` has to stay."""
        origins = self.resolve(flow, value)
        return not origins or any(self._is_foreign(o) or producer(o) in pinned for o in origins)

    def _freed_together(self) -> Iterator[tuple[Set[Value], str]]:
        """The origins behind each free, and behind each result of an entry, which the caller frees."""
        shared = "it shares a free with a buffer that comes from elsewhere"
        for name, flow in self.flows.items():
            for release in flow.releases:
                for value in released_by(release):
                    origins = self.resolve(flow, value)
                    if is_realloc(release):
                        origins.add(release.result)
                    yield origins, shared if any(map(self._is_foreign, origins)) else ""
            if name in self.entries:
                for value in (value for op in flow.returns for value in op.operands):
                    yield flow.origins(value), self._why_no_copy(flow, value)

    def _why_no_copy(self, flow: FunctionFlow, value: Value) -> str:
        origins = flow.origins(value)
        if any(map(self._is_foreign, origins)):
            return "it shares a result with a buffer that comes from elsewhere"
        if always_returned(flow, value) is not None:
            return ""
        if contiguous(value.type) is None and clone_unless_owned(value) is None:
            return "it is returned with a layout that a copy would not have"
        if self._may_be_lent(flow, value):
            return "it is returned in place of a buffer that the caller must not free"
        return ""

    def _may_be_lent(self, flow: FunctionFlow, value: Value, depth: int = 0) -> bool:
        origins = flow.origins(value)
        if len(sites_among(origins)) == len(origins) or clone_unless_owned(value) is not None:
            return False
        if (viewed := viewed_by(value)) is not None:
            return self._may_be_lent(flow, viewed, depth)
        op = producer(value)
        callee = self.flows.get(direct_callee(op)) if op is not None else None
        if callee is None or depth > len(self.flows):
            return True
        returned = (end.operands[ir.OpResult(value).result_number] for end in callee.returns)
        return any(self._may_be_lent(callee, inner, depth + 1) for inner in returned)

    def _is_foreign(self, origin: Value) -> bool:
        """Whether code that the repair does not see may have allocated it, for this code to free."""
        if origin in self.owners:
            return self.owners[origin] in self._takers
        return may_be_allocated(origin) and not sites_among([origin])

    def _classify(self, name: str, flow: FunctionFlow) -> None:
        position = {op: number for number, op in enumerate(flow.ops)}
        for origin in flow.aliases:
            for use in flow.uses_behind(origin):
                _require_followed(use)
                if lets_escape(use) and not only_compares_address(use.op):
                    self.escaping.update(sites_among(self.resolve(flow, origin)))
        for op in flow.ops:
            if len(op.regions):
                _require_known(op)
        for site in flow.sites:
            releases = self._releases[site.result]
            if len(releases) == 1 and not is_marked(site) and _is_plain(flow, site, releases[0], position):
                self.plain[site] = releases[0]
        if name in self.entries:
            returned = (always_returned(flow, value) for op in flow.returns[:1] for value in op.operands)
            self.results.update(site for site in returned if site and not self.is_freed(site))


def sources_of_frees(program: ProgramFlow, pooled: Set[Op]) -> Iterator[tuple[Op, set[bool]]]:
    """Each free, with True if it may free a pooled buffer and False if it may free another."""
    for flow in program.flows.values():
        for free in flow.releases:
            for value in released_by(free):
                origins = filter(may_be_allocated, program.resolve(flow, value))
                sources = {producer(origin) in pooled for origin in origins}
                yield free, sources | ({free in pooled} if is_realloc(free) else set())


def is_marked(site: Op) -> bool:
    return HEAP_MARK in site.attributes


def sites_among(origins: Collection[Value]) -> list[Op]:
    return [op for op in map(producer, origins) if op is not None and is_site(op)]


def always_returned(flow: FunctionFlow, value: Value) -> Op | None:
    """The site behind `value`, if it runs once a call and every return hands its buffer out."""
    origins = flow.origins(value)
    sites = sites_among(origins)
    if len(origins) != 1 or not sites or sites[0].block != body(flow.function):
        return None
    everywhere = all(any(flow.origins(other) == origins for other in op.operands) for op in flow.returns)
    return sites[0] if everywhere else None


def _require_known(op: Op) -> None:
    facts = ops.facts(op.name)
    runs_late = facts.is_deferred or facts.may_run_late or facts.role is Role.SIGNAL
    if facts.role in (Role.UNKNOWN, Role.THREADS) or facts.is_users or runs_late:
        raise CannotFollow(op)


def _require_followed(use: Use) -> None:
    """An op must be done with the buffer when it ends, or hand it to a place that is known."""
    _require_known(op := use.op)
    role = ops.role(op)
    if (role is Role.CALL and not direct_callee(op)) or (role is Role.YIELD and not forwarded_to(use)):
        raise CannotFollow(op)


def _is_plain(flow: FunctionFlow, site: Op, free: Op, position: Mapping[Op, int]) -> bool:
    block = site.block
    if is_realloc(site) or free.name != memref.FREE:
        return False
    if free.block != block or free.operands[0] != site.result:
        return False
    for op in needed_by(flow, site.result):
        if position[op] > position[free] or (ancestor_in(block, op) is None and incoming_uses([op])):
            return False
    return True
