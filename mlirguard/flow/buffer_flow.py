"""Which buffers a value may stand for, whatever the path. The repair and the timeline build on this.

An origin is the value that first stands for a buffer: an allocation's result, an argument, a global.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from mlirguard.ir.bindings import Block, Op, Value, ir, walk
from mlirguard.ir.symbols import has_body
from mlirguard.ir.types import is_memref

# Stock deallocation calls this function to decide which buffers to free.
HELPER = "dealloc_helper"
ALLOCATIONS = frozenset({"memref.alloc", "memref.realloc", "bufferization.clone"})
RELEASES = frozenset({"memref.dealloc", "memref.realloc", "bufferization.dealloc"})
LOOPS = frozenset({"scf.for", "affine.for", "scf.while", "scf.forall", "scf.parallel", "affine.parallel"})
VIEWS = frozenset(
    f"memref.{name}"
    for name in (
        "assume_alignment",
        "cast",
        "collapse_shape",
        "expand_shape",
        "extract_strided_metadata",
        "memory_space_cast",
        "reinterpret_cast",
        "reshape",
        "subview",
        "transpose",
        "view",
    )
) | {"vector.type_cast"}

_COUNTED_LOOPS = frozenset({"scf.for", "affine.for"})
_YIELDS = frozenset({"scf.yield", "affine.yield", "memref.alloca_scope.return"})
_YIELDED_TO = frozenset(
    {"scf.if", "scf.index_switch", "scf.execute_region", "affine.if", "memref.alloca_scope"}
)
_BRANCHES = frozenset({"cf.br", "cf.cond_br", "cf.switch"})
FORWARDING = _COUNTED_LOOPS | _YIELDS | _BRANCHES | {"scf.while", "scf.condition", "arith.select"}
_DERIVED = VIEWS | _COUNTED_LOOPS | _YIELDED_TO | {"scf.while", "arith.select"}
_NOTHING: frozenset[Value] = frozenset()


class Use(NamedTuple):
    op: Op
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


def uses_of(value: Value) -> list[Use]:
    return [Use(use.owner.operation, use.operand_number) for use in value.uses]


def producer(value: Value) -> Op | None:
    """The op that defines `value`; None for a block's argument."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def producer_name(value: Value) -> str:
    op = producer(value)
    return "" if op is None else str(op.name)


def home(value: Value) -> Block:
    op = producer(value)
    return value.owner if op is None else op.block


def entry_block(op: Op, region: int = 0) -> Block:
    return op.regions[region].blocks[0]


def ancestor_in(block: Block, op: Op) -> Op | None:
    """The op of `block` that is `op` or holds it."""
    while op.block != block:
        op = op.parent
        if op.name == "func.func":
            return None
    return op


def callee_name(call: Op) -> str:
    return str(call.attributes["callee"].value)


def released_by(op: Op) -> list[Value]:
    """The buffers that one of `RELEASES` may free."""
    count = op.attributes["operandSegmentSizes"][0] if op.name == "bufferization.dealloc" else 1
    return list(op.operands)[:count]


def may_be_allocated(origin: Value) -> bool:
    """False for an argument, a global or a stack buffer."""
    return producer_name(origin) not in ("", "memref.alloca", "memref.get_global", "bufferization.to_buffer")


def helper_scratch(call: Op) -> list[Op]:
    """The allocations behind the operands of a call of `dealloc_helper`; none for any other call."""
    if not callee_name(call).startswith(HELPER):
        return []
    casts = [op for op in map(producer, call.operands) if op is not None and op.name == "memref.cast"]
    sites = [op for cast in casts if (op := producer(cast.operands[0])) and op.name == "memref.alloc"]
    return sites if len(sites) == len(call.operands) else []


def forwarded_to(use: Use) -> list[Value]:
    """The values that a yield, a branch, a loop or a select may hand this operand to, unchanged."""
    op, position = use
    name = op.name
    if name == "arith.select":
        return [op.result] if position else []
    if name in _COUNTED_LOOPS:
        carried = position - len(op.operands) + len(op.results)
        return [entry_block(op).arguments[carried + 1], op.results[carried]] if carried >= 0 else []
    if name == "scf.while":
        return [entry_block(op).arguments[position]]
    if name in _BRANCHES:
        arguments = [argument for block in op.successors for argument in block.arguments]
        passed = position - len(op.operands) + len(arguments)
        return [arguments[passed]] if passed >= 0 else []
    if name == "scf.condition" and position:
        return [entry_block(op.parent, 1).arguments[position - 1], op.parent.results[position - 1]]
    if name not in _YIELDS:
        return []
    parent = op.parent
    if parent.name in _COUNTED_LOOPS:
        return [entry_block(parent).arguments[position + 1], parent.results[position]]
    if parent.name == "scf.while":
        return [entry_block(parent).arguments[position]]
    return [parent.results[position]] if parent.name in _YIELDED_TO else []


