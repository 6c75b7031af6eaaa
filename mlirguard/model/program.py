"""A plain-Python copy of the functions that an entry can reach. Values are numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from mlirguard.ir.bindings import Module, Op, Type, Value, ir
from mlirguard.ir.symbols import symbols
from mlirguard.support.errors import InputError

CALLS = ("func.call", "func.call_indirect", "llvm.call")
_FUNCTIONS = ("func.func", "llvm.func")
_INDEX_WIDTH = 64


class Kind(Enum):
    FLAG = "an i1"
    INTEGER = "a wider integer, or an index"
    REFERENCE = "a memref, a pointer, or a tensor that may wrap a buffer"
    TENSOR = "a tensor, in a program where none wraps a buffer"
    OTHER = "a float, a vector, ..."


@dataclass(eq=False, slots=True)
class Block:
    arguments: tuple[int, ...]
    nodes: list[Node]


@dataclass(eq=False, slots=True)
class Node:
    """One op."""

    op: Op
    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    parent: Node | None
    function: Function
    regions: Sequence[list[Block]] = ()
    successors: Sequence[Block] = ()
    # For a call of a function that has a body.
    callee: Function | None = None

    @property
    def body(self) -> Block:
        return self.regions[0][0]

    def attribute(self, name: str) -> Any:
        attributes = self.op.attributes
        return attributes[name] if name in attributes else None  # noqa: SIM401 (no `get` on this map)

    def numbers(self, name: str) -> list[int]:
        return [int(number) for number in self.attribute(name) or ()]

    def segments(self) -> list[tuple[int, ...]]:
        """The operands, in the groups that the op declares."""
        return split(self.operands, self.numbers("operandSegmentSizes"))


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


def split(items: Sequence[Any], sizes: Sequence[int]) -> list[tuple[Any, ...]]:
    rest = iter(items)
    return [tuple(next(rest) for _ in range(size)) for size in sizes]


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
        self.symbols = symbols(module)
        self.functions: dict[str, Function] = {}
        self.nodes: list[Node] = []
        # By value.
        self.kinds: list[Kind] = []
        self.widths: list[int] = []
        self.handles: list[Value] = []
        # The op that a value is a result or a block argument of; None in a function's own blocks.
        self.owners: list[Node | None] = []
        self._numbers: dict[Value, int] = {}
        self._classified: dict[Type, tuple[Kind, int]] = {}
        self._unread: list[Function] = []
        self.entries = [self._entry(name) for name in entries]
        while self._unread:
            self._read_function(self._unread.pop())
        self.op_names = {node.name for node in self.nodes}
        if "bufferization.to_tensor" in self.op_names:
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

    def _entry(self, name: str) -> Function:
        function = self._function(name)
        if function is None:
            raise InputError(f"the module has no function @{name} with a body")
        return function

    def _function(self, name: str) -> Function | None:
        if name not in self.functions:
            op = self.symbols.get(name)
            if op is None or op.name not in _FUNCTIONS or not len(op.regions[0].blocks):
                return None
            self.functions[name] = Function(name, op)
            self._unread.append(self.functions[name])
        return self.functions[name]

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
            node = Node(op, op.name, tuple(map(self._number, op.operands)), (), parent, function)
            node.results = self._define(op.results, node)
            block.nodes.append(node)
            function.nodes.append(node)
            if len(op.successors):
                node.successors = [siblings[successor] for successor in op.successors]
            if len(op.regions):
                node.regions = [read_region(region, node) for region in reversed(list(op.regions))][::-1]
        for node in function.nodes:
            if node.name in CALLS or node.name == "func.constant":
                self._link(node)
        self.nodes += function.nodes

    def _link(self, node: Node) -> None:
        name = self.callee_name(node)
        function = None if name is None else self._function(name)
        if function is not None and node.name in CALLS:
            node.callee = function
            function.callers.append(node)

    def callee_name(self, node: Node) -> str | None:
        """The function that a call or a `func.constant` names; None if only a run can tell."""
        if node.name == "func.call_indirect":
            source = self.owners[node.operands[0]]
            return self.callee_name(source) if source and source.name == "func.constant" else None
        symbol = node.attribute("value" if node.name == "func.constant" else "callee")
        return None if symbol is None else str(symbol.value)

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
