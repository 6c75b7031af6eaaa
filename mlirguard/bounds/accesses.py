"""Which elements an op is certain to read or write."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mlirguard.bounds.views import Number, View
from mlirguard.ir.affine import AffineMap, decode_map, indexing_maps
from mlirguard.ir.bindings import ir
from mlirguard.model.program import Node, Program
from mlirguard.ops import Role, folding


class Access(NamedTuple):
    operand: int
    view: View
    starts: Sequence[Number]
    counts: Sequence[Number]


def fold(name: str, a: Number, b: Number, width: int = 64) -> Number:
    return None if a is None or b is None else folding.fold(name, a, b, width)


def apply_map(affine_map: AffineMap, operands: Sequence[Number]) -> list[Number]:
    return affine_map.evaluate(operands, lambda number: number, fold)


def accesses(
    program: Program, node: Node, view_of: Callable[[int], View | None], number_of: Callable[[int], Number]
) -> Iterator[Access]:
    position = node.facts.indexed
    if position is None:
        yield from _whole_operands(program, node, view_of)
        return
    view = view_of(node.operands[position])
    if view is None or view.buffer is None or program.has_mask(node):
        return
    indices = [number_of(value) for value in node.operands[position + 1 :]]
    affine = node.facts.has_affine_indices
    starts = apply_map(decode_map(node.attribute("map")), indices) if affine else indices[: len(view.sizes)]
    moved = program.type_of((node.results or node.operands)[0])
    counts = _lanes(node, moved, view, starts) if isinstance(moved, ir.VectorType) else [1] * len(starts)
    if counts is not None:
        yield Access(node.operands[position], view, starts, counts)


def _lanes(node: Node, vector: ir.VectorType, view: View, starts: Sequence[Number]) -> list[Number] | None:
    """How far a vector access goes along each axis of its memref."""
    element = vector.element_type
    # Elements under a byte are packed in a vector, and not in a memref.
    packed = isinstance(element, ir.IntegerType | ir.FloatType) and element.width < 8
    if vector.scalable or packed or view.element_bytes is None:
        return None
    counts: list[Number] = [1] * len(starts)
    if node.attribute("permutation_map") is None:
        return [*counts[vector.rank :], *vector.shape] if vector.rank <= len(counts) else None
    axes = decode_map(node.attribute("permutation_map")).plain
    for axis, lanes, in_bounds in zip(axes, vector.shape, node.attribute("in_bounds"), strict=True):
        if axis is not None:
            room = fold("subi", view.sizes[axis], starts[axis])
            if not in_bounds.value and (starts[axis] or 0) < 0:
                return None
            counts[axis] = lanes if in_bounds.value else fold("minsi", room, lanes)
    return counts


def _whole_operands(program: Program, node: Node, view_of: Callable[[int], View | None]) -> Iterator[Access]:
    is_copy = node.role is Role.COPY and len(node.operands) == 2
    if not is_copy and node.role is not Role.STRUCTURED:
        return
    views = {value: view_of(value) for value in program.references(node.operands)}
    if all(view is None or view.is_whole or view.buffer is None for view in views.values()):
        return
    # An op over an empty range touches nothing.
    if node.results or not all(view and all(view.sizes) for view in views.values()):
        return
    for position, operand in enumerate(node.operands):
        view = views.get(operand)
        if view and (is_copy or _covers(node, position)):
            yield Access(operand, view, [0] * len(view.sizes), view.sizes)


def _covers(node: Node, position: int) -> bool:
    """Whether a structured op visits every element of an operand."""
    if not node.regions or not node.regions[0] or len(node.body.arguments) != len(node.operands):
        return False
    maps = indexing_maps(node.op)
    if not maps or len(set(maps[position].plain) - {None}) < len(maps[position].results):
        return False
    if node.operands[position] in node.written():
        return True
    element = node.body.arguments[position]
    return any(element in inner.operands for inner in node.body.nodes)
