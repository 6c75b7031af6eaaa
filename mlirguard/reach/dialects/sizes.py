"""Where dynamic sizes come from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.structure import operand_groups
from mlirguard.model.scope import constant_number
from mlirguard.ops import Role, View

_SLICES = ("memref.subview", "memref.reinterpret_cast", "tensor.extract_slice")


class Axis(NamedTuple):
    value: Value
    axis: int


def is_ranked(value: Value) -> bool:
    return isinstance(value.type, ir.MemRefType | ir.RankedTensorType)


def size_asked_for(op: Op, result: int) -> Axis | None:
    if op.name in ("memref.dim", "tensor.dim") and is_ranked(op.operands[0]):
        axis = constant_number(op.operands[1])
    elif op.name == "memref.extract_strided_metadata":
        axis = result - 2
    else:
        return None
    return (
        Axis(op.operands[0], axis) if isinstance(axis, int) and 0 <= axis < op.operands[0].type.rank else None
    )


def factors_of_size(op: Op, result: int, axis: int) -> list[Value | Axis] | None:
    """Integers and other sizes, whose product is that of a dynamic axis."""
    facts, type_ = ops.facts(op.name), op.results[result].type
    number = list(dynamic_axes(type_)).index(axis)
    if op.name in _SLICES:
        sizes = operand_groups(op)[2]
        return [sizes[number]] if len(sizes) == len(dynamic_axes(type_)) else None
    if op.name in ("memref.collapse_shape", "tensor.collapse_shape"):
        return [Axis(op.operands[0], each.value) for each in op.attributes["reassociation"][axis]]
    if facts.role in (Role.ALLOCATION, Role.EMPTY) or op.name.endswith(".expand_shape"):
        given = [operand for operand in op.operands if isinstance(operand.type, ir.IndexType)]
        if len(given) == len(dynamic_axes(type_)):
            return [given[number]]
    if facts.view is View.WHOLE or facts.role is Role.SCALAR or op.name == "bufferization.clone":
        like = op.operands[0] if len(op.operands) else None
    else:
        written = facts.writes(op)
        like = op.operands[written[result]] if result < len(written) else None
    return [Axis(like, axis)] if like is not None and is_ranked(like) else None


def equal_sizes(op: Op) -> Iterator[tuple[Axis, Axis]]:
    """The sizes without whose equality `op` is undefined."""
    role = ops.role(op)
    if role not in (Role.STRUCTURED, Role.SCALAR) and op.name != "memref.copy":
        return
    maps = indexing_maps(op) if role is Role.STRUCTURED else None
    first: dict[int, Axis] = {}
    for position, operand in enumerate(op.operands):
        for axis in range(operand.type.rank if is_ranked(operand) else 0):
            if (loop := maps[position].plain[axis] if maps else axis) is not None:
                yield first.setdefault(loop, Axis(operand, axis)), Axis(operand, axis)
