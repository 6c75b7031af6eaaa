"""The ops, blocks and functions of the program's model, each with what it takes to run it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from mlirguard.ir.affine import Linear
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.types import DType
from mlirguard.model.program import Node
from mlirguard.ops.promises import flags_of
from mlirguard.reference import steps
from mlirguard.reference.machine import OP_WORK, Machine
from mlirguard.reference.steps import Function, Step, picker
from mlirguard.reference.values.attributes import python_value
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import ValueType
from mlirguard.results import GapKind, Location
from mlirguard.support.errors import Unsupported

T = TypeVar("T")


class Semantics(NamedTuple):
    # Called once for each op and kind of run. None for a terminator that the op around it interprets.
    prepare: Callable[[Instruction], Function] | None
    # The op has no side effect, and takes an array of lanes wherever it takes a scalar.
    lanes: bool = False
    # The position of a tensor or vector operand that the function receives as a Canvas, to write.
    updates: int | None = None
    # Called when the op is loaded. Raises Unsupported.
    check: Callable[[Instruction], object] | None = None
    # The same, where that depends on the op at hand.
    lanes_if: Callable[[Instruction], bool] | None = None
    # It raises Divergent unless all lanes agree on its operands.
    diverges: bool = False
    # Its result as a sum over its operands, if it is one.
    linear: Callable[[Instruction], Linear | None] | None = None
    # For a terminator that stays in its region: from its operands to a successor and its arguments.
    jump: Callable[[Instruction, list[Datum]], tuple[int, Sequence[Datum]]] | None = None


class Instruction:
    """One op. `operands` and `results` are slots of the frame."""

    def __init__(
        self,
        routine: Routine,
        node: Node,
        semantics: Semantics,
        operand_types: Sequence[ValueType],
        result_types: Sequence[ValueType],
        regions: Sequence[list[Body]] = (),
    ) -> None:
        self.routine, self.machine, self.node, self.semantics = routine, routine.machine, node, semantics
        self.mlir, self.name, self.operands, self.results = node.op, node.name, node.operands, node.results
        self.operand_types, self.result_types = operand_types, result_types
        self.facts = node.facts
        self.regions = regions
        # The slots that it, or any op inside it, reads.
        self.uses = frozenset(node.operands).union(*(block.uses for region in regions for block in region))
        self.successors: Sequence[int] = ()
        # The function that it calls or names, if that has a body.
        self.callee: Routine | None = None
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
    def body(self) -> Body:
        return self.regions[0][0]

    @functools.cached_property
    def location(self) -> Location | None:
        return locate(self.mlir)

    @functools.cached_property
    def flags(self) -> frozenset[str]:
        return flags_of(self.mlir)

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

    def cached(self, make: Callable[[Instruction], T]) -> T:
        """`make(self)`, computed once."""
        if make not in self._cache:
            self._cache[make] = make(self)
        return self._cache[make]  # type: ignore[no-any-return]

    def prepared(self) -> Function:
        assert self.semantics.prepare is not None
        return self.semantics.prepare(self)

    def part(
        self, name: str, semantics: Semantics, types: Sequence[ValueType], result: ValueType
    ) -> Function:
        """Another op on these types, as a part of this one: with its flags and its location."""
        key = (name, *types, result, self.machine.mode)
        if key not in self._cache:
            part = Instruction(self.routine, self.node, semantics, types, [result])
            part.name = name
            self._cache[key] = part.prepared()
        return self._cache[key]  # type: ignore[no-any-return]

    def nested(self) -> Iterator[Instruction]:
        """Every op inside this one."""
        for region in self.regions:
            for block in region:
                for node in block.all_nodes:
                    yield node
                    yield from node.nested()

    def unsupported(self, message: str, kind: GapKind = GapKind.UNSUPPORTED) -> Unsupported:
        return Unsupported(message, kind, self.node.name, self.location)

    def __str__(self) -> str:
        return describe(self.mlir)


class Body:
    """One block. It drops each of the slots `released` after its last use."""

    def __init__(
        self, machine: Machine, arguments: Sequence[int], nodes: list[Instruction], released: frozenset[int]
    ) -> None:
        self.machine, self.arguments, self.all_nodes, self._released = machine, arguments, nodes, released
        self.terminator = nodes[-1] if nodes and nodes[-1].semantics.prepare is None else None
        self.nodes = nodes[:-1] if self.terminator else nodes
        self.yielded = self.terminator.operands if self.terminator else ()
        self.uses: frozenset[int] = frozenset().union(*(node.uses for node in nodes))
        self._argument_slots = slice(arguments[0], arguments[-1] + 1) if arguments else slice(0)
        self._pick_yielded = picker(self.yielded)
        self._yielded_tensors = [slot for slot in self.yielded if slot in released]
        self._steps: dict[int, list[Step]] = {}
        self._work = OP_WORK * len(self.nodes)

    @functools.cached_property
    def slots(self) -> frozenset[int]:
        """All that it defines, at any depth."""
        inner = (block.slots for node in self.all_nodes for region in node.regions for block in region)
        return frozenset(self.arguments).union(*(node.results for node in self.nodes), *inner)

    def run(self, arguments: list[Datum]) -> list[Datum]:
        """The terminator's operands. Empties `arguments`, so that the block may reuse their memory."""
        frame = self.machine.frame
        frame[self._argument_slots] = arguments
        arguments.clear()
        if self.machine.audit is not None:
            self.machine.audit.spend(len(self.all_nodes))
        compiled = self._steps.get(self.machine.mode)
        if compiled is None:
            kept = self.terminator.uses if self.terminator else frozenset()
            compiled = self._steps[self.machine.mode] = compile_steps(self.nodes, self._released - kept)
            if self.terminator and self.machine.on_op:
                compiled.append(steps.heard(self.terminator.node, lambda _: None, self.machine))
        self.machine.work += self._work
        for step in compiled:
            step(frame)
        results = [*self._pick_yielded(frame)]
        for slot in self._yielded_tensors:
            frame[slot] = None
        return results

    def clear(self) -> None:
        """Drop what the last run left in the frame."""
        for slot in self.slots:
            self.machine.frame[slot] = None


class Routine:
    """One function."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.blocks: list[Body] = []
        self.nodes: list[Instruction] = []

    @functools.cached_property
    def span(self) -> slice:
        """The part of the frame that a call uses."""
        slots = frozenset().union(*(block.slots for block in self.blocks))
        return slice(min(slots), max(slots) + 1) if slots else slice(0)

    @functools.cached_property
    def users(self) -> dict[int, list[tuple[Instruction, int]]]:
        """For each slot, the ops that take it, and as which operand."""
        found: dict[int, list[tuple[Instruction, int]]] = {}
        for node in self.nodes:
            for position, slot in enumerate(node.operands):
                found.setdefault(slot, []).append((node, position))
        return found


def compile_steps(nodes: Sequence[Instruction], released: frozenset[int] = frozenset()) -> list[Step]:
    """Steps that run `nodes`, and drop each slot of `released` after its last use."""
    last_use = {slot: node for node in nodes for slot in released.intersection([*node.results, *node.uses])}
    compiled = []
    for node in nodes:
        dying = [slot for slot in {*node.results, *node.uses} if last_use.get(slot) is node]
        function, position = node.prepared(), node.semantics.updates
        if position is not None and node.results:
            step = steps.updating(node.node, function, position, node.dtype, dying)
        else:
            step = steps.plain(node.node, function)
        compiled.append(steps.heard(node.node, step, node.machine) if node.machine.on_op else step)
        if dying:
            compiled.append(steps.releasing(dying))
    return compiled
