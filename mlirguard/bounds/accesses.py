"""Which elements an op is certain to read or write."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mlirguard.bounds.views import Number, View
from mlirguard.ir.bindings import ir
from mlirguard.lifetimes import effects
from mlirguard.model.program import Node, Program
from mlirguard.ops import folding as integers

# The position of the memref among the operands. The indices follow it.
_INDEXED = {
    "memref.load": 0,
    "memref.store": 1,
    "memref.atomic_rmw": 1,
    "affine.load": 0,
    "affine.store": 1,
    "vector.load": 0,
    "vector.store": 1,
    "affine.vector_load": 0,
    "affine.vector_store": 1,
    "vector.transfer_read": 0,
    "vector.transfer_write": 1,
}
# Their windows may skip the last elements of an input.
_WINDOWED = ("linalg.conv", "linalg.depthwise_conv", "linalg.pooling")


class Access(NamedTuple):
    operand: int
    view: View
    starts: Sequence[Number]
    counts: Sequence[Number]


def fold(name: str, a: Number, b: Number, width: int = 64) -> Number:
    return None if a is None or b is None else integers.fold(name, a, b, width)


def apply_map(affine_map: object, operands: Sequence[Number]) -> list[Number]:
    return integers.evaluate_map(affine_map, operands, lambda number: number, fold)


def is_access(name: str) -> bool:
    return name in _INDEXED or name == "memref.copy" or name.startswith("linalg.")


def accesses(
    program: Program, node: Node, view_of: Callable[[int], View | None], number_of: Callable[[int], Number]
) -> Iterator[Access]:
    if node.name not in _INDEXED:
        yield from _whole_operands(program, node, view_of)
        return
    position = _INDEXED[node.name]
    view = view_of(node.operands[position])
    if view is None or view.buffer is None:
        return
    indices = [number_of(value) for value in node.operands[position + 1 :]]
    affine = node.name.startswith("affine.")
    starts = apply_map(node.attribute("map").value, indices) if affine else indices[: len(view.sizes)]
    counts = _lanes(program, node, view, starts) if "vector" in node.name else [1] * len(starts)
    if counts is not None:
        yield Access(node.operands[position], view, starts, counts)


def _lanes(program: Program, node: Node, view: View, starts: Sequence[Number]) -> list[Number] | None:
    """How far a vector access goes along each axis of its memref."""
    vector = program.type_of((node.results if _INDEXED[node.name] == 0 else node.operands)[0])
    element = vector.element_type
    # Elements under a byte are packed in a vector, and not in a memref.
    packed = isinstance(element, ir.IntegerType | ir.FloatType) and element.width < 8
    if vector.scalable or packed or view.element_bytes is None:
        return None
    counts: list[Number] = [1] * len(starts)
    if not node.name.startswith("vector.transfer"):
        return [*counts[vector.rank :], *vector.shape] if vector.rank <= len(counts) else None
    if node.segments()[-1]:
        return None
    axes = node.attribute("permutation_map").value.results
    for axis, lanes, in_bounds in zip(axes, vector.shape, node.attribute("in_bounds"), strict=True):
        if isinstance(axis, ir.AffineDimExpr):
            room = fold("subi", view.sizes[axis.position], starts[axis.position])
            if not in_bounds.value and (starts[axis.position] or 0) < 0:
                return None
            counts[axis.position] = lanes if in_bounds.value else fold("minsi", room, lanes)
    return counts


def _whole_operands(program: Program, node: Node, view_of: Callable[[int], View | None]) -> Iterator[Access]:
    views = {value: view_of(value) for value in program.references(node.operands)}
    if all(view is None or view.is_whole or view.buffer is None for view in views.values()):
        return
    # An op over an empty range touches nothing.
    if node.results or not all(view and all(view.sizes) for view in views.values()):
        return
    for position, operand in enumerate(node.operands):
        view = views.get(operand)
        if view and (node.name == "memref.copy" or _covers(node, position)):
            yield Access(operand, view, [0] * len(view.sizes), view.sizes)


def _covers(node: Node, position: int) -> bool:
    """Whether a linalg op visits every element of an operand."""
    if not node.regions or not node.regions[0] or len(node.body.arguments) != len(node.operands):
        return False
    maps = node.attribute("indexing_maps")
    if maps is not None and not maps[position].value.is_projected_permutation:
        return False
    if node.operands[position] in effects.written_operands(node):
        return True
    element = node.body.arguments[position]
    return not node.name.startswith(_WINDOWED) and any(element in inner.operands for inner in node.body.nodes)
