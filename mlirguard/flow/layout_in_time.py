"""Lays an entry's buffers out in time. This draws a picture and proves nothing: it follows no conditions."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import field

from mlirguard import ops
from mlirguard.flow import own_pools
from mlirguard.flow.buffer_flow import DirectCalls, FunctionFlow
from mlirguard.flow.buffer_ops import (
    direct_callee,
    is_copying_site,
    is_realloc,
    is_release,
    is_site,
    is_view,
    released_by,
    viewed_by,
)
from mlirguard.flow.footprint import byte_size
from mlirguard.flow.helper import helper_scratch
from mlirguard.flow.timeline import Lifetime, Region, Timeline
from mlirguard.ir.bindings import Module, Op, Value, clone
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.structure import around, producer
from mlirguard.ir.symbols import HEAP_MARK, functions
from mlirguard.ops import Role, own
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

_MOST_EVENTS = 300_000
_DEEPEST_CALL = 100


def timeline(module: Module, entry: str, named: bool = True) -> Timeline:
    """The timeline of a bufferized entry. Without `named`, it is quicker and good only for its figures."""
    if own.ALLOCATORS:
        with own_pools.as_one_pool(copy := clone(module)):
            return timeline(copy, entry, named)
    graph = DirectCalls(functions(module))
    # Each call's results are origins of their own, since the trace goes through each call anew.
    tracer = _Tracer({name: FunctionFlow(graph.functions[name], {}) for name in graph.reachable([entry])})
    returned = {buffer for buffers in tracer.trace(entry, []) for buffer in buffers}
    lifetimes = tuple(buffer.record(buffer in returned, named) for buffer in tracer.buffers)
    regions = tuple(sorted(tracer.regions, key=lambda region: (region.start, -region.end)))
    return Timeline(entry, tracer.steps, lifetimes, regions)


@dataclass(eq=False)
class _Buffer:
    site: Op
    allocated: int
    uses: list[int] = field(default_factory=list)
    # The steps that may free it, each with whether it can free nothing else.
    frees: list[tuple[int, bool]] = field(default_factory=list)
    replaces: int | None = None

    def record(self, returned: bool, named: bool) -> Lifetime:
        used = (min(self.uses), max(self.uses)) if self.uses else None
        last = used[1] if used else self.allocated
        in_time = [(not alone, step) for step, alone in self.frees if step >= last]
        freed = min(in_time)[1] if in_time else max((step for step, _ in self.frees), default=None)
        type_ = self.site.result.type
        return Lifetime(
            name=(name_of(self.site) or "(no name)") if named else "",
            type=str(type_).removeprefix("memref<").removesuffix(">") if named else "",
            size=byte_size(type_),
            allocated=self.allocated,
            freed=None if returned else freed,
            used=used,
            pooled=not returned and HEAP_MARK not in self.site.attributes,
            replaces=self.replaces if self.replaces is not None and self.replaces < last else None,
            location=locate(self.site) if named else None,
            pool=own_pools.pool_of(self.site),
        )


@dataclass
class _Open:
    """A region op that the trace is inside."""

    op: Op
    start: int
    # For a loop: the older buffers that it uses, which are needed all through it.
    outer: set[_Buffer] = field(default_factory=set)
    # And the origins that it frees before it has allocated them, which is to say in its next iteration.
    recycled: set[Value] = field(default_factory=set)


_Buffers = dict[Value, list[_Buffer]]


def _behind(origins: Iterable[Value], known: _Buffers) -> list[_Buffer]:
    return list(dict.fromkeys(buffer for origin in origins for buffer in known[origin]))


class _Tracer:
    def __init__(self, flows: Mapping[str, FunctionFlow]) -> None:
        self.steps = 0
        self.buffers: list[_Buffer] = []
        self.regions: list[Region] = []
        self._flows = flows
        self._events = {name: _events(flow) for name, flow in flows.items()}
        self._events_seen = 0
        self._calls: list[str] = []
        self._loops: list[_Open] = []

    def trace(self, name: str, arguments: list[list[_Buffer]]) -> list[list[_Buffer]]:
        """Returns, by result, the buffers that the function may return."""
        flow = self._flows[name]
        known: _Buffers = defaultdict(list, zip(flow.arguments, arguments, strict=False))
        opened: list[_Open] = []
        self._calls.append(name)
        self._events_seen += len(self._events[name])
        if self._events_seen > _MOST_EVENTS:
            raise Unsupported(f"the timeline has more than {_MOST_EVENTS:,} steps", GapKind.LIMIT)
        for op, (parents, origins) in self._events[name].items():
            self._enter(opened, parents)
            if self._follows(direct_callee(op)):
                self._call(op, flow, known)
            else:
                self._step(op, flow, known, _behind(origins, known))
        self._enter(opened, [])
        self._calls.pop()
        return [_behind(origins, known) for origins in flow.returned]

    def _follows(self, callee: str) -> bool:
        return callee in self._flows and callee not in self._calls and len(self._calls) < _DEEPEST_CALL

    def _call(self, call: Op, flow: FunctionFlow, known: _Buffers) -> None:
        start = self.steps
        passed = [_behind(flow.origins(value), known) for value in call.operands]
        known.update(zip(call.results, self.trace(direct_callee(call), passed), strict=False))
        if self.steps > start:
            self.regions.append(Region(f"call @{direct_callee(call)}", start, self.steps - 1))

    def _step(self, op: Op, flow: FunctionFlow, known: _Buffers, used: list[_Buffer]) -> None:
        if not is_site(op) and not is_release(op):
            if used:
                self._use(used, self._next_step())
            return
        if is_realloc(op):
            self._use(used, self.steps)
        if is_release(op):
            for value in released_by(op):
                if self._loops:
                    self._loops[-1].recycled.update(o for o in flow.origins(value) if not known[o])
                self._free(_behind(flow.origins(value), known), value)
        if is_site(op):
            buffer = _Buffer(op, self._next_step())
            self.buffers.append(buffer)
            known[op.result] = [buffer]
            if is_copying_site(op):
                self._use([buffer] if is_realloc(op) else [buffer, *used], buffer.allocated)

    def _use(self, buffers: list[_Buffer], step: int) -> None:
        for buffer in buffers:
            buffer.uses.append(step)
            if (loop := next((o for o in self._loops if o.start > buffer.allocated), None)) is not None:
                loop.outer.add(buffer)

    def _free(self, buffers: list[_Buffer], value: Value) -> None:
        if not buffers:
            return
        step = self._next_step()
        while (viewed := viewed_by(value)) is not None:
            value = viewed
        for buffer in buffers:
            buffer.frees.append((step, len(buffers) == 1))
            if producer(value) is None and self._loops and self._loops[-1].start <= buffer.allocated:
                buffer.replaces = step

    def _next_step(self) -> int:
        self.steps += 1
        return self.steps - 1

    def _close(self, loop: _Open) -> None:
        for buffer in loop.outer:
            buffer.uses += [loop.start, self.steps - 1]
        for buffer in itertools.takewhile(lambda b: b.allocated >= loop.start, reversed(self.buffers)):
            if buffer.site.result in loop.recycled:
                buffer.frees.append((self.steps - 1, False))

    def _enter(self, opened: list[_Open], parents: list[Op]) -> None:
        """Close and open regions until the `opened` ones are `parents`."""
        while opened and (len(opened) > len(parents) or opened[-1].op != parents[len(opened) - 1]):
            closed = opened.pop()
            if ops.role(closed.op) is Role.LOOP:
                self._close(self._loops.pop())
            # A branch round a lone free is an ownership test, and not worth showing.
            if self.steps - closed.start > (ops.role(closed.op) is Role.CHOICE):
                self.regions.append(Region(closed.op.name, closed.start, self.steps - 1))
        for op in parents[len(opened) :]:
            opened.append(_Open(op, self.steps))
            if ops.role(op) is Role.LOOP:
                self._loops.append(opened[-1])


def _events(flow: FunctionFlow) -> dict[Op, tuple[list[Op], list[Value]]]:
    """The ops that concern buffers, in order, with the regions round them and the origins they use."""
    scratch = {site for call in flow.calls for site in helper_scratch(call)}
    origins: dict[Op, list[Value]] = {op: [] for op in [*flow.sites, *flow.calls] if op not in scratch}
    for origin in flow.aliases:
        for op, _ in flow.uses_behind(origin):
            if not is_view(op) and ops.role(op) not in (Role.SHAPE_QUERY, Role.ADDRESS):
                origins.setdefault(op, []).append(origin)
    events = {}
    for op in flow.ops:
        if op in origins:
            parents = [each for each in around(op.parent) if ops.role(each) in (Role.LOOP, Role.CHOICE)]
            events[op] = parents[::-1], origins[op]
    return events
