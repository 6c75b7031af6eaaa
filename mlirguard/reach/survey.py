"""Sorts the blocks that never ran by what it means that they did not."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum, auto

from mlirguard import ops
from mlirguard.flow.helper import is_helper
from mlirguard.ir.bindings import Block, Op, Value, children, ir, walk
from mlirguard.ir.locations import describe, from_mlir
from mlirguard.ir.structure import body, producer, terminator, uses_of
from mlirguard.ir.types import element_type, is_memref
from mlirguard.model.blocks import OptionalBlock
from mlirguard.model.scope import Scope, constant_number
from mlirguard.ops import Role
from mlirguard.ops.folding import BINARY_OPS, divides
from mlirguard.reach.edges import Edges

_DECIDING = (Role.CHOICE, Role.LOOP, Role.TWO_WAY_BRANCH, Role.SWITCH)
_BOOKKEEPING = (Role.FREE, Role.VIEW, Role.ADDRESS, Role.SHAPE_QUERY, Role.CONSTANT, Role.HINT)
_STEPS_BACK = 4


class Kind(Enum):
    """The most pressing first."""

    # The source has no such code.
    ADDED = auto()
    # The source has it too, or it holds nothing that could give a wrong value.
    INHERITED = auto()
    # It passes on a task's error or ends a coroutine, as the runtime decides and no input does.
    SIGNALLING = auto()
    # It frees or clones by ownership, which the proof of lifetimes follows on every path.
    OWNERSHIP = auto()


class Survey:
    def __init__(self, source: Scope, compiled: Scope, blocks: Sequence[OptionalBlock]) -> None:
        self._source, self._compiled, self._blocks = source, compiled, blocks
        self._numbers = {each.block: number for number, each in enumerate(blocks) if each.block is not None}
        self._edges = functools.cache(Edges)

    def frontier(self, entered: Sequence[bool]) -> dict[int, Kind]:
        """By number, the blocks that a run came up to and did not enter. All others lie behind these."""
        passed, found = list(entered), dict[int, Kind]()
        ran = {self._place(each) for each, has_run in zip(self._blocks, entered, strict=True) if has_run}
        while fresh := [
            number
            for number, each in enumerate(self._blocks)
            if not passed[number]
            and number not in found
            and any(self._has_run(op.block, passed) for op in self._deciders(each))
        ]:
            for number in fresh:
                found[number] = self._kind(self._blocks[number], ran)
                passed[number] = found[number] is Kind.OWNERSHIP
        return found

    def describe(self, optional: OptionalBlock) -> tuple[str, Op]:
        """Words for a block, and the op that decides on it."""
        owner, region, _, is_successor = optional
        decider = self._deciders(optional)[0]
        if is_successor:
            return f"a successor of {describe(decider)}", decider
        if ops.role(owner) is Role.LOOP:
            return f"the body of {describe(owner)}", decider
        if len(owner.regions) == 2 and not any(_is_index(operand) for operand in list(owner.operands)[:1]):
            return f"the {('then', 'else')[region]} region of {describe(owner)}", decider
        return f"region {region} of {describe(owner)}", decider

    def _deciders(self, optional: OptionalBlock) -> list[Op]:
        if not optional.is_successor or optional.block is None:
            return [optional.owner]
        return [
            edge.branch for edge in self._edges(body(optional.owner, optional.region)).forward[optional.block]
        ]

    def _place(self, optional: OptionalBlock) -> Hashable:
        """The exit of a loop has the place of its body, so the number of the successor counts too."""
        if not optional.is_successor or optional.block is None:
            return from_mlir(optional.owner.location), 0
        edges = self._edges(body(optional.owner, optional.region)).forward[optional.block]
        return from_mlir(edges[0].branch.location), edges[0].successor

    def _has_run(self, block: Block, entered: Sequence[bool], callees: tuple[Op, ...] = ()) -> bool:
        while block not in self._numbers and ops.role(owner := block.owner.operation) is not Role.FUNCTION:
            block = owner.block
        if block in self._numbers:
            return entered[self._numbers[block]]
        calls = () if owner in callees else self._compiled.callers[owner]
        return owner == self._compiled.function or any(
            self._has_run(call.block, entered, (*callees, owner)) for call in calls
        )

    def _kind(self, optional: OptionalBlock, ran: set[Hashable]) -> Kind:
        deciders, function = self._deciders(optional), ops.function_around(optional.owner)
        if is_helper(function) or _keeps_books(optional.block, deciders):
            return Kind.OWNERSHIP
        if optional.block is None or _only_stops(optional.block) or _is_asserted_against(optional):
            return Kind.INHERITED
        if _only_signals(optional.block, deciders):
            return Kind.SIGNALLING
        inside = [inner for op in children(optional.block) for inner in walk(op)]
        if not _computations(inside) <= self._source_computations:
            return Kind.ADDED
        for op in deciders:
            # Beside a loop that ran, another from the same place is a remainder or a version.
            role = self._source_roles.get(from_mlir(op.location))
            if role is not None and (role is not Role.LOOP or self._place(optional) not in ran):
                return Kind.INHERITED
            if _condition(op) in self._source_conditions:
                return Kind.INHERITED
        return Kind.ADDED

    @functools.cached_property
    def _source_computations(self) -> set[Hashable]:
        return _computations(self._source.ops)

    @functools.cached_property
    def _source_roles(self) -> dict[Hashable, Role]:
        deciders = (op for op in self._source.ops if ops.role(op) in _DECIDING)
        return {place: ops.role(op) for op in deciders if (place := from_mlir(op.location))}

    @functools.cached_property
    def _source_conditions(self) -> set[Hashable]:
        return {_condition(op) for op in self._source.ops if ops.role(op) in _DECIDING}


def _is_index(value: Value) -> bool:
    return isinstance(element_type(value.type), ir.IndexType)


def _is_flag(value: Value) -> bool:
    return isinstance(type_ := element_type(value.type), ir.IntegerType) and type_.width == 1


def _computations(inside: Iterable[Op]) -> set[Hashable]:
    """Those on data. Every lowering brings its own on indices and flags."""
    return {
        (op.name, element_type(op.results[0].type))
        for op in inside
        if ops.role(op) is Role.SCALAR and not _is_index(op.results[0]) and not _is_flag(op.results[0])
    }


def _condition(op: Op) -> Hashable:
    """How an op decides, in a form that outlasts bufferizing and lowering to branches."""
    facts = ops.facts(op.name)
    if facts.ranges is not None:
        bounds = (bound for span in facts.ranges(op) for bound in (span.lower, span.upper, span.step))
        return tuple((each.map, *(_outline(op.operands[n]) for n in each.positions)) for each in bounds)
    if facts.role is Role.LOOP:
        return _outline(terminator(body(op)).operands[0])
    if facts.is_branch or not len(op.attributes):
        return _outline(op.operands[0]) if len(op.operands) else None
    return (*op.attributes.values(), *map(_outline, op.operands))


def _outline(value: Value, steps: int = _STEPS_BACK) -> Hashable:
    if (op := producer(value)) is None:
        assert isinstance(value, ir.BlockArgument)
        owner = value.owner.owner.operation
        is_parameter = ops.role(owner) is Role.FUNCTION and value.owner == body(owner)
        return ("argument", value.arg_number) if is_parameter else None
    if (number := constant_number(value)) is not None:
        return repr(number)
    if steps and ops.role(op) in (Role.SCALAR, Role.SELECT):
        return (op.name, *op.attributes.values(), *(_outline(operand, steps - 1) for operand in op.operands))
    return ops.role(op)


def _only_stops(block: Block) -> bool:
    """A run that gets here ends, as after a failed check or a division by zero."""
    return any(
        ops.role(op) is Role.UNREACHABLE
        or ops.callee_name(op) in ops.NOT_RETURNING
        or (ops.role(op) is Role.ASSERT and constant_number(op.operands[0]) == 0)
        or (divides(BINARY_OPS.get(op.name, "")) and constant_number(op.operands[1]) == 0)
        for op in children(block)
    )


def _only_signals(block: Block, deciders: list[Op]) -> bool:
    def asks_the_runtime(op: Op) -> bool:
        is_test = ops.role(op) is Role.TWO_WAY_BRANCH and ops.role(producer(op.operands[0])) is Role.SIGNAL
        return is_test or ops.role(op) is Role.SUSPEND

    *inside, last = children(block)
    is_bare = all(ops.role(op) is Role.SIGNAL for op in inside) and not len(last.operands)
    return is_bare and all(map(asks_the_runtime, deciders))


def _is_asserted_against(optional: OptionalBlock) -> bool:
    """An else region whose condition is asserted beside it, so that it can only say why the run ends."""
    choice = optional.owner
    if ops.role(choice) is not Role.CHOICE or optional.region != 1 or len(choice.operands) != 1:
        return False
    return any(
        ops.role(user) is Role.ASSERT and user.block == choice.block
        for user, _ in uses_of(choice.operands[0])
    )


def _keeps_books(block: Block | None, deciders: list[Op]) -> bool:
    """It only frees; or it hands on buffers or their clones, as flags and addresses decide."""
    if any(ops.role(op) is Role.LOOP for op in deciders):
        return False
    by_ownership = all(_is_ownership(operand) for op in deciders for operand in list(op.operands)[:1])
    if block is None:
        return all(_only_frees(body(op)) for op in deciders)
    *inside, last = children(block)
    hands_buffers = {is_memref(operand.type) or _is_flag(operand) for operand in last.operands} == {True}
    is_plain = all(ops.role(op) in _BOOKKEEPING or _is_of_a_clone(op) for op in inside)
    return _only_frees(block) or (by_ownership and hands_buffers and is_plain)


def _only_frees(block: Block) -> bool:
    *inside, last = children(block)
    roles = set(map(ops.role, inside))
    return Role.FREE in roles and roles <= set(_BOOKKEEPING) and not len(last.operands)


def _is_of_a_clone(op: Op) -> bool:
    if ops.role(op) is Role.COPY:
        maker = producer(op.operands[len(op.operands) - 1])
        return (
            maker is not None and maker.block == op.block and ops.role(maker) in (Role.ALLOCATION, Role.VIEW)
        )
    if ops.role(op) is Role.ALLOCATION:
        return bool(ops.facts(op.name).reads(op)) or _is_copied_into(op.results[0])
    return ops.role(op) is Role.SCALAR and (_is_index(op.results[0]) or _is_flag(op.results[0]))


def _is_copied_into(buffer: Value) -> bool:
    return any(
        (ops.role(op) is Role.COPY and position in ops.facts(op.name).writes(op))
        or (ops.role(op) is Role.VIEW and _is_copied_into(op.results[0]))
        for op, position in uses_of(buffer)
    )


def _is_ownership(condition: Value) -> bool:
    """It is made of flags and addresses, and of no size, count or datum."""
    pending, seen = [condition], set()
    while pending:
        op = producer(value := pending.pop())
        if value in seen or ops.role(op) in (Role.ADDRESS, Role.CONSTANT):
            continue
        seen.add(value)
        if op is not None and ops.role(op) in (Role.SCALAR, Role.SELECT):
            pending += op.operands
        elif not _is_flag(value):
            return False
    return True
