"""The three transforms of Winograd's F(6, 3), which evaluates polynomials at seven points and at infinity."""

from __future__ import annotations

from typing import Any

import numpy as np

import mlirguard

from .code import Code, Value, is_tensor, tensor_type

_POINTS = np.array([0, 1, -1, 2, -2, 1 / 2, -1 / 2])
_TILE, _KERNEL, _WINDOW = 6, 3, 8


def _powers(count: int) -> Any:
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


# IREE's row for the point 0 has the other sign, in both of the matrices that must agree on it.
_SIGNS = np.array([-1, *[1] * (_WINDOW - 1)])[:, None]
_OTHERS = [np.delete(_POINTS, i) for i in range(len(_POINTS))]
_SCALES = np.array([*(np.prod(point - others) for point, others in zip(_POINTS, _OTHERS, strict=True)), 1])
_FILTER = _SIGNS * _powers(_KERNEL) / _SCALES[:, None]
_INPUT = _SIGNS * np.array([*([*np.poly(others)[::-1], 0] for others in _OTHERS), np.poly(_POINTS)[::-1]])
_OUTPUT = _powers(_TILE).T


def _transformed(code: Code, matrix: Any, tiles: Value, element: Any) -> Value:
    """`matrix` times each tile times its transpose. A tile is the first two axes."""
    type_, rank = tensor_type(matrix.shape, element), tiles.type.rank
    constant = code(f"arith.constant dense<{(matrix + 0.0).tolist()}> : {type_}", type_)
    for axis in (1, 0):
        sizes, summed = code.sizes(tiles), [rank if loop == axis else loop for loop in range(rank)]
        sizes[axis] = len(matrix)
        with code.generic(
            code.filled(sizes, element), None, [(tiles, summed), (constant, [axis, rank])]
        ) as body:
            value, weight, total = body.elements
            product = code(f"arith.mulf {code.converted(value, value.type, element)}, {weight} : {element}")
            body.yielded = code(f"arith.addf {total}, {product} : {element}")
        tiles = body.results[0]
    return tiles


def _is_covered(op: Any) -> bool:
    sizes = (op.attribute("output_tile_size"), op.attribute("kernel_size"))
    return sizes == (_TILE, _KERNEL) and all(is_tensor(each) and each.type.rank >= 4 for each in op.operands)


@mlirguard.expands("iree_linalg_ext.winograd.filter_transform")
def filter_transform(op: Any) -> str | None:
    if not _is_covered(op):
        return None
    code, (source, output) = Code(), op.operands
    loops = [0, 1, 2, 3] if op.attribute("kernel_dimensions") == [0, 1] else [3, 2, 0, 1]
    empty = code.empty([_KERNEL, _KERNEL, *code.sizes(output)[2:]], source.type.element_type)
    with code.generic(empty, None, [(source, loops)]) as tiles:
        tiles.yielded = tiles.elements[0]
    return code.text(_transformed(code, _FILTER, tiles.results[0], output.type.element_type))


@mlirguard.expands("iree_linalg_ext.winograd.input_transform")
def input_transform(op: Any) -> str | None:
    if not _is_covered(op):
        return None
    code, (image, output) = Code(), op.operands
    for axis, count in zip(op.attribute("image_dimensions"), code.sizes(output)[3:5], strict=True):
        covered = code.arith("addi", code.arith("muli", count, _TILE), _KERNEL - 1)
        code.require(
            code.arith("cmpi sle,", code.size(image, axis), covered), "the tiles do not cover the image"
        )
    zero = code(f"arith.constant 0.0 : {image.type.element_type}")
    with code.generic(code.empty(code.sizes(output), image.type.element_type)) as tiles:
        row, column, batch, *tile, channel = tiles.indices()
        pixel = [
            code.arith("addi", code.arith("muli", t, _TILE), i)
            for t, i in zip(tile, (row, column), strict=True)
        ]
        place = (
            [batch, *pixel, channel]
            if op.attribute("image_dimensions") == [1, 2]
            else [batch, channel, *pixel]
        )
        tiles.yielded = code.load_or(image, place, zero)
    return code.text(_transformed(code, _INPUT, tiles.results[0], output.type.element_type))


@mlirguard.expands("iree_linalg_ext.winograd.output_transform")
def output_transform(op: Any) -> str | None:
    if not _is_covered(op):
        return None
    code, (source, image) = Code(), op.operands
    tiles, axes = (
        _transformed(code, _OUTPUT, source, image.type.element_type),
        op.attribute("image_dimensions"),
    )
    for axis, count in zip(axes, code.sizes(source)[3:5], strict=True):
        is_whole = code.arith("cmpi eq,", code.size(image, axis), code.arith("muli", count, _TILE))
        code.require(is_whole, "the image is not made of whole tiles")
    with code.generic(image) as body:
        indices = body.indices()
        batch, channel = (index for axis, index in enumerate(indices) if axis not in axes)
        inside, tile = (
            [code.arith(name, indices[axis], _TILE) for axis in axes] for name in ("remui", "divui")
        )
        body.yielded = code.load(tiles, [*inside, batch, *tile, channel])
    return code.text(*body.results)
