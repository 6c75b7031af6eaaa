"""The ops of iree_linalg_ext that move elements or reduce them, on tensors and on buffers alike."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, Updates, Value, joined, mixed


def _with(indices: list[Any], axis: int, index: Any) -> list[Any]:
    return [*indices[:axis], index, *indices[axis:]]


def _without(items: list[Any], axis: int) -> list[Any]:
    return items[:axis] + items[axis + 1 :]


@mlirguard.expands("iree_linalg_ext.map_store", "iree_linalg_ext.map_scatter")
def map_store(op: Any) -> str:
    source, output = op.operands
    code = Updates(output)
    source = code.readable(source)
    with code.loops(code.sizes(source)) as indices:
        *place, is_stored = code.several(output.type.rank + 1, op.region(*indices))
        with code.only_if(is_stored):
            code.store(code.load(source, indices), 0, place)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.map_load", "iree_linalg_ext.map_gather")
def map_load(op: Any) -> str:
    code, (source, output) = Code(), op.operands
    source = code.readable(source)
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


@mlirguard.expands("iree_linalg_ext.sort")
def sort(op: Any) -> str:
    """By exchanges of neighbours. Inputs on which another algorithm could give another order are invalid."""
    (sources, outputs), axis = op.segments, op.attribute("dimension")
    code = Updates(*outputs)
    sizes = code.sizes(outputs[0])

    def neighbours(row: list[Any], step: Any) -> tuple[list[list[Any]], list[list[Any]], Any]:
        """Their places, the pair in each operand, and whether the second belongs strictly first."""
        places = [_with(row, axis, code.arith("subi", step, 1)), _with(row, axis, step)]
        pairs = [[code.load(output, place) for place in places] for output in code.outputs]
        return places, pairs, _precedes(code, op, [pair[::-1] for pair in pairs])

    with code.loops(sizes) as indices:
        for number, source in enumerate(sources):
            code.store(code.load(source, indices), number, indices)
    with code.loops(_without(sizes, axis)) as row:
        with code.loops([sizes[axis]] * 2, start=1) as (_, step):
            places, pairs, is_reversed = neighbours(row, step)
            with code.only_if(is_reversed):
                for number, pair in enumerate(pairs):
                    for element, place in zip(pair[::-1], places, strict=True):
                        code.store(element, number, place)
        with code.loops([sizes[axis]], start=1) as (step,):
            _, pairs, _ = neighbours(row, step)
            if op.attribute("is_stable"):
                floats = [pair for pair in pairs if isinstance(pair[0].type, ir.FloatType)]
                may_tie = [code(f"arith.cmpf ord, {a}, {b} : {a.type}") for a, b in floats]
            else:
                may_tie = [_is_identical(code, *pair) for pair in pairs]
            is_settled = code.all_of([_precedes(code, op, pairs), code.all_of(may_tie)], "ori")
            code.require(is_settled, "the order of two elements of a sort is not defined")
    return code.finished()


def _precedes(code: Code, op: Any, pairs: list[list[Any]]) -> Any:
    """Strictly, even if the comparator holds for equal elements."""
    forward, backward = (code(op.region(*(e for pair in pairs for e in pair[::step]))) for step in (1, -1))
    return code(f"arith.cmpi ugt, {forward}, {backward} : i1")


def _is_identical(code: Code, left: Any, right: Any) -> Any:
    if isinstance(type_ := left.type, ir.FloatType):
        left, right = (code(f"arith.bitcast {each} : {type_} to i{type_.width}") for each in (left, right))
        type_ = f"i{type_.width}"
    return code(f"arith.cmpi eq, {left}, {right} : {type_}")


@mlirguard.expands("iree_linalg_ext.topk")
def topk(op: Any) -> str:
    """Each element sinks into the outputs, which start as they are given. A tie goes to the lower index."""
    source, *numbers, best, positions = op.operands
    code, axis, integer = Updates(best, positions), op.attribute("dimension"), positions.type.element_type
    with code.loops(code.sizes(source)) as indices:
        row, element = _without(indices, axis), code.load(source, indices)
        if numbers:
            number = code.load(numbers[0], indices)
        else:
            number = code(f"arith.index_cast {indices[axis]} : index to {integer}", integer)
        sinking = [element, number]
        with code.loops([code.size(best, axis)], carried=sinking) as (rank,):
            place = _with(row, axis, rank)
            held = [code.load(output, place) for output in code.outputs]
            wins, loses = code(op.region(sinking[0], held[0])), code(op.region(held[0], sinking[0]))
            is_lower = code(f"arith.cmpi slt, {sinking[1]}, {held[1]} : {integer}")
            wins_tie = code.all_of([code(f"arith.cmpi eq, {wins}, {loses} : i1"), is_lower])
            for output, moves in enumerate([wins, code.all_of([wins, wins_tie], "ori")]):
                new, old = sinking[output], held[output]
                code.store(code(f"arith.select {moves}, {new}, {old} : {old.type}"), output, place)
                sinking[output] = code(f"arith.select {moves}, {old}, {new} : {old.type}", old.type)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.fft")
def fft(op: Any) -> str | None:
    """One stage of butterflies along the last axis, with the roots of unity given."""
    (stage,), *roots, (real,), (imaginary,) = op.segments
    if stage.constant is None or not all(roots):
        return None
    code, half = Updates(real, imaginary), 2 ** (stage.constant - 1)
    *batch, length = code.sizes(real)

    def floats(name: str, left: Any, right: Any) -> Any:
        return code(f"arith.{name}f {left}, {right} : {real.type.element_type}")

    with code.loops([*batch, code.arith("divui", length, 2 * half), half]) as (*row, group, step):
        first = code.arith("addi", code.arith("muli", group, 2 * half), step)
        low, high = [*row, first], [*row, code.arith("addi", first, half)]
        (a, b), (c, d) = [code.load(r, [step]) for (r,) in roots], [code.load(o, high) for o in code.outputs]
        turned = [
            floats("sub", floats("mul", a, c), floats("mul", b, d)),
            floats("add", floats("mul", a, d), floats("mul", b, c)),
        ]
        for output, term in enumerate(turned):
            kept = code.load(code.outputs[output], low)
            code.store(floats("add", kept, term), output, low)
            code.store(floats("sub", kept, term), output, high)
    return code.finished()


@mlirguard.expands("iree_linalg_ext.custom_op")
def custom_op(op: Any) -> str:
    """Its region works on a tile of each operand, and the whole is one tile."""
    code, parameters = Code(), op.mlir.regions[0].blocks[0].arguments
    arguments = [
        value if value.type == wanted.type else code(f"tensor.cast {value} : {value.type} to {wanted.type}")
        for value, wanted in zip(op.operands, parameters, strict=True)
    ]
    *_, end = op.mlir.regions[0].blocks[0]
    results = code.several(len(end.operands), op.region(*arguments))
    return code.text(*map(Value, results, (value.type for value in end.operands)))


@mlirguard.expands("iree_linalg_ext.index")
def tile_start(op: Any) -> str:
    return "%start = arith.constant 0 : index\nreturn %start"
