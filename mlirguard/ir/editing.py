"""Copies, rebuilds and replaces ops that exist."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mlirguard.ir.bindings import Attribute, Op, Value, children, ir, walk
from mlirguard.ir.structure import SEGMENTS, body, segment_positions


def attributes_of(op: Op) -> dict[str, Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def rebuild_without(op: Op, operands: Collection[int] = (), results: Collection[int] = ()) -> None:
    """Replace `op` by one that lacks some operands and some unused results."""
    attributes = attributes_of(op)
    if SEGMENTS in attributes:
        sizes = [sum(position not in operands for position in group) for group in segment_positions(op)]
        attributes[SEGMENTS] = ir.DenseI32ArrayAttr.get(sizes)
    kept = [result for position, result in enumerate(op.results) if position not in results]
    taken = [operand for position, operand in enumerate(op.operands) if position not in operands]
    rebuild(op, op.name, attributes, taken, kept)


def rebuild(
    op: Op, name: str, attributes: dict[str, Attribute], operands: Sequence[Value], results: Sequence[Value]
) -> Op:
    """Replace `op` by a new one, which takes over its regions and the uses of these of its `results`."""
    heir = ir.Operation.create(
        name,
        [result.type for result in results],
        operands,
        attributes,
        list(op.successors),
        len(op.regions),
        op.location,
        ir.InsertionPoint(op),
    ).operation
    for region, target in zip(op.regions, heir.regions, strict=True):
        for block in list(region.blocks):
            block.append_to(target)
    for old, new in zip(results, heir.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
    return heir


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
