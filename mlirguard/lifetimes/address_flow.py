"""Which values may be an address, or hold one, whatever the conditions.

The proof follows an address exactly while it is a scalar. This is what it falls back on: it names the ops
that an address may come from, however it has travelled.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from mlirguard import ops
from mlirguard.ir.symbols import is_public
from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.calls import CallGraph
from mlirguard.model.program import Kind, Node, Program, classify
from mlirguard.ops import Role

_NO_SOURCES: frozenset[Node] = frozenset()
# What these give does not depend on the contents of their operands.
_GIVE_NO_CONTENTS = (Role.ADDRESS, Role.SHAPE_QUERY, Role.ALLOCATION, Role.FREE, Role.CHOICE)


class AddressFlow:
    def __init__(self, flow: ValueFlow, inherited: Sequence[Node] = ()) -> None:
        self._flow = flow
        self._program = program = flow.program
        # The ops that take a global in which an earlier call may have left a dangling buffer or address.
        self.inherited = inherited
        self._takers = [n for n in program.nodes if n.role is Role.ADDRESS and program.references(n.operands)]

    def sources(self, value: int) -> Set[Node]:
        """The ops whose address a scalar may be computed from, or a reference may hold."""
        if not self._takers and not self.inherited:
            return _NO_SOURCES
        return self._sources.get(self._place(value), _NO_SOURCES)

    @functools.cached_property
    def handed_out(self) -> list[int]:
        """The values through which an external function may find an address."""
        calls = (node for node in self._program.nodes if node.role is Role.CALL and node.callee is None)
        return [
            value for value in self.with_tables(v for c in calls for v in c.operands) if self.sources(value)
        ]

    def with_tables(self, values: Iterable[int]) -> list[int]:
        """`values`, and the references whose addresses they lead to, in any number of steps."""
        found = list(dict.fromkeys(values))
        seen: set[Node] = set()
        for value in found:
            fresh = self.sources(value) - seen
            seen |= fresh
            found += sorted(operand for source in fresh for operand in source.operands)
        return found

    @functools.cached_property
    def watched(self) -> set[Node]:
        """The ops whose address an external function may find."""
        return {source for value in self.handed_out for source in self.sources(value)}

    @functools.cached_property
    def lasting(self) -> set[Node]:
        """The ops whose address may still be about when they run again."""
        program = self._program
        if any(node.successors for node in program.nodes):
            return set(self._takers)
        found: set[Node] = set()
        for value, sources in self._sources.items():
            owner = program.owners[value]
            if program.kinds[value] is Kind.REFERENCE or (
                owner and (owner.callee or owner.role is Role.LOOP)
            ):
                found |= sources
        return found

    def _place(self, value: int) -> int:
        return self._flow.family(value) if self._program.kinds[value] is Kind.REFERENCE else value

    @functools.cached_property
    def _sources(self) -> dict[int, set[Node]]:
        targets = defaultdict(set)
        for origins, destinations in self._steps():
            wide = [
                self._place(value) for value in destinations if self._program.kinds[value] is not Kind.FLAG
            ]
            for origin in origins:
                targets[self._place(origin)].update(wide)
        sources: dict[int, set[Node]] = defaultdict(set)
        for source in (*self._takers, *self.inherited):
            pending = [self._place(source.results[0])]
            while pending:
                if source not in sources[place := pending.pop()]:
                    sources[place].add(source)
                    pending += targets[place]
        return sources

    def _steps(self) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
        """Pairs of lists: an address in any of the first may get into any of the second."""
        flow, program = self._flow, self._program
        for value in range(len(program.kinds)):
            if origins := [*flow.forwarded.get(value, ()), *flow.passed(value), *flow.returned(value)]:
                yield origins, [value]
        exposed = [taker.operands[0] for taker in self._takers]
        for node in program.nodes:
            if node.role is Role.ADDRESS and program.references(node.results):
                yield from ((exposed, node.results), (node.results, exposed))
            elif node.role is Role.CALL:
                words = [
                    v for v in node.results if program.kinds[v] is Kind.INTEGER and program.widths[v] >= 64
                ]
                yield () if node.callee else node.operands, words
            elif node.role is Role.VIEW or node in flow.loads:
                yield node.operands[:1], node.results
            elif node in flow.stores:
                yield node.operands[:1], node.written()
            elif node.facts.ranges and node.facts.enters:
                counters = node.body.arguments[: len(node.body.arguments) - len(node.results)]
                yield node.operands[: len(node.operands) - len(node.results)], counters
            elif node.operands and node.role not in _GIVE_NO_CONTENTS and not node.facts.enters:
                yield node.operands, _outputs(node)


def _outputs(node: Node) -> list[int]:
    """All that an op sets, other than by handing a value on. A terminator sets what the op around it does."""
    found = [*node.results, *node.written()]
    found += (value for region in node.regions for block in region for value in block.arguments)
    if node.role is Role.YIELD and node.parent and not node.parent.facts.leaves:
        found += _outputs(node.parent)
    return found


def dangling_globals(program: Program) -> list[Node]:
    """The ops that take a global in which some function may leave a buffer, or its address, past its end."""
    takings = [
        node for node in program.nodes if node.role is Role.GLOBAL and _can_hold_address(program, node)
    ]
    if not takings:
        return []
    whole = Program(program.module, list(CallGraph(program.symbols).functions))
    flow = ValueFlow(whole)
    addresses = AddressFlow(flow)
    freed = (
        value for node in whole.nodes if node.facts.can_free for value in whole.references(node.operands)
    )
    ending = flow.origins(freed, from_any_caller=True)
    for node in whole.nodes:
        if node.facts.allocates is ops.Storage.STACK or node.role is Role.ADDRESS:
            # A pointer that is made from an integer may point into anything.
            ending.update(whole.references(node.results))
    ending.update(
        value for function in whole.entries if is_public(function.op) for value in function.parameters
    )
    dangling = {
        ops.symbol_of(node.op)
        for node in whole.nodes
        if node.role is Role.GLOBAL
        and ending & flow.origins(addresses.with_tables(node.results), from_any_caller=True)
    }
    return [node for node in takings if ops.symbol_of(node.op) in dangling]


def _can_hold_address(program: Program, taking: Node) -> bool:
    if "constant" in program.symbols[ops.symbol_of(taking.op) or ""].attributes:
        return False
    value = taking.results[0]
    return program.is_pointer(value) or classify(program.type_of(value).element_type)[0] in (
        Kind.REFERENCE,
        Kind.INTEGER,
    )
