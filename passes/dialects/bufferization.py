"""The free with conditions, and the clone, as stock deallocation writes them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, children, ir
from mlirguard.ir.structure import body, operand_groups, producer, terminator
from mlirguard.ops import Role

from . import memref, scf

CONDITIONAL_FREE, _CLONE = "bufferization.dealloc", "bufferization.clone"


def remove_free(release: Op, kept: list[bool], may_alias: Callable[[Value, Value], bool]) -> list[Value]:
    """Stop `release` from freeing the buffers that are not `kept`. Returns values that may now be unused."""
    suspects = list(release.operands)
    if release.name == CONDITIONAL_FREE:
        suspects += _narrow(release, kept, may_alias)
    release.erase()
    return suspects


def _narrow(release: Op, kept: list[bool], may_alias: Callable[[Value, Value], bool]) -> list[Value]:
    """Give the results of a conditional free their values without it, and free only the `kept`."""
    buffers, conditions, retained = operand_groups(release)
    entries = list(zip(buffers, conditions, kept, strict=True))
    with b.at(release):
        if any(kept):
            operands = [value for group in (buffers, conditions) for value in compress(group, kept)]
            segments = b.segments(sum(kept), sum(kept), len(retained))
            types = [flag.type for flag in release.results]
            rest = b.create(release.name, [*operands, *retained], types, operandSegmentSizes=segments)
            flags: list[Value] = list(rest.results)
        else:
            flags = [b.constant(0, "i1")] * len(retained)
        for position, survivor in enumerate(retained):
            for buffer, condition, stays in entries:
                if not stays and may_alias(buffer, survivor):
                    same = b.compare("eq", b.address(buffer), b.address(survivor))
                    owned = b.binary("arith.andi", condition, same)
                    flags[position] = b.binary("arith.ori", flags[position], owned)
            release.results[position].replace_all_uses_with(flags[position])
    return flags


def clone_unless_owned(value: Value) -> Op | None:
    """The clone, if `value` is stock deallocation's `if owned then buffer else clone(buffer)`."""
    if not isinstance(value, ir.OpResult):
        return None
    branch = value.owner.operation
    if branch.name != scf.IF or isinstance(branch.operands[0].owner, ir.Block):
        return None
    sides = [terminator(body(branch, side)).operands[value.result_number] for side in (0, 1)]
    # A negated condition folds into swapped sides.
    for buffer, cloned in (sides, sides[::-1]):
        clone = producer(cloned)
        if clone is None or clone.name != _CLONE or clone.operands[0] != buffer:
            continue
        if clone.parent == branch and len(list(cloned.uses)) == 1 and _only_frees_besides(clone):
            return clone
    return None


def always_clone(value: Value) -> None:
    """Make what `clone_unless_owned` finds a clone on both sides, which then needs no ownership flag."""
    clone, branch = clone_unless_owned(value), producer(value)
    assert clone is not None and branch is not None
    terminator(clone.block).operands[ir.OpResult(value).result_number] = clone.operands[0]
    clone.move_after(branch)
    value.replace_all_uses_with(clone.result)


def _only_frees_besides(clone: Op) -> bool:
    inside = (op for region in clone.parent.regions for op in children(region.blocks[0]))
    return all(op.name in (_CLONE, memref.FREE) or ops.role(op) is Role.YIELD for op in inside)
