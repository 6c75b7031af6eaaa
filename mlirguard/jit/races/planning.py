"""Picks the accesses to watch: those that their indices do not clear of a race."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, Value, walk
from mlirguard.ir.structure import around, body, producer
from mlirguard.ir.symbols import symbols
from mlirguard.ir.types import is_memref
from mlirguard.jit.races.dialects.footprints import Elements, footprints, origin_of
from mlirguard.jit.races.dialects.indices import MEANINGS
from mlirguard.jit.races.independence import may_meet
from mlirguard.jit.races.terms import Terms, home_of
from mlirguard.jit.races.watching import Watching, is_atomic, is_parallel_loop
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role

# Past this many questions about one buffer in one loop, watching it costs less.
_MOST_PAIRS = 64


class _Access(NamedTuple):
    op: Op
    writes: bool
    # What tells its buffer from all others; None if it may be any.
    buffer: Hashable
    # The op in whose region the buffer is made, if it is known to be a new one.
    home: Op | None = None
    footprints: dict[Value, Elements] = {}  # noqa: RUF012


def plan_watching(module: Module, entry: str, teams: list[str], has_tasks: bool, may_alias: bool) -> Watching:
    """`teams` are the functions that threads run."""
    watching, graph = Watching(has_tasks), CallGraph(symbols(module))
    called, suspect = list(teams), set[str]()
    is_called = entry in graph.called or graph.is_recursive(entry)
    arguments = [] if is_called else list(body(graph.functions[entry]).arguments)
    for nest in filter(is_parallel_loop, walk(module.operation)):
        if any(map(is_parallel_loop, around(nest.parent))):
            continue
        terms, inside = Terms(MEANINGS), walk(nest)
        accesses = [one for op in inside for one in _accesses(terms, op, graph, arguments, may_alias)]
        watching.cleared.update(str(access.op.location) for access in accesses)
        is_settled = True
        for loop in filter(is_parallel_loop, inside):
            if found := _suspects(terms, loop, [one for one in accesses if loop in around(one.op)]):
                is_settled = False
                watching.loops.add(str(loop.location))
                suspect.update(str(op.location) for op in found)
                called += [name for op in found for name in _callees(op, graph)]
        watching.settled_nests += is_settled
        watching.watched_nests += not is_settled
    watching.cleared -= suspect
    watching.functions = set(graph.reachable(called))
    return watching


def _callees(op: Op, graph: CallGraph) -> list[str]:
    if ops.role(op) is not Role.CALL:
        return []
    name = ops.callee_name(op)
    return list(graph.functions) if name is None else [name] * (name in graph.functions)


def _accesses(
    terms: Terms, op: Op, graph: CallGraph, arguments: list[Value], may_alias: bool
) -> Iterator[_Access]:
    facts = ops.facts(op.name)
    if _callees(op, graph):
        yield _Access(op, True, None)
    written = {*facts.writes(op), *facts.frees(op)}
    for position in sorted({*facts.reads(op), *written}):
        writes, origin = position in written and not is_atomic(op), origin_of(op.operands[position])
        maker, is_argument = producer(origin), origin in arguments and is_memref(origin.type)
        is_new = ops.role(maker) is Role.ALLOCATION
        buffer: Hashable = origin if is_new or (is_argument and not may_alias) else None
        if maker is not None and ops.role(maker) is Role.GLOBAL:
            buffer = ops.symbol_of(maker)
        known = {} if facts.can_free else footprints(terms, op, position, is_argument)
        yield _Access(op, writes, buffer, home_of(origin) if is_new else None, known)


def _suspects(terms: Terms, loop: Op, accesses: list[_Access]) -> set[Op]:
    """The accesses to each buffer on which the iterations of `loop` may race."""
    by_buffer: dict[Hashable, list[_Access]] = defaultdict(list)
    for access in accesses:
        if loop not in around(access.home):
            by_buffer[access.buffer].append(access)
    anywhere, found = by_buffer.pop(None, []), set[Op]()
    for group in [anywhere, *(own + anywhere for own in by_buffer.values())]:
        questions = {_in_one_view(loop, one, other) for one in group if one.writes for other in group}
        is_suspect = None in questions or len(questions) > _MOST_PAIRS
        if is_suspect or any(pair and may_meet(terms, loop, *pair) for pair in questions):
            found.update(access.op for access in group)
    return found


def _in_one_view(loop: Op, one: _Access, other: _Access) -> tuple[Elements, Elements] | None:
    """What the two access of the nearest view that they share, and that all iterations do."""
    for view, elements in one.footprints.items():
        if view in other.footprints and loop not in around(home_of(view)):
            return elements, other.footprints[view]
    return None
