"""Picks the scalars and the control flow that can matter to a buffer. The rest is never evaluated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mlirguard.ir.bindings import ir
from mlirguard.lifetimes import effects
from mlirguard.lifetimes.value_flow import Flow
from mlirguard.model.program import CALLS, Function, Kind, Node, classify

_SIZED = ("memref.alloc", "memref.alloca", "memref.realloc")


class Relevance:
    """Starts from what decides allocations and frees; if `thorough`, from what decides uses as well."""

    def __init__(self, flow: Flow, lifetime_ops: frozenset[str], thorough: bool) -> None:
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
        self._by_family: dict[int, list[Node]] | None = None
        self._pending: list[int | Node | Function] = []
        takes_addresses = "memref.extract_aligned_pointer_as_index" in program.op_names
        for node in program.nodes:
            if node.name in lifetime_ops:
                self._pending.append(_around(node))
            elif node.successors:
                self._pending.append(node)
            elif takes_addresses and node.name in CALLS and node.callee is None:
                self._pending += (value for value in node.operands if program.kinds[value] is Kind.INTEGER)
            if node.results and program.references(node.results):
                self._seed_reference(node)
            if thorough and (
                node.name == "cf.assert" or node.name in CALLS or program.references(node.operands)
            ):
                self._pending += (_around(node), *(node.operands if node.name == "cf.assert" else ()))
            if node.name == "bufferization.dealloc":
                self._pending += node.operands
            if node.name == "scf.while" and program.references(
                [*node.operands, *node.body.nodes[-1].operands]
            ):
                self._pending.append(node)
            if node.name in effects.STORES and program.kinds[node.operands[0]] is Kind.REFERENCE:
                self._need_contents(node.operands[1])
        self._close()

    def follows_contents(self, memref: int) -> bool:
        return bool(self.containers) and self._flow.family(memref) in self.containers

    def follows_sizes(self, memref: int) -> bool:
        return bool(self._sized) and self._flow.family(memref) in self._sized

    def follows_load(self, load: Node) -> bool:
        return load in self._loads

    def _seed_reference(self, node: Node) -> None:
        if node.regions and not node.name.startswith(("linalg.", "tensor.")):
            self._pending.append(node)
        elif node.name in effects.SELECTS:
            self._pending.append(node.operands[0])
        elif node.name in effects.LOADS:
            self._need_load(node)
        elif node.name == "llvm.inttoptr":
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
        if node is None or node.name in CALLS:
            return
        if node.regions:
            self._pending.append(node)
        elif node.name in effects.LOADS:
            if self._worth_following(node.operands[0]):
                self._need_load(node)
        elif node.name == "memref.dim":
            self._pending.append(node.operands[1])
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
            for node in self._writers(family):
                if node.name not in _SIZED:
                    self._pending += (_around(node), *(() if node.name == "memref.copy" else node.operands))

    def _need_sizes(self, memref: int) -> None:
        family = self._flow.family(memref)
        if family not in self._sized:
            self._sized.add(family)
            for node in self._writers(family):
                if node.name in _SIZED:
                    self._pending += node.operands

    def _writers(self, family: int) -> Iterable[Node]:
        """The ops that set the contents or the sizes of a family's buffers, in ways that are modelled."""
        if self._by_family is None:
            self._by_family = defaultdict(list)
            for node in self._program.nodes:
                if node.name in effects.STORES or node.name in ("linalg.fill", "memref.copy"):
                    self._by_family[self._flow.family(node.operands[1])].append(node)
                elif node.name in _SIZED:
                    self._by_family[self._flow.family(node.results[0])].append(node)
        return self._by_family.get(family, ())


def _around(node: Node) -> Node | Function:
    return node.parent or node.function


def _control_operands(node: Node) -> Sequence[int]:
    """The scalars that decide where an op goes next."""
    if node.successors:
        return node.operands[
            : len(node.operands) - sum(len(values) for _, values in effects.branch_operands(node))
        ]
    if node.name == "scf.while":
        return node.body.nodes[-1].operands[:1]
    if node.name in ("scf.for", "scf.forall", "scf.parallel", "affine.for"):
        return node.operands[: len(node.operands) - len(node.results)]
    return node.operands if node.name.startswith(("scf.", "affine.")) else ()
