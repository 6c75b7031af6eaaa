"""Moves the regions of the simulated ops into plain ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Op, Region, Type, Value, children, ir
from mlirguard.jit.races.watching import NOUN_MARK
from mlirguard.model.scope import constant_number


def move_here(region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
    """Move what `region` does to the insertion point, and give what it yields."""
    blocks = list(region.blocks)
    for old, new in zip(blocks[0].arguments, arguments, strict=True):
        old.replace_all_uses_with(new)
    if len(blocks) == 1:
        *inner, last = children(blocks[0])
        for op in inner:
            ir.InsertionPoint.current.insert(op.detach_from_parent())
        return list(last.operands)
    for _ in arguments:
        blocks[0].erase_argument(0)
    types: list[Type] = []
    for last in map(structure.terminator, blocks):
        if not len(last.successors):
            types = [operand.type for operand in last.operands]
            with b.at(last):
                b.create("scf.yield", list(last.operands))
            last.erase()
    holder = ir.Operation.create("scf.execute_region", types, regions=1).operation
    for block in blocks:
        block.append_to(holder.regions[0])
    return list(holder.results)


def copy_here(op: Op, arguments: Sequence[Value], region: int = 0) -> list[Value]:
    """As `move_here`, for a region that is needed again."""
    copy = op.clone().operation
    results = move_here(copy.regions[region], arguments)
    copy.erase()
    return results


def loop(
    lower: b.Index,
    upper: b.Index,
    step: b.Index,
    body: Callable[..., Sequence[Value] | None],
    carried: Sequence[Value] = (),
) -> list[Value]:
    """As `builder.loop`, with any bounds."""
    trips = b.binary("arith.ceildivsi", b.binary("arith.subi", upper, lower), step)
    return b.loop(
        trips, lambda i, *rest: body(b.binary("arith.addi", lower, b.times(i, step)), *rest), carried
    )


def parallel_loop(
    bounds: Sequence[Sequence[b.Index]], body: Callable[[list[Value]], object], noun: str = "iteration"
) -> None:
    """`bounds` are the lower ones, the upper ones and the steps."""
    rank = len(bounds[0])
    attributes = {structure.SEGMENTS: b.segments(rank, rank, rank, 0), NOUN_MARK: ir.StringAttr.get(noun)}
    operands = [b.index(bound) for group in bounds for bound in group]
    op = ir.Operation.create("scf.parallel", [], operands, attributes, regions=1)
    block = op.regions[0].blocks.append(*[b.type_("index")] * rank)
    with ir.InsertionPoint(block):
        end = b.create("scf.reduce")
    with ir.InsertionPoint(end):
        body(list(block.arguments))


def replace(op: Op, results: Sequence[Value]) -> None:
    for old, new in zip(op.results, results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def as_index(number: Value) -> Value:
    return as_type(number, b.type_("index"))


def as_type(number: Value, type_: Type) -> Value:
    """From an index, or to one."""
    return number if number.type == type_ else b.value("arith.index_cast", [number], type_)


def constant_of(number: Value) -> int | None:
    return held if isinstance(held := constant_number(number), int) else None
