"""The linalg ops that have no indexing maps, as loops."""

from __future__ import annotations

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir


def _softmax(op: Op) -> list[Value]:
    source, target = op.operands
    axis, element = op.attributes["dimension"].value, source.type.element_type
    sizes = b.sizes_of(source)

    def number(constant: float) -> Value:
        return b.value("arith.constant", (), element, value=ir.FloatAttr.get(element, constant))

    def row(indices: list[b.Index]) -> None:
        def place(i: b.Index) -> list[b.Index]:
            return [*indices[:axis], i, *indices[axis + 1 :]]

        def larger(i: Value, largest: Value) -> list[Value]:
            return [b.binary("arith.maxnumf", b.load(source, place(i)), largest)]

        def add_power(i: Value, total: Value) -> list[Value]:
            power = b.value("math.exp", [b.binary("arith.subf", b.load(source, place(i)), largest)], element)
            b.store(power, target, place(i))
            return [b.binary("arith.addf", power, total)]

        def divide(i: Value) -> None:
            b.store(b.binary("arith.divf", b.load(target, place(i)), total), target, place(i))

        (largest,) = b.loop(sizes[axis], larger, [number(float("-inf"))])
        (total,) = b.loop(sizes[axis], add_power, [number(0.0)])
        b.loop(sizes[axis], divide)

    b.nest([1 if i == axis else size for i, size in enumerate(sizes)], row)
    return []


def _tiling(op: Op, packed: Value) -> tuple[list[int], list[int], list[b.Index]]:
    """The plain dimension behind each outer one, the tiled dimensions, and the tiles."""
    tiled = list(op.attributes["inner_dims_pos"])
    rank = packed.type.rank - len(tiled)
    outer = list(op.attributes["outer_dims_perm"]) if "outer_dims_perm" in op.attributes else []
    return outer or list(range(rank)), tiled, b.sizes_of(packed)[rank:]


def _pack(op: Op) -> list[Value]:
    plain, packed = op.operands[0], op.operands[1]
    padding = op.operands[2] if op.attributes["operandSegmentSizes"][2] else None
    outer, tiled, tiles = _tiling(op, packed)

    def element(indices: list[b.Index]) -> None:
        place = [indices[outer.index(dimension)] for dimension in range(len(outer))]
        inside = b.constant(1, "i1")
        for dimension, tile, inner in zip(tiled, tiles, indices[len(outer) :], strict=True):
            place[dimension] = b.binary("arith.addi", b.times(place[dimension], tile), inner)
            fits = b.compare("slt", place[dimension], b.size_of(plain, dimension))
            inside = b.binary("arith.andi", inside, fits)
        if padding is None:
            b.store(b.load(plain, place), packed, indices)
        else:
            b.branch(
                inside,
                lambda: b.store(b.load(plain, place), packed, indices),
                lambda: b.store(padding, packed, indices),
            )

    b.nest(b.sizes_of(packed), element)
    return []


def _unpack(op: Op) -> list[Value]:
    packed, plain = op.operands[0], op.operands[1]
    outer, tiled, tiles = _tiling(op, packed)

    def element(indices: list[b.Index]) -> None:
        blocks, inner = list(indices), []
        for dimension, tile in zip(tiled, tiles, strict=True):
            blocks[dimension] = b.binary("arith.divui", indices[dimension], tile)
            inner.append(b.binary("arith.remui", indices[dimension], tile))
        b.store(b.load(packed, [*(blocks[dimension] for dimension in outer), *inner]), plain, indices)

    b.nest(b.sizes_of(plain), element)
    return []


EXPANSIONS = {"linalg.softmax": _softmax, "linalg.pack": _pack, "linalg.unpack": _unpack}
