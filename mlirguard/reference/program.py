"""Functions decoded into plain Python objects, each of whose values has a slot in a frame."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from mlirguard.ir import bindings
from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.types import DType
from mlirguard.reference.registry import SEMANTICS, TERMINATORS
from mlirguard.reference.steps import Step, compile_steps, picker
from mlirguard.reference.values.attributes import python_value
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import Location
from mlirguard.support.errors import Unsupported

if TYPE_CHECKING:
    from mlirguard.reference.machine import Machine

T = TypeVar("T")

_FLAG_LISTS = ("fastmath", "overflowFlags")
_UNIT_FLAGS = ("isExact", "nonNeg")


class Node:
    """One op. `operands` and `results` are slots."""

    def __init__(
        self,
        machine: Machine,
        mlir: Op,
        name: str,
        operand_types: Sequence[ValueType],
        result_types: Sequence[ValueType],
    ) -> None:
        self.machine, self.mlir, self.name = machine, mlir, name
        self.operand_types, self.result_types = operand_types, result_types
        self.operands: list[int] = []
        self.results: list[int] = []
        self.regions: list[list[Block]] = []
        self.successors: list[int] = []
        self._cache: dict[object, Any] = {}

    @functools.cached_property
    def type(self) -> ValueType:
        """The type of the first result."""
        return self.result_types[0]

    @property
    def dtype(self) -> DType:
        """How this run holds the first result."""
        return self.machine.held(self.type)

    @functools.cached_property
    def body(self) -> Block:
        return self.regions[0][0]

    @functools.cached_property
    def location(self) -> Location | None:
        return locate(self.mlir)

    @functools.cached_property
    def flags(self) -> frozenset[str]:
        """Its fastmath, overflow and exactness flags."""
        attributes = self.mlir.attributes
        found = {name for name in _UNIT_FLAGS if name in attributes}
        for name in _FLAG_LISTS:
            if name in attributes:
                found.update(re.findall(r"\w+", str(attributes[name]).partition("<")[2]))
        return frozenset(found - {"none"} | ({"nnan", "ninf"} if "fast" in found else set()))

    @functools.cached_property
    def uses(self) -> frozenset[int]:
        """The slots that it, or any op inside it, reads."""
        return frozenset(self.operands).union(*(block.uses for region in self.regions for block in region))

    def attribute(self, name: str, default: Any = None) -> Any:
        """An attribute as a Python value."""
        if name not in self._cache:
            attributes = self.mlir.attributes
            self._cache[name] = python_value(attributes[name], self.mlir) if name in attributes else None
        value = self._cache[name]
        return default if value is None else value

    def keyword(self, name: str, default: str = "") -> str:
        """The case of an enum attribute: `add`, for `#vector.kind<add>`."""
        return str(self.attribute(name, default)).rstrip(">").rpartition("<")[2].rpartition(" ")[2]

    def segments(self, operands: Sequence[T]) -> list[Sequence[T]]:
        """Split the operands into the groups that the op declares."""
        return [operands[cut] for cut in self._segments]

    @functools.cached_property
    def _segments(self) -> list[slice]:
        ends = itertools.accumulate(self.attribute("operandSegmentSizes"), initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(ends)]

    def cached(self, make: Callable[[Node], T]) -> T:
        """`make(self)`, computed once."""
        if make not in self._cache:
            self._cache[make] = make(self)
        return self._cache[make]  # type: ignore[no-any-return]

    def function(self, name: str, operands: Sequence[ValueType], result: ValueType) -> Callable[..., Any]:
        """The op `name` on these types, as a part of this op: with its flags and its location."""
        key = (name, *operands, result, self.machine.mode)
        if key not in self._cache:
            self._cache[key] = SEMANTICS[name].prepare(
                Node(self.machine, self.mlir, name, operands, [result])
            )
        return self._cache[key]  # type: ignore[no-any-return]

    def nested(self) -> Iterator[Node]:
        """Every op inside this one."""
        for region in self.regions:
            for block in region:
                for node in block.all_nodes:
                    yield node
                    yield from node.nested()

    def __str__(self) -> str:
        return describe(self.mlir)


class Block:
    """Its arguments, and then all that it defines, have the consecutive slots `slots`."""

    def __init__(self, machine: Machine, arguments: range, nodes: list[Node], slots: range) -> None:
        self.machine, self.arguments, self.all_nodes, self.slots = machine, arguments, nodes, slots
        self.terminator = nodes[-1] if nodes and nodes[-1].name in TERMINATORS else None
        self.nodes = nodes[:-1] if self.terminator else nodes
        self.yielded = self.terminator.operands if self.terminator else []
        self.uses: frozenset[int] = frozenset().union(*(node.uses for node in nodes))
        # The tensors to drop after their last use in this block.
        self.released: frozenset[int] = frozenset()
        self._argument_slots = slice(arguments.start, arguments.stop)
        self._pick_yielded = picker(self.yielded)
        self._yielded_tensors: list[int] = []
        self._steps: dict[object, list[Step]] = {}

    def release(self, tensors: frozenset[int]) -> None:
        self.released = tensors
        self._yielded_tensors = [slot for slot in self.yielded if slot in tensors]

    def run(self, arguments: list[Datum]) -> list[Datum]:
        """The terminator's operands. Empties `arguments`, so that the block may reuse their memory."""
        frame = self.machine.frame
        frame[self._argument_slots] = arguments
        arguments.clear()
        steps = self._steps.get(self.machine.mode)
        if steps is None:
            kept = self.terminator.uses if self.terminator else frozenset()
            steps = self._steps[self.machine.mode] = compile_steps(self.nodes, self.released - kept)
        for step in steps:
            step(frame)
        results = [*self._pick_yielded(frame)]
        for slot in self._yielded_tensors:
            frame[slot] = None
        return results

    def clear(self) -> None:
        """Drop what the last run left in the frame."""
        self.machine.frame[self.slots.start : self.slots.stop] = [None] * len(self.slots)


