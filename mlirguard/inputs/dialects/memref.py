"""Buffers, and bufferization's ops between them and tensors."""

from __future__ import annotations

from mlirguard.inputs.dialects import scf, tensor
from mlirguard.inputs.dialects.meanings import describe, index_operands, operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import operand_groups

describe("memref", moves=True, counts=index_operands)
describe("memref", "reshape", counts=operands(1), picks_by_contents=True)
describe("memref", "load store", indices=tensor.plain_indices)
describe("memref", "cast subview", keeps_axes=True)
describe("bufferization", moves=True, counts=index_operands)
describe("bufferization", "materialize_in_destination", keeps_axes=True)

rule("memref.dim")(tensor.dim)
rule("memref.alloc", "memref.alloca")(tensor.allocate)
rule("memref.cast", "bufferization.to_tensor", "bufferization.to_buffer")(tensor.same_shape)
rule("bufferization.clone", "memref.assume_alignment", "memref.memory_space_cast")(tensor.same_shape)
rule("memref.load", "memref.store")(tensor.access)
rule("memref.subview")(tensor.slice_)
rule("memref.collapse_shape")(tensor.collapse)
rule("memref.expand_shape")(tensor.expand)
rule("memref.alloca_scope")(scf.inline)


@rule("bufferization.alloc_tensor")
def allocate_tensor(demands: Demands, op: Op) -> None:
    if copied := operand_groups(op)[1]:
        demands.forward(op.results, copied)
    else:
        tensor.allocate(demands, op)


@rule("memref.copy", "bufferization.materialize_in_destination")
def copy(demands: Demands, op: Op) -> None:
    demands.agree(demands.shape(op.operands[0]), demands.shape(op.operands[1]))
    demands.forward(op.results, op.operands)
