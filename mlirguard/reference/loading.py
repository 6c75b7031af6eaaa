"""Gives each op that an entry can reach its meaning."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard import ops
from mlirguard.ir.locations import describe, locate
from mlirguard.model.program import Block, Function, Node
from mlirguard.reference.machine import Machine
from mlirguard.reference.program import Body, Instruction, Routine
from mlirguard.reference.promises import checking_alignment, failing_when_used
from mlirguard.reference.registry import IN_AUDITS, OF_OWN_ALLOCATORS, load_dialect, table_of
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported


class Loader:
    """Raises Unsupported for an op or a type that has no meaning here."""

    def __init__(self, machine: Machine, entry: Function) -> None:
        self._machine, self._program = machine, machine.program
        self._types: dict[int, ValueType] = {}
        self._routines: dict[Function, Routine] = {}
        self._pending: list[Function] = []
        self.entry = self._routine(entry)
        while self._pending:
            function = self._pending.pop()
            routine = self._routines[function]
            routine.blocks = self._region(routine, function.blocks, function)
            for op in routine.nodes:
                if op.semantics.check is not None:
                    op.semantics.check(op)

    def types(self, values: Sequence[int], owner: Node | Function) -> list[ValueType]:
        try:
            for value in values:
                if value not in self._types:
                    self._types[value] = decode_type(self._program.type_of(value))
        except Unsupported as error:
            op = owner.op
            raise Unsupported(f"{describe(op)}: {error}", error.gap.kind, op.name, locate(op)) from None
        return [self._types[value] for value in values]

    def _routine(self, function: Function) -> Routine:
        if function not in self._routines:
            self._routines[function] = Routine(self._machine)
            self._pending.append(function)
        return self._routines[function]

    def _region(self, routine: Routine, blocks: Sequence[Block], owner: Node | Function) -> list[Body]:
        """The blocks that can be reached. An instruction's successors are positions in this list."""
        order, bodies = list(blocks[:1]), []
        positions = dict.fromkeys(order, 0)
        for block in order:
            self.types(block.arguments, owner)
            nodes = [self._instruction(routine, node) for node in block.nodes]
            if nodes and (successors := block.nodes[-1].successors):
                for successor in successors:
                    if positions.setdefault(successor, len(order)) == len(order):
                        order.append(successor)
                nodes[-1].successors = [positions[successor] for successor in successors]
            # With branches, a later block may need any value.
            own = [] if blocks[1:] else [*block.arguments, *(slot for node in nodes for slot in node.results)]
            tensors = frozenset(slot for slot in own if self._types[slot].kind == "tensor")
            bodies.append(Body(self._machine, block.arguments, nodes, tensors))
        return bodies

    def _instruction(self, routine: Routine, node: Node) -> Instruction:
        load_dialect(ops.dialect_of(node.name))
        semantics = table_of(self._machine).get(node.name)
        if semantics is None and self._machine.audit is not None:
            semantics = IN_AUDITS.get(node.name)
        if semantics is None and node.facts.is_users and self._machine.algebra is None:
            semantics = OF_OWN_ALLOCATORS[node.role]
        if semantics is None:
            engine = (
                "the reference cannot run" if self._machine.algebra is None else "the proof cannot follow"
            )
            message = f"{engine} {describe(node.op)}"
            raise Unsupported(message, GapKind.UNKNOWN_OP, node.name, locate(node.op))
        if node.facts.indexed is not None and "alignment" in node.op.attributes:
            semantics = checking_alignment(semantics)
        if routine.machine.audit is not None and node.role is ops.Role.VIEW and len(node.results) == 1:
            semantics = failing_when_used(semantics)
        regions = [self._region(routine, region, node) for region in node.regions]
        op = Instruction(
            routine, node, semantics, self.types(node.operands, node), self.types(node.results, node), regions
        )
        if node.role is ops.Role.SCALAR and _rounds_to_four_bits(op):
            raise op.unsupported(f"{op} rounds to a float of four bits, which has no NaN and no infinity")
        if op.facts.symbol is not None:
            function = self._program.functions.get(ops.callee_name(node.op) or "")
            op.callee = self._routine(function) if function else None
        routine.nodes.append(op)
        return op


def _rounds_to_four_bits(op: Instruction) -> bool:
    """Such floats can be moved, widened, and made from four bits."""
    is_from_bits = all(not type_.is_float and type_.width == 4 for type_ in op.operand_types)
    return not is_from_bits and any(type_.is_four_bit_float for type_ in op.result_types)
