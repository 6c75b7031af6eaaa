"""Loops, accesses and indices by affine maps."""

from __future__ import annotations

from mlirguard.inputs.dialects import scf, tensor
from mlirguard.inputs.dialects.meanings import describe, index_operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op

describe("affine", counts=index_operands)
describe("affine", "apply min max delinearize_index linearize_index if yield", counts=None)
describe("affine", "load vector_load vector_store", moves=True)

rule("affine.for")(scf.counted_loop)
rule("affine.load", "affine.store")(tensor.access)


@rule("affine.apply", "affine.min", "affine.max")
def apply(demands: Demands, op: Op) -> None:
    results = demands.mapped(decode_map(op.attributes["map"]), demands.each(op.operands))
    demands.numbers[op.results[0]] = demands.fold("maxsi" if op.name == "affine.max" else "minsi", results)
