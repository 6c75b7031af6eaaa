"""Where values can flow, whatever the conditions."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from mlirguard import ops
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.model.program import Function, Kind, Node, Program, exits
from mlirguard.ops import Role, own

T = TypeVar("T")


class ValueFlow:
    def __init__(self, program: Program) -> None:
        self.program = program
        # The accesses to one element of a memref, in the program's order.
        self.loads = dict.fromkeys(node for node in program.nodes if self._moves_element(node, Role.LOAD))
        self.stores = dict.fromkeys(node for node in program.nodes if self._moves_element(node, Role.STORE))
        # What control flow hands to each value, within one function.
        self.forwarded: dict[int, list[int]] = defaultdict(list)
        self._parameters = {
            value: (function, position)
            for function in program.functions.values()
            for position, value in enumerate(function.parameters)
        }
        self.sites = [node for node in program.nodes if node.facts.allocates is ops.Storage.HEAP]
        for node in program.nodes:
            for source, target in program.handed_on(node):
                self.forwarded[target].append(source)

    def _moves_element(self, node: Node, role: Role) -> bool:
        program, position = self.program, node.facts.indexed
        if node.role is not role or position is None or node.facts.is_masked:
            return False
        element = (node.results or node.operands)[0]
        return not program.is_tensor(node.operands[position]) and not program.is_vector(element)

    def destinations(self, node: Node) -> list[tuple[int, int]]:
        """Pairs (operand, result) of tensors that share a buffer if the op is bufferized in place."""
        program = self.program
        if node.role in (Role.SCALAR, Role.SELECT):
            # An elementwise op takes any operand of its result's type for a destination.
            pairs = itertools.product(program.references(node.operands), program.references(node.results))
            return [pair for pair in pairs if program.type_of(pair[0]) == program.type_of(pair[1])]
        return list(zip(program.references(node.written()), program.references(node.results), strict=False))

    def passed(self, value: int) -> list[int]:
        """What callers pass for a parameter."""
        if value not in self._parameters:
            return []
        function, position = self._parameters[value]
        return [call.arguments()[position] for call in function.callers]

    def returned(self, value: int) -> list[int]:
        """What the callee returns for the result of a call."""
        call = self.program.owners[value]
        if call is None or call.callee is None:
            return []
        return _returned(call.callee, call.results.index(value))

    def heap_sites(self) -> dict[Node, str]:
        """The allocations that the pool leaves out, each with the reason."""
        program = self.program
        results = [
            value for entry in program.entries for end in exits(entry.blocks) for value in end.operands
        ]
        escaping = self.origins(program.references(results))
        tasks = [node for node in program.nodes if node.role is Role.TASK]
        yielded = [result for task in tasks for result in program.references(task.results)]
        leaving = self.origins(yielded) if yielded else set()
        found = {}
        for site in self.sites:
            if own.ALLOCATORS:
                if not own.pool_of(site.op):
                    found[site] = "it belongs to no allocator, and so to the ordinary heap"
            elif any(result in escaping for result in site.results):
                found[site] = "its buffer can flow to the entry's results"
            elif site.facts.is_on_device:
                found[site] = "it is a device's memory"
            elif leaving.intersection(site.results):
                found[site] = "its buffer can flow to a task's results"
            elif HEAP_MARK in site.op.attributes:
                found[site] = f"it is marked {HEAP_MARK}"
        return found

    def family(self, value: int) -> int:
        """A number that references share if they may name the same buffer."""
        return self._families.find(value)

    def is_writable(self, tensor: int) -> bool:
        """Whether bufferization may update the tensor's buffer in place."""
        return self.program.frees_tensors or self.family(tensor) in self._writable

    @functools.cached_property
    def _writable(self) -> set[int]:
        views = (node for node in self.program.nodes if node.role is Role.VIEW)
        return {self.family(view.results[0]) for view in views if view.attribute("writable") is not None}

    def is_displaced(self, value: int) -> bool:
        """Whether a reference's indices may differ from those of its buffer."""
        return value in self._displaced

    @functools.cached_property
    def _displaced(self) -> set[int]:
        targets = defaultdict(list)
        pending = []
        for value in self._all_references():
            for source in self._all_sources(value):
                targets[source].append(value)
            owner = self.program.owners[value]
            if owner is not None and not self._keeps_indices(owner):
                pending.append(value)
        for load in self._reference_accesses(self.loads):
            for stored in self._stored.get(self.family(load.operands[0]), ()):
                targets[stored].append(load.results[0])
        found = set(pending)
        while pending:
            for value in targets[pending.pop()]:
                if value not in found:
                    found.add(value)
                    pending.append(value)
        return found

    def _keeps_indices(self, node: Node) -> bool:
        plain = node.role in (Role.ALLOCATION, Role.CALL, Role.GLOBAL, Role.SELECT) or node in self.loads
        return plain or bool(node.regions) or node.facts.view is ops.View.WHOLE

    def _all_references(self) -> list[int]:
        return self.program.references(range(len(self.program.kinds)))

    def _all_sources(self, value: int) -> list[int]:
        return [*self._local_sources(value), *self.passed(value), *self.returned(value)]

    def _local_sources(self, value: int) -> Sequence[int]:
        """The references in the same function that `value` may be, or be a view of."""
        if value in self.forwarded:
            return self.forwarded[value]
        program = self.program
        node = program.owners[value]
        if node is None or value not in node.results or node in self.loads or node.role is Role.CALL:
            return ()
        if node.role is Role.ALLOCATION and not node.facts.can_free:
            return ()
        if node.role is Role.VIEW:
            return node.operands[:1]
        if program.is_tensor(value) and node.role is not Role.SELECT:
            return [source for source, result in self.destinations(node) if result == value]
        return program.references(node.operands)

    def origins(self, roots: Iterable[int], from_any_caller: bool = False) -> set[int]:
        """All that can flow to `roots`. What enters a call leaves through that call alone."""
        through = self._passed_through()
        seen: set[tuple[int, bool]] = set()
        # The flag is set once a path has crossed memory, which forgets the call that it was in.
        pending = [(root, from_any_caller) for root in roots]
        while pending:
            item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            value, any_caller = item
            sources = [*self._sources_across_calls(value, through), *self.returned(value)]
            pending += [
                (source, any_caller) for source in sources + (self.passed(value) if any_caller else [])
            ]
            if self._stored:
                owner = self.program.owners[value]
                holders = [value, owner.operands[0]] if owner and owner in self.loads else [value]
                pending += [
                    (held, True) for one in holders for held in self._stored.get(self.family(one), ())
                ]
        return {value for value, _ in seen}

    def _sources_across_calls(
        self, value: int, through: dict[tuple[Function, int], set[int]]
    ) -> Sequence[int]:
        call = self.program.owners[value]
        if call is None or call.callee is None:
            return self._local_sources(value)
        arguments = call.arguments()
        return [arguments[position] for position in through[call.callee, call.results.index(value)]]

    def _passed_through(self) -> dict[tuple[Function, int], set[int]]:
        """For each result of each function, the positions of the parameters that can flow to it."""
        through: dict[tuple[Function, int], set[int]] = defaultdict(set)
        pending = dict.fromkeys(self.program.functions.values())
        while pending:
            function, _ = pending.popitem()
            for position, result in enumerate(function.callers[0].results if function.callers else ()):
                if self.program.kinds[result] is not Kind.REFERENCE:
                    continue
                seen = set(_returned(function, position))
                stack = list(seen)
                while stack:
                    fresh = set(self._sources_across_calls(stack.pop(), through)) - seen
                    seen |= fresh
                    stack += fresh
                found = {index for index, value in enumerate(function.parameters) if value in seen}
                if found != through[function, position]:
                    through[function, position] = found
                    pending.update(dict.fromkeys(call.function for call in function.callers))
        return through

    def _reference_accesses(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if self.program.references((node.results or node.operands)[:1])]

    @functools.cached_property
    def _stored(self) -> dict[int, list[int]]:
        """The references that are stored in memrefs, by the family of the memref."""
        stored = defaultdict(list)
        for store in self._reference_accesses(self.stores):
            stored[self.family(store.operands[1])].append(store.operands[0])
        return stored

    @functools.cached_property
    def _families(self) -> Partition[int]:
        families = Partition[int]()
        for value in self._all_references():
            for source in self._all_sources(value):
                families.join(value, source)
        globals_: dict[str | None, int] = {}
        for node in self.program.nodes:
            if node.role is Role.GLOBAL:
                families.join(node.results[0], globals_.setdefault(ops.symbol_of(node.op), node.results[0]))
            elif node.role in (Role.COPY, Role.ALLOCATION):
                # A copy holds the same contents, which is what families are asked about.
                for pair in itertools.pairwise(self.program.references([*node.operands, *node.results])):
                    families.join(*pair)
        held = [(load.operands[0], load.results[0]) for load in self._reference_accesses(self.loads)]
        held += [(store.operands[1], store.operands[0]) for store in self._reference_accesses(self.stores)]
        changed = True
        while changed:
            first: dict[int, int] = {}
            joins = [families.join(value, first.setdefault(families.find(box), value)) for box, value in held]
            changed = any(joins)
        return families


def _returned(function: Function, position: int) -> list[int]:
    return [end.operands[position] for end in exits(function.blocks) if position < len(end.operands)]


class Partition(Generic[T]):
    """Union-find."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def find(self, item: T) -> T:
        parents = self._parents
        root = item
        while root in parents:
            root = parents[root]
        while item != root:
            parents[item], item = root, parents[item]
        return root

    def join(self, first: T, second: T) -> bool:
        first, second = self.find(first), self.find(second)
        if first != second:
            self._parents[first] = second
        return first != second
