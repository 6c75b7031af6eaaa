"""The repair of a safe program whose frees cannot simply be moved.

Its frees are erased, every buffer gets a block that it does not outlive, and each block is put in order.
A site for which that fails keeps its own frees, on the heap, and the rewrite starts again without it.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mlirguard.flow.buffer_flow import DirectCalls, FunctionFlow
from mlirguard.flow.buffer_ops import direct_callee, is_copying_site, is_realloc, released_by
from mlirguard.flow.helper import is_helper
from mlirguard.ir.bindings import Module, Op, Value, ir, walk
from mlirguard.ir.structure import uses_of
from mlirguard.ir.symbols import functions, is_public, symbols

from ..dialects import bufferization, memref
from . import calls, hoisting
from .bookkeeping import prune
from .placement import place
from .sizes import Limits
from .survey import Survey, always_returned, sites_among

# While a rewrite lasts, each site carries its number in the original, and hands it to its stand-ins.
_NUMBER = "mlirguard.site"


class Rewritten(NamedTuple):
    frees_moved: int
    # The sites that kept their own frees, and why.
    pinned: dict[Op, str]


def rewrite(module: Module, entries: list[str], takers: Collection[str]) -> Rewritten:
    """Repair `entries` and all that they call. If this raises, the module is as it was."""
    reasons: dict[int, str] = {}
    while True:
        backup = _Backup(module, entries)
        try:
            attempt = _Attempt(module, entries, takers, reasons)
            failed = attempt.give_scopes()
            rewritten = None if failed else attempt.finish()
        except Exception:
            backup.restore()
            raise
        if rewritten is not None:
            backup.discard()
            return rewritten
        backup.restore()
        reasons |= failed


class _Backup:
    def __init__(self, module: Module, entries: list[str]) -> None:
        self._module = module
        graph = DirectCalls(functions(module))
        self._names = set(functions(module))
        # The helper never changes, and other programs of the module share it.
        changing = [name for name in graph.reachable(entries) if not is_helper(graph.functions[name])]
        self._copies = {name: graph.functions[name].clone(ip=False) for name in changing}

    def restore(self) -> None:
        for name, function in functions(self._module).items():
            if name in self._copies:
                ir.InsertionPoint(function).insert(self._copies[name])
            if name in self._copies or name not in self._names:
                function.erase()

    def discard(self) -> None:
        self._copies.clear()
        called = set(map(direct_callee, walk(self._module.operation)))
        for name, function in functions(self._module).items():
            if is_helper(function) and name not in called:
                function.erase()


class _Attempt:
    def __init__(
        self, module: Module, entries: list[str], takers: Collection[str], reasons: Mapping[int, str]
    ) -> None:
        self._module = module
        self._entries = entries + _split_public_callees(module, entries)
        self._graph = DirectCalls(functions(module))
        self._order = self._graph.reachable(self._entries)
        survey = Survey(self._graph.flows(self._entries), self._entries, takers)
        for number, site in enumerate(survey.sites):
            site.attributes[_NUMBER] = ir.IntegerAttr.get(ir.IndexType.get(), number)
        self._pinned = survey.pinned({survey.sites[number]: why for number, why in reasons.items()})
        self._frees_moved = 0
        self._results: set[Op] = set()
        self._flows: dict[str, FunctionFlow] = {}
        self._remove_frees(survey)

    def _remove_frees(self, survey: Survey) -> None:
        # Every decision comes before the first change, which makes the survey stale.
        flows = survey.flows.values()
        plain = {free for site, free in survey.plain.items() if site not in self._pinned}
        kept = {
            release: [
                release in plain or survey.keeps(flow, value, self._pinned) for value in released_by(release)
            ]
            for flow in flows
            for release in flow.releases
        }
        cloned = {
            flow: [
                value
                for value in dict.fromkeys(value for op in flow.returns for value in op.operands)
                if bufferization.clone_unless_owned(value) and not survey.keeps(flow, value, self._pinned)
            ]
            for flow in flows
        }
        for flow in flows:
            suspects = list(cloned[flow])
            for value in cloned[flow]:
                bufferization.always_clone(value)
            suspects += self._remove_releases(flow, kept)
            prune(flow.function, suspects)
            for op in walk(flow.function):
                if is_copying_site(op) and op not in self._pinned and _own_free(op) is None:
                    memref.as_alloc(op)

    def _remove_releases(self, flow: FunctionFlow, kept: Mapping[Op, list[bool]]) -> list[Value]:
        def may_alias(one: Value, other: Value) -> bool:
            origins = flow.origins(one), flow.origins(other)
            lent = all(len(sites_among(each)) < len(each) for each in origins)
            return lent or not origins[0].isdisjoint(origins[1])

        suspects: list[Value] = []
        for release in flow.releases:
            if not all(kept[release]):
                self._frees_moved += kept[release].count(False)
                if not is_realloc(release):
                    suspects += bufferization.remove_free(release, kept[release], may_alias)
        return suspects

    def give_scopes(self) -> dict[int, str]:
        """Hoist, callees first. Returns the sites for which that cannot be done, and why."""
        failed: dict[int, str] = {}
        limits = Limits()
        callers = calls.calls_by_callee([self._graph.functions[name] for name in self._order])
        for name in self._order:
            flow = self._refresh(name)
            if name in self._entries and self._own_results(flow):
                flow = self._refresh(name)
            planner, hoists = hoisting.Planner(flow, limits, self._graph.is_recursive(name)), []
            for site in filter(self._is_managed, flow.sites):
                if isinstance(plan := planner.plan(site), str):
                    failed[site.attributes[_NUMBER].value] = plan
                elif plan is not None:
                    hoists.append(plan)
            if slots := hoisting.carry_out(flow.function, hoists, limits):
                calls.pass_slots(flow.function, slots, callers[name])
            limits.learn(name, self._refresh(name))
        return failed

    def _refresh(self, name: str) -> FunctionFlow:
        if self._graph.is_recursive(name):
            self._flows.update(self._graph.flows([name]))
        else:
            self._flows[name] = FunctionFlow(self._graph.functions[name], self._flows)
        return self._flows[name]

    def _is_managed(self, site: Op) -> bool:
        return _NUMBER in site.attributes and site not in self._pinned and site not in self._results

    def _own_results(self, flow: FunctionFlow) -> bool:
        """Make each result a buffer that is allocated for the caller alone. True if that took a copy."""
        copies = []
        for end in flow.returns:
            for value in dict.fromkeys(end.operands):
                sites = sites_among(flow.origins(value))
                if (site := always_returned(flow, value)) is not None:
                    self._results.add(site)
                elif sites and not any(site in self._pinned for site in sites):
                    copies.append((end, value))
        for end, value in copies:
            memref.return_copy(end, value)
        return bool(copies)

    def finish(self) -> Rewritten:
        for name in self._order:
            flow = self._refresh(name)
            self._frees_moved += place(flow, {s: _own_free(s) for s in flow.sites if self._is_managed(s)})
            for site in flow.sites:
                if _NUMBER in site.attributes:
                    del site.attributes[_NUMBER]
        self._module.operation.verify()
        return Rewritten(self._frees_moved, self._pinned)


def _own_free(site: Op) -> Op | None:
    """The free that a plain site has kept."""
    return next((op for op, _ in uses_of(site.result) if op.name == memref.FREE), None)


def _split_public_callees(module: Module, entries: list[str]) -> list[str]:
    """Give callers a private twin of each public function that returns new buffers. Returns the originals."""
    graph = DirectCalls(functions(module))
    flows = graph.flows(entries)
    fresh = [
        name
        for name, flow in flows.items()
        if name not in entries and is_public(flow.function) and any(map(sites_among, flow.returned))
    ]
    callers = [flow.function for flow in flows.values()]
    for name in fresh:
        taken, numbered = symbols(module), (f"{name}_into_{number}" for number in itertools.count(1))
        twin = next(each for each in itertools.chain([f"{name}_into"], numbered) if each not in taken)
        callers.append(calls.private_twin(graph.functions[name], twin, calls.calls_by_callee(callers)[name]))
    return fresh
