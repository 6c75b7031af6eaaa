"""The ops of iree_linalg_ext that move elements or reduce them, on tensors and on buffers alike."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, Updates, joined, mixed


def _readable(code: Code, value: Any) -> Any:
    return code.as_tensor(value) if isinstance(value.type, ir.VectorType) else value


def _with(indices: list[Any], axis: int, index: Any) -> list[Any]:
    return [*indices[:axis], index, *indices[axis:]]


def _without(items: list[Any], axis: int) -> list[Any]:
    return items[:axis] + items[axis + 1 :]


@mlirguard.expands("iree_linalg_ext.map_store", "iree_linalg_ext.map_scatter")
def map_store(op: Any) -> str:
    source, output = op.operands
    code = Updates(output)
    source = _readable(code, source)
    with code.loops(code.sizes(source)) as indices:
        *place, is_stored = code.several(output.type.rank + 1, op.region(*indices))
        with code.only_if(is_stored):
            code.store(code.load(source, indices), 0, place)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.map_load", "iree_linalg_ext.map_gather")
def map_load(op: Any) -> str:
    code, (source, output) = Code(), op.operands
    source = _readable(code, source)
    with code.generic(output) as body:
        *place, padding = code.several(source.type.rank + 1, op.region(*body.indices()))
        body.yielded = code.load_or(source, place, padding)
    return code.text(*body.results)


def _indexed(code: Code, op: Any, whole: Any, position: list[Any]) -> tuple[list[Any], list[Any]]:
    """Where in `whole` an element of the gathered or scattered slices lies, and its mask, if any."""
    _, table, *mask, _ = op.operands
    axes = op.attribute("dimension_map")
    count = len(position) - (whole.type.rank - len(axes))
    batch, place = position[:count], [0] * len(axes) + position[count:]
    for number, axis in enumerate(axes):
        index = code.load(table, [*batch, number][: table.type.rank])
        if not isinstance(index.type, ir.IndexType):
            index = code(f"arith.index_cast {index} : {index.type} to index")
        place[axis] = index if place[axis] == 0 else code.arith("addi", place[axis], index)
    flags = [code.load(each, batch) for each in mask]
    return place, [
        code(f"arith.cmpi ne, {f}, {code(f'arith.constant 0 : {f.type}')} : {f.type}") for f in flags
    ]


@mlirguard.expands("iree_linalg_ext.gather")
def gather(op: Any) -> str:
    code, source = Code(), op.operands[0]
    with code.generic(op.operands[-1]) as body:
        place, mask = _indexed(code, op, source, body.indices())
        body.yielded = code.load_or(source, place, body.yielded, *mask) if mask else code.load(source, place)
    return code.text(*body.results)


@mlirguard.expands("iree_linalg_ext.scatter")
def scatter(op: Any) -> str:
    updates, original = op.operands[0], op.operands[-1]
    code = Updates(original)
    with code.loops(code.sizes(updates)) as indices:
        place, mask = _indexed(code, op, original, indices)
        with code.only_if(code.all_of(mask)):
            code.store(
                code(op.region(code.load(updates, indices), code.load(code.outputs[0], place))), 0, place
            )
    return code.finished()


@mlirguard.expands("iree_linalg_ext.scan")
def scan(op: Any) -> str:
    """The accumulator starts an exclusive scan, and ends as the last element of either kind."""
    source, output, accumulator = op.operands
    code, axis, is_inclusive = (
        Updates(output, accumulator),
        op.attribute("dimension"),
        op.attribute("inclusive"),
    )
    sizes = code.sizes(source)
    code.require(code.arith("cmpi sgt,", sizes[axis], 1), "what a scan of one element leaves is not defined")
    with code.loops(_without(sizes, axis)) as row:
        first = code.load(source, _with(row, axis, 0)) if is_inclusive else code.load(code.outputs[1], row)
        code.store(first, 0, _with(row, axis, 0))
        with code.loops([sizes[axis]], start=1) as (step,):
            here, before = _with(row, axis, step), _with(row, axis, code.arith("subi", step, 1))
            element = code.load(source, here if is_inclusive else before)
            total = code(op.region(code.load(code.outputs[0], before), element))
            code.store(total, 0, here)
            code.store(total, 1, row)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.arg_compare")
def arg_compare(op: Any) -> str:
    (source,), numbers, (best,), (position,), base = op.segments
    code, axis = Updates(best, position), op.attribute("dimension")
    with code.loops(code.sizes(source)) as indices:
        row, element = _without(indices, axis), code.load(source, indices)
        with code.only_if(code(op.region(element, code.load(code.outputs[0], row)))):
            number = (
                code.load(numbers[0], indices)
                if numbers
                else code.arith("addi", indices[axis], (*base, 0)[0])
            )
            if not numbers and not isinstance(position.type.element_type, ir.IndexType):
                number = code(f"arith.index_cast {number} : index to {position.type.element_type}")
            code.store(element, 0, row)
            code.store(number, 1, row)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.im2col")
def im2col(op: Any) -> str:
    code, ((source,), (output,), _, offsets, sizes, low, _, first, last, padding) = Code(), op.segments
    dynamic = iter(sizes)
    groups = [mixed(group, dynamic) for group in op.attribute("static_output_sizes")]
    offsets = mixed(op.attribute("static_offsets"), offsets)
    with code.generic(output) as body:
        indices = body.indices()
        coordinates = []
        for axis, (offset, group) in enumerate(zip(offsets, groups, strict=True)):
            index = code.arith("addi", indices[op.attribute("output_perm").index(axis)], offset)
            basis = f"({joined(group)}) : {joined(['index'] * len(group))}"
            coordinates += code.several(len(group), f"affine.delinearize_index {index} into {basis}")
        place = _in_the_image(code, op, coordinates)
        for axis, amount in enumerate(mixed(op.attribute("static_input_pad_low", []), low)):
            place[axis] = code.arith("subi", place[axis], amount)
        is_inside = []
        margins = (
            mixed(op.attribute(f"static_output_pad_{side}", []), each)
            for side, each in (("low", first), ("high", last))
        )
        for axis, (before, after) in enumerate(zip(*margins, strict=True)):
            end = code.arith("subi", code.size(output, axis), after)
            is_inside += [
                code.arith("cmpi sge,", indices[axis], before),
                code.arith("cmpi slt,", indices[axis], end),
            ]
        body.yielded = (
            code.load_or(source, place, *padding, *is_inside) if padding else code.load(source, place)
        )
    return code.text(*body.results)


def _in_the_image(code: Code, op: Any, coordinates: list[Any]) -> list[Any]:
    """`coordinates` are the batch, then the window's position, then the place in it in the filter's order."""
    batch, spatial, channels = (op.attribute(f"{name}_pos") for name in ("batch", "m", "k"))
    place = dict(zip(batch, coordinates, strict=False))
    windows, within = coordinates[len(batch) :][: len(spatial)], coordinates[len(batch) + len(spatial) :]
    axes = sorted(spatial + channels)
    place.update((axes[to], index) for to, index in zip(op.attribute("input_k_perm"), within, strict=True))
    for axis, window, stride, dilation in zip(
        spatial, windows, op.attribute("strides"), op.attribute("dilations"), strict=True
    ):
        place[axis] = code.arith(
            "addi", code.arith("muli", window, stride), code.arith("muli", place[axis], dilation)
        )
    return [place[axis] for axis in sorted(place)]
