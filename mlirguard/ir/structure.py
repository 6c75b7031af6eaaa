"""Small questions about where an op or a value stands, whatever the op is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from mlirguard.ir.bindings import Block, Op, Value, ir

T = TypeVar("T")

SEGMENTS = "operandSegmentSizes"


class Use(NamedTuple):
    op: Op
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


def uses_of(value: Value) -> list[Use]:
    return [Use(use.owner.operation, use.operand_number) for use in value.uses]


def producer(value: Value) -> Op | None:
    """The op whose result `value` is; None for a block's argument."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def block_of(value: Value) -> Block:
    """The block in which `value` is defined."""
    owner = value.owner
    return owner if isinstance(owner, ir.Block) else owner.operation.block


def around(op: Op | None) -> Iterator[Op]:
    """`op` and the ops that hold it, from the inside."""
    while op is not None:
        yield op
        op = op.parent


def defined_values(op: Op) -> Iterator[Value]:
    yield from op.results
    for region in op.regions:
        for block in region.blocks:
            yield from block.arguments


def body(op: Op, region: int = 0) -> Block:
    """The first block of a region."""
    return op.regions[region].blocks[0]


def terminator(block: Block) -> Op:
    operations = block.operations
    return operations[len(operations) - 1].operation


def numbers(op: Op, name: str) -> list[int]:
    """An attribute that is a dense array of integers; empty if the op lacks it."""
    return list(map(int, op.attributes[name])) if name in op.attributes else []


def split(items: Iterable[T], sizes: Sequence[int]) -> list[tuple[T, ...]]:
    rest = iter(items)
    return [tuple(next(rest) for _ in range(size)) for size in sizes]


def segment_positions(op: Op) -> list[tuple[int, ...]]:
    """The operands' positions, in the groups that the op declares."""
    return split(range(len(op.operands)), numbers(op, SEGMENTS))


def operand_groups(op: Op) -> list[tuple[Value, ...]]:
    return split(op.operands, numbers(op, SEGMENTS))
