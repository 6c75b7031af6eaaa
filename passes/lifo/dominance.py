"""Where in a function a value can be used."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir.bindings import Block, Op, Value
from mlirguard.ir.structure import block_of, producer
from mlirguard.ops import Role


def is_available(value: Value, at: Op) -> bool:
    """Whether an op put just before `at` could use `value`."""
    block, definition = block_of(value), producer(value)
    owner = owner_of(block)
    while at.parent != owner:
        at = at.parent
        if ops.role(at) is Role.FUNCTION:
            return False
    if at.block == block:
        return definition is None or definition.is_before_in_block(at)
    return _dominates(block, at.block)


def owner_of(block: Block) -> Op:
    """`block.owner` will not do: for a block that was reached through a branch, it gives the branch."""
    return block.operations[0].operation.parent


def _dominates(block: Block, other: Block) -> bool:
    first = block.region.blocks[0]
    if other.region.blocks[0] != first:
        return False
    reached, pending = {block}, [first]
    while pending:
        if (current := pending.pop()) not in reached:
            reached.add(current)
            pending += current.successors
    return other not in reached
