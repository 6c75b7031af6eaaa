"""Picks the scalars and the control flow that can matter to a buffer. The rest is never evaluated."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

from mlirguard import ops
from mlirguard.ir.bindings import ir
from mlirguard.lifetimes.address_flow import AddressFlow
from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.program import Function, Kind, Node, classify
from mlirguard.ops import Role


class Relevance:
    """Starts from what decides allocations and frees; if `thorough`, from what decides uses as well."""

    def __init__(self, flow: ValueFlow, addresses: AddressFlow, thorough: bool) -> None:
        self._flow = flow
        self._program = program = flow.program
        self._thorough = thorough
        # Scalars to evaluate. References always are.
        self.values: set[int] = set()
        # Ops whose conditions and bounds are followed. Any other has each of its regions run once.
        self.controls: set[Node | Function] = set()
        # Families of memrefs whose contents are followed.
        self.containers: set[int] = set()
        self._sized: set[int] = set()
        self._loads: set[Node] = set()
        self._pending: list[int | Node | Function] = []
        self._addresses = addresses
        self._pending += map(_around, addresses.watched)
        # A path may end at one of these, as at an abort. Under an unfollowed condition, every path would.
        self._pending += map(_around, program.recursive_calls())
        for value in addresses.handed_out:
            self._pending.append(value)
            if program.kinds[value] is Kind.REFERENCE:
                self._need_contents(value)
        for node in program.nodes:
            if _changes_lifetimes(node) or node.ends_run:
                self._pending.append(_around(node))
            elif node.successors:
                self._pending.append(node)
            if node.results and program.references(node.results):
                self._seed_reference(node)
            if thorough and (node.role in (Role.ASSERT, Role.CALL) or program.references(node.operands)):
                self._pending += (_around(node), *(node.operands if node.role is Role.ASSERT else ()))
            if node.role is Role.FREE:
                self._pending += node.operands
            if node.role is Role.LOOP and any(program.references(one[0].arguments) for one in node.regions):
                self._pending.append(node)
            if node in flow.stores and program.kinds[node.operands[0]] is Kind.REFERENCE:
                self._need_contents(node.operands[1])
        self._close()

    def follows_contents(self, memref: int) -> bool:
        return bool(self.containers) and self._flow.family(memref) in self.containers

    def follows_sizes(self, memref: int) -> bool:
        return bool(self._sized) and self._flow.family(memref) in self._sized

    def follows_load(self, load: Node) -> bool:
        return load in self._loads

    def _seed_reference(self, node: Node) -> None:
        if node.role in (Role.LOOP, Role.CHOICE, Role.SCOPE):
            self._pending.append(node)
        elif node.role is Role.SELECT:
            self._pending.append(node.operands[0])
        elif node in self._flow.loads:
            self._need_load(node)
        elif node.role is Role.ADDRESS:
            self._pending += node.operands

    def _close(self) -> None:
        kinds = self._program.kinds
        while self._pending:
            item = self._pending.pop()
            if isinstance(item, int):
                if item not in self.values and kinds[item] is not Kind.REFERENCE:
                    self.values.add(item)
                    self._need_value(item)
            elif item not in self.controls:
                self.controls.add(item)
                if isinstance(item, Function):
                    self._pending += map(_around, item.callers)
                else:
                    self._pending += (_around(item), *_control_operands(item))

    def _need_value(self, value: int) -> None:
        flow = self._flow
        self._pending += (*flow.forwarded.get(value, ()), *flow.passed(value), *flow.returned(value))
        node = self._program.owners[value]
        if node is None or node.role is Role.CALL:
            return
        if node.regions:
            self._pending.append(node)
        elif node in self._flow.loads:
            if self._worth_following(node.operands[0]) or self._addresses.sources(value):
                self._need_load(node)
        elif node.role is Role.SHAPE_QUERY and self._program.references(node.operands):
            self._pending += node.operands
            self._need_sizes(node.operands[0])
        elif not self._program.references(node.operands):
            self._pending += node.operands

    def _worth_following(self, memref: int) -> bool:
        """Ownership passes through memory as flags and addresses. Other integers are mostly data."""
        element = self._program.type_of(memref).element_type
        return self._thorough or isinstance(element, ir.IndexType) or classify(element)[0] is Kind.FLAG

    def _need_load(self, load: Node) -> None:
        self._loads.add(load)
        self._pending += (_around(load), *load.operands[1:])
        self._need_contents(load.operands[0])

    def _need_contents(self, memref: int) -> None:
        family = self._flow.family(memref)
        if family not in self.containers:
            self.containers.add(family)
            for node in self._writers[family]:
                if node.role is not Role.ALLOCATION:
                    self._pending += (_around(node), *node.operands)

    def _need_sizes(self, memref: int) -> None:
        family = self._flow.family(memref)
        if family not in self._sized:
            self._sized.add(family)
            for node in self._writers[family]:
                if node.role is Role.ALLOCATION:
                    self._pending += node.operands

    @functools.cached_property
    def _writers(self) -> dict[int, list[Node]]:
        """By family, the ops that set the contents or the sizes of its buffers, in ways that are modelled."""
        writers = defaultdict(list)
        for node in self._program.nodes:
            if node in self._flow.stores or node.role is Role.COPY or self._may_fill(node):
                writers[self._flow.family(node.operands[1])].append(node)
            elif node.role is Role.ALLOCATION:
                for result in node.results:
                    writers[self._flow.family(result)].append(node)
        return writers

    def _may_fill(self, node: Node) -> bool:
        is_unary = node.role is Role.STRUCTURED and len(node.operands) == 2 and not node.results
        return is_unary and self._program.references(node.operands) == [node.operands[1]]


def _changes_lifetimes(node: Node) -> bool:
    facts = node.facts
    ends_transfer = node.role is Role.WAIT and bool(node.operands)
    return (
        facts.allocates is ops.Storage.HEAP
        or facts.can_free
        or facts.ends_tensor
        or facts.is_deferred
        or ends_transfer
    )


def _around(node: Node) -> Node | Function:
    return node.parent or node.function


def _control_operands(node: Node) -> Sequence[int]:
    """The scalars that decide where an op goes next."""
    if node.successors:
        return node.operands[: len(node.operands) - sum(len(values) for _, values in node.branches())]
    if node.facts.ranges:
        return node.operands[: len(node.operands) - len(node.results)]
    if node.role is Role.LOOP:
        return node.body.nodes[-1].operands[:1]
    return node.operands if node.role is Role.CHOICE else ()
