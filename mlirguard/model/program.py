"""A plain-Python copy of the functions that an entry can reach. Values are numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import Enum
from typing import Any

from mlirguard import ops
from mlirguard.ir.bindings import Attribute, Module, Op, Type, Value, ir
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.structure import SEGMENTS, numbers, split
from mlirguard.ir.symbols import symbols
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Facts, Role
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

_INDEX_WIDTH = 64


class Kind(Enum):
    FLAG = "an i1"
    INTEGER = "a wider integer, or an index"
    REFERENCE = "a memref, a pointer, or a tensor that may wrap a buffer or be freed"
    TENSOR = "a tensor, in a program where none does either"
    OTHER = "a float, a vector, ..."


@dataclass(eq=False, slots=True)
class Block:
    arguments: tuple[int, ...]
    nodes: list[Node]


@dataclass(eq=False, slots=True)
class Node:
    """One op, with its entry in the table."""

    op: Op
    name: str
    facts: Facts
    operands: tuple[int, ...]
    results: tuple[int, ...]
    parent: Node | None
    function: Function
    regions: Sequence[list[Block]] = ()
    successors: Sequence[Block] = ()
    # For a call of a function that has a body.
    callee: Function | None = None

    @property
    def role(self) -> Role:
        return self.facts.role

    @property
    def body(self) -> Block:
        return self.regions[0][0]

    @property
    def ends_run(self) -> bool:
        """Whether a run that gets here goes no further."""
        if self.role is Role.CALL and self.callee is None:
            return ops.callee_name(self.op) in ops.NOT_RETURNING
        return self.role is Role.UNREACHABLE

    def walk(self) -> list[Node]:
        """This op and all inside it."""
        return [self, *(inner for region in self.regions for inner in nested(region))]

    def attribute(self, name: str) -> Any:
        return self.op.attributes.get(name)

    def numbers(self, name: str) -> list[int]:
        return numbers(self.op, name)

    def segments(self) -> list[tuple[int, ...]]:
        """The operands, in the groups that the op declares."""
        return split(self.operands, self.numbers(SEGMENTS))

    def written(self) -> list[int]:
        return [self.operands[position] for position in self.facts.writes(self.op)]

    def arguments(self) -> tuple[int, ...]:
        """What a call passes."""
        return self.operands[ops.call_arguments(self.op).start :]

    def initial(self) -> tuple[int, ...]:
        """What a loop starts its results from."""
        return self.operands[len(self.operands) - len(self.results) :]

    def branches(self) -> list[tuple[Block, tuple[int, ...]]]:
        """Each successor, with the values for its arguments if the table knows them."""
        sizes = [len(block.arguments) * self.facts.is_branch for block in self.successors]
        passed = split(self.operands[len(self.operands) - sum(sizes) :], sizes)
        return list(zip(self.successors, passed, strict=True))


@dataclass(eq=False, slots=True)
class Function:
    name: str
    op: Op
    blocks: list[Block] = field(default_factory=list)
    # Every op inside, parents first.
    nodes: list[Node] = field(default_factory=list)
    callers: list[Node] = field(default_factory=list)

    @property
    def parameters(self) -> tuple[int, ...]:
        return self.blocks[0].arguments


def exits(region: Sequence[Block]) -> list[Node]:
    """The terminators that leave a region."""
    return [block.nodes[-1] for block in region if block.nodes and not block.nodes[-1].successors]


def nested(blocks: Sequence[Block]) -> Iterator[Node]:
    """Every op in `blocks`, at any depth, in no particular order."""
    pending = list(blocks)
    while pending:
        for node in pending.pop().nodes:
            yield node
            for region in node.regions:
                pending += region


def classify(type_: Type) -> tuple[Kind, int]:
    """A type's kind, and its width if it is an integer."""
    if isinstance(type_, ir.IndexType):
        return Kind.INTEGER, _INDEX_WIDTH
    if isinstance(type_, ir.IntegerType) and type_.width:
        return Kind.FLAG if type_.width == 1 else Kind.INTEGER, type_.width
    if isinstance(type_, ir.MemRefType | ir.UnrankedMemRefType):
        return Kind.REFERENCE, _INDEX_WIDTH
    if isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType):
        return Kind.TENSOR, _INDEX_WIDTH
    text = str(type_)
    holds_address = text.startswith(("!llvm.", "!ptr.", "!async.", "tuple")) and (
        "ptr" in text or "memref" in text
    )
    return Kind.REFERENCE if holds_address else Kind.OTHER, _INDEX_WIDTH