class FunctionBody:
    """A decoded function. Raises Unsupported for an op or a type that has no meaning here."""

    def __init__(self, machine: Machine, function: Op) -> None:
        self._machine = machine
        self._slots: dict[Value, int] = {}
        self.types: list[ValueType] = []
        self.nodes: list[Node] = []
        self.blocks = self._region(function.regions[0])
        self._slots.clear()

    @functools.cached_property
    def users(self) -> dict[int, list[tuple[Node, int]]]:
        """For each slot, the ops that take it, and as which operand."""
        found: dict[int, list[tuple[Node, int]]] = {}
        for node in self.nodes:
            for position, slot in enumerate(node.operands):
                found.setdefault(slot, []).append((node, position))
        return found

    def _define(self, values: Sequence[Value], owner: Op) -> range:
        start = len(self.types)
        for value in values:
            self._slots[value] = len(self.types)
            try:
                self.types.append(decode_type(value.type))
            except Unsupported as error:
                raise Unsupported(f"{describe(owner)}: {error}") from None
        return range(start, len(self.types))

    def _region(self, region: Any) -> list[Block]:
        sources = list(region.blocks)
        numbers = {block: number for number, block in enumerate(sources)}
        decoded = {number: self._block(sources[number], numbers) for number in _dominators_first(numbers)}
        # Nothing jumps to a block that was left out, so any other may hold its place.
        blocks = [decoded.get(number, decoded[0]) for number in range(len(sources))]
        # With branches, a later block may need any value.
        if len(blocks) == 1:
            defined = [*blocks[0].arguments, *(slot for node in blocks[0].nodes for slot in node.results)]
            blocks[0].release(frozenset(slot for slot in defined if self.types[slot].kind == "tensor"))
        return blocks

    def _block(self, block: Any, siblings: dict[Any, int]) -> Block:
        arguments = self._define(list(block.arguments), block.owner)
        nodes = [self._node(op, siblings) for op in bindings.children(block)]
        return Block(self._machine, arguments, nodes, range(arguments.start, len(self.types)))

    def _node(self, op: Op, siblings: dict[Any, int]) -> Node:
        name = op.name
        semantics = SEMANTICS.get(name)
        if semantics is None and name not in TERMINATORS:
            raise Unsupported(f"the reference cannot run {describe(op)}")
        operands = [self._slots[value] for value in op.operands]
        regions = [self._region(region) for region in op.regions]
        results = self._define(list(op.results), op)
        operand_types = [self.types[slot] for slot in operands]
        node = Node(self._machine, op, name, operand_types, self.types[results.start :])
        node.operands, node.results, node.regions = operands, list(results), regions
        self.nodes.append(node)
        if semantics is None:
            node.successors = [siblings[block] for block in op.successors]
        elif semantics.check is not None:
            semantics.check(node)
        return node


def _dominators_first(numbers: dict[Any, int]) -> list[int]:
    """The reachable blocks, each after one that leads to it: so every value comes before its uses."""
    if len(numbers) < 2:
        return list(numbers.values())
    order = [next(iter(numbers))]
    seen = set(order)
    for block in order:
        operations = block.operations
        for successor in operations[len(operations) - 1].successors:
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return [numbers[block] for block in order]
