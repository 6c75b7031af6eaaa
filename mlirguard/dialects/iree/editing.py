"""Small steps on the bindings' objects, for the descriptions that look beyond one op."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir


def ops_in(root: Any, *names: str) -> list[ir.Operation]:
    """`root` and the ops inside it, in the order of the text; with `names`, only those."""
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if not names or op.name in names:
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def producer(value: ir.Value) -> ir.Operation | None:
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def computed_from(values: list[ir.Value]) -> list[ir.Value]:
    """`values` and all that they are computed from, each after its own operands."""
    found: dict[ir.Value, None] = {}

    def visit(value: ir.Value) -> None:
        if value not in found:
            op = producer(value)
            for operand in op.operands if op else ():
                visit(operand)
            found[value] = None

    for value in values:
        visit(value)
    return list(found)


def end_block(block: ir.Block, values: list[ir.Value]) -> None:
    ir.Operation.create("iree.yield", operands=values, ip=ir.InsertionPoint(block))


def take_region(op: ir.Operation, target: ir.Region) -> None:
    """Put a copy of the first region of `op` into `target`."""
    copy = op.clone(ip=False)
    copy.regions[0].blocks[0].append_to(target)
    copy.erase()
