"""Which buffers a value may stand for, whatever the path. The repair and the timeline build on this.

An origin is the value that first stands for a buffer: an allocation's result, an argument, a global.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from mlirguard import ops
from mlirguard.flow.buffer_ops import direct_callee, is_release, is_site, is_view
from mlirguard.flow.helper import is_helper
from mlirguard.ir.bindings import Block, Op, Value, ir, walk
from mlirguard.ir.structure import Use, body, producer, uses_of
from mlirguard.ir.types import is_memref
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role

_NOTHING: frozenset[Value] = frozenset()


def ancestor_in(block: Block, op: Op) -> Op | None:
    """The op of `block` that is `op` or holds it."""
    while op.block != block:
        op = op.parent
        if ops.role(op) is Role.FUNCTION:
            return None
    return op


def _forwards(op: Op) -> list[tuple[int, Value]]:
    return [(1, op.result), (2, op.result)] if ops.role(op) is Role.SELECT else ops.handed_on(op)


def forwarded_to(use: Use) -> list[Value]:
    """The values that a yield, a branch, a loop or a select may hand this operand to, unchanged."""
    return [target for position, target in _forwards(use.op) if position == use.position]


def incoming_uses(among: Iterable[Op]) -> dict[Value, list[Use]]:
    """The inverse of `forwarded_to`."""
    incoming: dict[Value, list[Use]] = defaultdict(list)
    for op in among:
        for position, target in _forwards(op):
            incoming[target].append(Use(op, position))
    return dict(incoming)


class FunctionFlow:
    """The buffers of one function. `callees` holds the flows of the functions that have a body."""

    def __init__(self, function: Op, callees: Mapping[str, FunctionFlow | None]) -> None:
        self.function = function
        self.ops = walk(function)[1:]
        self.arguments: list[Value] = list(body(function).arguments)
        self.sites: list[Op] = []
        self.releases: list[Op] = []
        self.calls: list[Op] = []
        self.returns: list[Op] = []
        # By origin, the values that may stand for it, and by value, all its uses.
        self.aliases: dict[Value, list[Value]] = defaultdict(list)
        self.uses: dict[Value, list[Use]] = {}
        self._origins: dict[Value, set[Value]] = defaultdict(set)
        self._next: dict[Value, list[Value]] = {}
        self._callees = callees
        for origin, value in list(self._sources()):
            self._spread(origin, value)
        self.returned: list[set[Value]] = [
            {origin for value in values for origin in self.origins(value)}
            for values in zip(*(op.operands for op in self.returns), strict=True)
        ]

    def origins(self, value: Value) -> Set[Value]:
        return self._origins.get(value, _NOTHING)

    def uses_behind(self, origin: Value) -> Iterator[Use]:
        """Every use of every value that may stand for `origin`."""
        for alias in self.aliases[origin]:
            yield from self.uses[alias]

    def _sources(self) -> Iterator[tuple[Value, Value]]:
        yield from ((argument, argument) for argument in self.arguments if is_memref(argument.type))
        for op in self.ops:
            facts = ops.facts(op.name)
            if facts.role in (Role.STRUCTURED, Role.SELECT) or facts.enters or facts.leaves or is_view(op):
                continue
            if is_site(op):
                self.sites.append(op)
            if is_release(op):
                self.releases.append(op)
            elif facts.role is Role.RETURN:
                self.returns.append(op)
            elif callee := direct_callee(op):
                self.calls.append(op)
                if callee in self._callees:
                    yield from self._returned_sources(op)
                    continue
            yield from ((result, result) for result in op.results if is_memref(result.type))

    def _returned_sources(self, call: Op) -> Iterator[tuple[Value, Value]]:
        if (callee := self._callees[direct_callee(call)]) is not None:
            for result, origins in zip(call.results, callee.returned, strict=False):
                yield from ((origin, result) for origin in origins if producer(origin) is not None)

    def _spread(self, origin: Value, start: Value) -> None:
        pending = [start]
        while pending:
            value = pending.pop()
            if origin in (known := self._origins[value]):
                continue
            known.add(origin)
            self.aliases[origin].append(value)
            if value not in self._next:
                uses = self.uses[value] = uses_of(value)
                self._next[value] = [derived for use in uses for derived in self._derived(use)]
            pending += self._next[value]

    def _derived(self, use: Use) -> list[Value]:
        if is_view(use.op):
            return [] if use.position else [use.op.results[0]]
        if (callee := self._callees.get(direct_callee(use.op))) is not None:
            argument = callee.arguments[use.position]
            pairs = zip(use.op.results, callee.returned, strict=False)
            return [result for result, origins in pairs if argument in origins]
        return forwarded_to(use)


class ProgramFlow:
    """The flows of some functions and of all that they call."""

    def __init__(self, flows: Mapping[str, FunctionFlow]) -> None:
        self.flows = flows
        # By argument, its function's name.
        self.owners = {value: name for name, flow in flows.items() for value in flow.arguments}
        self._callers: dict[str, list[tuple[FunctionFlow, Op]]] = defaultdict(list)
        for flow in flows.values():
            for call in flow.calls:
                self._callers[direct_callee(call)].append((flow, call))

    def resolve(self, flow: FunctionFlow, value: Value) -> set[Value]:
        """The origins of `value`; for an argument, also those of what the callers pass."""
        found = set(flow.origins(value))
        pending = list(found)
        while pending:
            if (name := self.owners.get(origin := pending.pop())) is not None:
                for caller, call in self._callers[name]:
                    new = caller.origins(call.operands[ir.BlockArgument(origin).arg_number]) - found
                    found |= new
                    pending += new
        return found


class DirectCalls(CallGraph):
    """No buffer is followed into a function that is called by its address, so that is an entry."""

    def __init__(self, symbols: Mapping[str, Op]) -> None:
        super().__init__(symbols)
        # Read at once, since the repair erases calls while it holds the graph.
        self._callees = {
            name: list(dict.fromkeys(callee for op, callee in self.mentions(name) if direct_callee(op)))
            for name in self.functions
        }

    def callees(self, name: str) -> list[str]:
        return self._callees[name]

    def programs(self) -> list[list[str]]:
        """The functions that nothing calls, grouped so that no two groups share a callee."""
        groups: list[tuple[list[str], set[str]]] = []
        helpers = {name for name, function in self.functions.items() if is_helper(function)}
        for name in self.roots(name for name in self.functions if name not in helpers):
            entries, reached = [name], set(self.reachable([name])) - helpers
            for group in [group for group in groups if not reached.isdisjoint(group[1])]:
                groups.remove(group)
                entries, reached = group[0] + entries, group[1] | reached
            groups.append((entries, reached))
        return [entries for entries, _ in groups]

    def entries(self) -> list[str]:
        return [entry for program in self.programs() for entry in program]

    def flows(self, names: list[str]) -> dict[str, FunctionFlow]:
        """The flows of `names` and of all that they call, callees first."""
        order = self.reachable(names)
        place = {name: position for position, name in enumerate(order)}
        cyclic = any(place[callee] >= place[name] for name in order for callee in self.callees(name))
        known: dict[str, FunctionFlow | None] = dict.fromkeys(order)
        flows: dict[str, FunctionFlow] = {}
        while True:
            before = [flow.returned for flow in flows.values()]
            for name in order:
                known[name] = flows[name] = FunctionFlow(self.functions[name], known)
            if not cyclic or before == [flow.returned for flow in flows.values()]:
                return flows
