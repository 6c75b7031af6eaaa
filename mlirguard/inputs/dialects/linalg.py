"""Ops on whole tensors or buffers: linalg, and torch-mlir's tm_tensor."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.inputs.dialects import memref
from mlirguard.inputs.dialects.meanings import Indices, describe, entries_of
from mlirguard.inputs.sizes.demands import Demands, Shape, rule
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op, children
from mlirguard.ir.structure import body, numbers
from mlirguard.ir.types import DYNAMIC


def _scatter_indices(op: Op) -> Indices:
    return [(op.operands[1], op.operands[2], axis) for axis in numbers(op, "dimension_map")]


describe("linalg", "yield", copies=True, keeps_signs=True)
describe("linalg", "softmax", mixes_along="dimension")
describe("tm_tensor", "scatter", indices=_scatter_indices)
describe("tm_tensor", "scan", takes_apart=True)


@rule(*entries_of("linalg"), *entries_of("tm_tensor"))
def like_its_outputs(demands: Demands, op: Op) -> None:
    demands.forward(op.results, list(op.operands)[-len(op.results) :])


rule("linalg.softmax")(memref.copy)


@rule(*ops.names(ops.Role.STRUCTURED))
def structured(demands: Demands, op: Op) -> None:
    maps = indexing_maps(op)
    extents: Shape = [None] * maps[0].dimensions
    for operand, map_ in zip(op.operands, maps, strict=True):
        for size, loop in zip(demands.shape(operand), map_.plain, strict=False):
            if loop is not None and extents[loop] is None:
                extents[loop] = size
            elif loop is not None:
                demands.agree([extents[loop]], [size])
    last = [demands.apply("subi", extent, 1) for extent in extents]
    for operand, map_ in zip(op.operands, maps, strict=True):
        ends = demands.mapped(map_, last)
        for size, loop, end in zip(demands.shape(operand), map_.plain, ends, strict=False):
            if loop is None:
                demands.at_most(demands.apply("addi", end, 1), size)
    like_its_outputs(demands, op)
    for inner in children(body(op)):
        if inner.name == "linalg.index":
            demands.numbers[inner.results[0]] = last[inner.attributes["dim"].value]
    demands.run(body(op), demands.fold("muli", [demands.apply("sgt", extent, 0) for extent in extents]))


@rule("linalg.pack", "linalg.unpack")
def pack(demands: Demands, op: Op) -> None:
    source, destination, *rest = op.operands
    packs, static = op.name == "linalg.pack", numbers(op, "static_inner_tiles")
    plain, packed = map(demands.shape, (source, destination) if packs else (destination, source))
    is_padded = len(rest) > static.count(DYNAMIC)
    tiles = demands.mixed(static, rest[is_padded:])
    outer = list(plain)
    for axis, tile in zip(numbers(op, "inner_dims_pos"), tiles, strict=True):
        demands.at_most(1, tile)
        outer[axis] = demands.apply("ceildivsi", plain[axis], tile)
        if packs and not is_padded:
            demands.agree([demands.apply("mod", plain[axis], tile)], [0])
    demands.agree(packed, ([outer[axis] for axis in numbers(op, "outer_dims_perm")] or outer) + tiles)
    demands.forward(op.results, [destination])