def incoming_uses(ops: list[Op]) -> dict[Value, list[Use]]:
    """The inverse of `forwarded_to`, over `ops`."""
    incoming: dict[Value, list[Use]] = defaultdict(list)
    for op in ops:
        if op.name in FORWARDING:
            for position in range(len(op.operands)):
                for target in forwarded_to(Use(op, position)):
                    incoming[target].append(Use(op, position))
    return dict(incoming)


class FunctionFlow:
    """The buffers of one function. `callees` holds the flows of the functions that have a body."""

    def __init__(self, function: Op, callees: Mapping[str, FunctionFlow | None]) -> None:
        self.function = function
        self.ops = walk(function)[1:]
        self.arguments: list[Value] = list(entry_block(function).arguments)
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
            name = op.name
            if name.startswith(("arith.", "math.", "linalg.")) or name in _DERIVED:
                continue
            if name in ALLOCATIONS:
                self.sites.append(op)
            if name in RELEASES:
                self.releases.append(op)
            elif name == "func.return":
                self.returns.append(op)
            elif name == "func.call":
                self.calls.append(op)
                if callee_name(op) in self._callees:
                    yield from self._returned_sources(op)
                    continue
            yield from ((result, result) for result in op.results if is_memref(result.type))

    def _returned_sources(self, call: Op) -> Iterator[tuple[Value, Value]]:
        if (callee := self._callees[callee_name(call)]) is not None:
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
        name = use.op.name
        if name in VIEWS:
            return [] if use.position else [use.op.results[0]]
        if name == "func.call" and (callee := self._callees.get(callee_name(use.op))) is not None:
            argument = callee.arguments[use.position]
            pairs = zip(use.op.results, callee.returned, strict=False)
            return [result for result, origins in pairs if argument in origins]
        return forwarded_to(use) if name in FORWARDING else []


class ProgramFlow:
    """The flows of some functions and of all that they call."""

    def __init__(self, flows: Mapping[str, FunctionFlow]) -> None:
        self.flows = flows
        # By argument, its function's name.
        self.owners = {value: name for name, flow in flows.items() for value in flow.arguments}
        self._callers: dict[str, list[tuple[FunctionFlow, Op]]] = defaultdict(list)
        for flow in flows.values():
            for call in flow.calls:
                self._callers[callee_name(call)].append((flow, call))

    def resolve(self, flow: FunctionFlow, value: Value) -> set[Value]:
        """The origins of `value`; for an argument, also those of what the callers pass."""
        found = set(flow.origins(value))
        pending = list(found)
        while pending:
            if (name := self.owners.get(origin := pending.pop())) is not None:
                for caller, call in self._callers[name]:
                    new = caller.origins(call.operands[origin.arg_number]) - found
                    found |= new
                    pending += new
        return found


class CallGraph:
    """The direct calls among the functions that have a body."""

    def __init__(self, functions: Mapping[str, Op]) -> None:
        self.functions = {name: op for name, op in functions.items() if has_body(op)}
        self.callees: dict[str, list[str]] = {name: [] for name in self.functions}
        for name, function in self.functions.items():
            called = (callee_name(op) for op in walk(function) if op.name == "func.call")
            self.callees[name] = [callee for callee in dict.fromkeys(called) if callee in self.functions]
        self.called = {
            callee for name, callees in self.callees.items() for callee in callees if callee != name
        }

    def reachable(self, names: list[str]) -> list[str]:
        """`names` and all that they call, callees first."""
        order: list[str] = []
        seen: set[str] = set()
        stack = [("", iter(names))]
        while stack:
            name, callees = stack[-1]
            if (callee := next((c for c in callees if c not in seen), None)) is None:
                order.append(name)
                stack.pop()
            else:
                seen.add(callee)
                stack.append((callee, iter(self.callees[callee])))
        return order[:-1]

    def programs(self) -> list[list[str]]:
        """The functions that nothing calls, grouped so that no two groups share a callee."""
        groups: list[tuple[list[str], set[str]]] = []
        covered: set[str] = set()
        for name in sorted(self.functions, key=lambda name: name in self.called):
            if name in covered or name.startswith(HELPER):
                continue
            entries, reached = [name], {n for n in self.reachable([name]) if not n.startswith(HELPER)}
            if not covered.isdisjoint(reached):
                for group in [group for group in groups if not reached.isdisjoint(group[1])]:
                    groups.remove(group)
                    entries, reached = group[0] + entries, group[1] | reached
            groups.append((entries, reached))
            covered |= reached
        return [entries for entries, _ in groups]

    def is_recursive(self, name: str) -> bool:
        return name in self.reachable(self.callees[name])

    def flows(self, names: list[str]) -> dict[str, FunctionFlow]:
        """The flows of `names` and of all that they call, callees first."""
        order = self.reachable(names)
        place = {name: position for position, name in enumerate(order)}
        cyclic = any(place[callee] >= place[name] for name in order for callee in self.callees[name])
        known: dict[str, FunctionFlow | None] = dict.fromkeys(order)
        flows: dict[str, FunctionFlow] = {}
        while True:
            before = [flow.returned for flow in flows.values()]
            for name in order:
                known[name] = flows[name] = FunctionFlow(self.functions[name], known)
            if not cyclic or before == [flow.returned for flow in flows.values()]:
                return flows