class Program:
    def __init__(self, module: Module, entries: Sequence[str]) -> None:
        self.module = module
        self.symbols = symbols(module)
        graph = CallGraph(self.symbols)
        for name in entries:
            if name not in graph.functions:
                raise InputError(f"the module has no function @{name} with a body")
        reached = reversed(graph.reachable(entries))
        # Callers come before their callees, except where a call closes a cycle.
        self.functions = {name: Function(name, graph.functions[name]) for name in reached}
        self.entries = [self.functions[name] for name in entries]
        self.nodes: list[Node] = []
        # By value.
        self.kinds: list[Kind] = []
        self.widths: list[int] = []
        self.handles: list[Value] = []
        # The op that a value is a result or a block argument of; None in a function's own blocks.
        self.owners: list[Node | None] = []
        self._numbers: dict[Value, int] = {}
        self._classified: dict[Type, tuple[Kind, int]] = {}
        for function in self.functions.values():
            self._read_function(function)
        self.roles = {node.role for node in self.nodes}
        # Whether a run can end before the entry returns.
        self.may_stop = Role.ASSERT in self.roles or any(node.ends_run for node in self.nodes)
        self.tensors_wrap_buffers = any(map(self._wraps_buffer, self.nodes))
        self.frees_tensors = any(node.facts.ends_tensor for node in self.nodes)
        if self.tensors_wrap_buffers or self.frees_tensors:
            self.kinds = [Kind.REFERENCE if kind is Kind.TENSOR else kind for kind in self.kinds]

    def references(self, values: Sequence[int]) -> list[int]:
        kinds = self.kinds
        return [value for value in values if kinds[value] is Kind.REFERENCE]

    def type_of(self, value: int) -> Type:
        return self.handles[value].type

    def is_tensor(self, value: int) -> bool:
        return isinstance(self.type_of(value), ir.RankedTensorType | ir.UnrankedTensorType)

    def is_pointer(self, value: int) -> bool:
        return not isinstance(self.type_of(value), ir.ShapedType)

    def is_vector(self, value: int) -> bool:
        return isinstance(self.type_of(value), ir.VectorType)

    def literal(self, value: int) -> Attribute | None:
        """What `value` is, if a constant op gives it."""
        maker = self.owners[value]
        return maker.attribute("value") if maker is not None and maker.role is Role.CONSTANT else None

    def has_mask(self, node: Node) -> bool:
        return node.facts.is_masked and any(map(self.is_vector, node.operands[1:]))

    def handed_on(self, node: Node) -> list[tuple[int, int]]:
        """Pairs (from, to) of the values that control flow hands on unchanged. Calls are left out."""
        leaves = node.role is Role.YIELD and node.parent and node.parent.facts.leaves
        if not node.operands or not (leaves or node.facts.enters):
            return []
        return [(node.operands[position], self._numbers[to]) for position, to in ops.handed_on(node.op)]

    def recursive_calls(self) -> list[Node]:
        """At least one call of each cycle of calls."""
        order = {function: position for position, function in enumerate(self.functions.values())}
        return [call for callee in order for call in callee.callers if order[callee] <= order[call.function]]

    def buffer_name(self, value: int) -> str:
        """What to call the buffer that `value` first names."""
        node, handle = self.owners[value], self.handles[value]
        if node is not None and node.role is Role.GLOBAL:
            return f"@{ops.symbol_of(node.op)}"
        if name := name_of(handle):
            return name
        if node is None:
            return f"argument {ir.BlockArgument(handle).arg_number}"
        place = locate(node.op)
        return f"the buffer from line {place.line}" if place else f"the buffer of a {node.name}"

    def _wraps_buffer(self, node: Node) -> bool:
        kinds = self.kinds
        is_view = node.role is Role.VIEW
        return is_view and kinds[node.operands[0]] is Kind.REFERENCE and kinds[node.results[0]] is Kind.TENSOR

    def _read_function(self, function: Function) -> None:
        # An explicit stack, because regions may nest thousands deep.
        pending: list[tuple[Iterator[Any], Block, Node | None, dict[Any, Block]]] = []

        def read_region(region: Any, owner: Node | None) -> list[Block]:
            blocks = {block: Block(self._define(block.arguments, owner), []) for block in region.blocks}
            pending.extend(
                (iter(block.operations), blocks[block], owner, blocks) for block in reversed(blocks)
            )
            return list(blocks.values())

        function.blocks = read_region(function.op.regions[0], None)
        while pending:
            views, block, parent, siblings = pending[-1]
            view = next(views, None)
            if view is None:
                pending.pop()
                continue
            op = view.operation
            name, operands = op.name, tuple(map(self._number, op.operands))
            node = Node(op, name, ops.facts(name), operands, (), parent, function)
            node.results = self._define(op.results, node)
            block.nodes.append(node)
            function.nodes.append(node)
            if len(op.successors):
                node.successors = [siblings[successor] for successor in op.successors]
            if len(op.regions):
                node.regions = [read_region(region, node) for region in reversed(list(op.regions))][::-1]
        for node in function.nodes:
            if node.role is Role.CALL and (callee := self.functions.get(ops.callee_name(node.op) or "")):
                node.callee = callee
                callee.callers.append(node)
        self.nodes += function.nodes

    def _define(self, handles: Any, owner: Node | None) -> tuple[int, ...]:
        values = tuple(map(self._number, handles))
        for value in values:
            self.owners[value] = owner
        return values

    def _number(self, handle: Value) -> int:
        number = self._numbers.get(handle)
        if number is None:
            number = self._numbers[handle] = len(self.handles)
            type_ = handle.type
            found = self._classified.get(type_)
            if found is None:
                found = self._classified[type_] = classify(type_)
            self.kinds.append(found[0])
            self.widths.append(found[1])
            self.handles.append(handle)
            self.owners.append(None)
        return number
