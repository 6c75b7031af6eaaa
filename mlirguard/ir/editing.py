"""Copies, rebuilds and replaces ops that exist."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mlirguard.ir.bindings import Attribute, Op, Value, children, ir, walk
from mlirguard.ir.structure import SEGMENTS, body, segment_positions


def attributes_of(op: Op) -> dict[str, Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def rebuild_without(op: Op, operands: Collection[int] = (), results: Collection[int] = ()) -> None:
    """Replace `op` by one that lacks some operands and some unused results. It takes over the regions."""
    attributes = attributes_of(op)
    if SEGMENTS in attributes:
        sizes = [sum(position not in operands for position in group) for group in segment_positions(op)]
        attributes[SEGMENTS] = ir.DenseI32ArrayAttr.get(sizes)
    kept = [result for position, result in enumerate(op.results) if position not in results]
    rebuilt = ir.Operation.create(
        op.name,
        [result.type for result in kept],
        [operand for position, operand in enumerate(op.operands) if position not in operands],
        attributes,
        list(op.successors),
        len(op.regions),
        op.location,
        ir.InsertionPoint(op),
    )
    for region, heir in zip(op.regions, rebuilt.regions, strict=True):
        for block in list(region.blocks):
            block.append_to(heir)
    for old, new in zip(kept, rebuilt.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def copy_op(op: Op, mapping: dict[Value, Value]) -> None:
    """Write a copy of `op` whose operands go through `mapping`, and add its results to that."""
    copy = op.clone().operation
    for inner in walk(copy) if len(copy.regions) else [copy]:
        operands = inner.operands
        for position, operand in enumerate(operands):
            if operand in mapping:
                operands[position] = mapping[operand]
    mapping.update(zip(op.results, copy.results, strict=True))


def inline_body(op: Op) -> list[Value]:
    """Move the ops of a region without arguments to before `op`, and give what it yields."""
    *ops, last = children(body(op))
    for inner in ops:
        inner.move_before(op)
    return list(last.operands)


class Replacements:
    """Erases replaced ops only at the end, since a handle to an erased op must never be touched."""

    def __init__(self) -> None:
        self._replaced: list[Op] = []

    def __call__(self, op: Op, results: Sequence[Value] = ()) -> None:
        for old, new in zip(op.results, results, strict=True):
            old.replace_all_uses_with(new)
        self._replaced.append(op)

    def finish(self) -> None:
        """Ops go in the order of their replacement, which must put an inner op before the op around it."""
        for op in self._replaced:
            op.erase()
        self._replaced.clear()
