"""The iree_codegen and iree_vector_ext dialects."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, is_tensor, joined
from .editing import producer

mlirguard.describe(
    *(f"iree_codegen.{name}" for name in ("fusion_barrier", "index_hint")),
    "iree_vector_ext.to_layout",
    "iree_gpu.value_barrier",
    kind="identity",
)
mlirguard.describe("iree_gpu.barrier_region", kind="inline")
# Demands on a tuner, which no run sees.
mlirguard.describe("iree_codegen.smt.constraints", kind="ignored")


@mlirguard.expands("iree_codegen.swizzle_hint")
def swizzle_hint(op: Any) -> str | None:
    """It permutes a buffer's elements, which goes unseen only in one that the function makes for itself."""
    (value,) = op.operands
    origin = producer(value.mlir)
    while origin is not None and origin.name in ("memref.expand_shape", "memref.collapse_shape"):
        origin = producer(origin.operands[0])
    is_own = origin is not None and origin.name in ("memref.alloc", "memref.alloca")
    return Code().text(value) if is_own or is_tensor(value) else None


@mlirguard.expands("iree_codegen.load_from_buffer")
def load_from_buffer(op: Any) -> str:
    code = Code()
    return code.text(code.as_tensor(op.operands[0]))


@mlirguard.expands("iree_codegen.store_to_buffer")
def store_to_buffer(op: Any) -> str:
    code = Code()
    code.copy_into(*op.operands)
    return code.text()


@mlirguard.expands("iree_codegen.extract_strided_metadata")
def extract_strided_metadata(op: Any) -> str:
    code, (buffer,) = Code(), op.operands
    types = op.result_types
    results = code.several(
        len(types), f"memref.extract_strided_metadata {buffer} : {buffer.type} -> {joined(types)}"
    )
    return f"{code.text()}return {joined(results)}"


@mlirguard.expands("iree_vector_ext.transfer_gather")
def transfer_gather(op: Any) -> str:
    code, ((source,), offsets, index_vectors, (padding,), mask) = Code(), op.segments
    type_, maps = op.result_types[0], [each.value for each in op.mlir.attributes["indexing_maps"]]
    tables = [code.readable(value) for value in (*index_vectors, *mask)]
    with code.generic(code.empty(type_.shape, type_.element_type)) as body:
        indices = body.indices()
        looked_up = [
            code.load(table, _applied(code, each, indices, []))
            if isinstance(table.type, ir.ShapedType)
            else table
            for table, each in zip(tables, maps[1:], strict=True)
        ]
        steps = _applied(code, maps[0], indices, looked_up)
        place = [code.arith("addi", offset, step) for offset, step in zip(offsets, steps, strict=True)]
        body.yielded = (
            code.load_or(source, place, padding, *looked_up[-1:]) if mask else code.load(source, place)
        )
    (tensor,), start = body.results, joined([code.index(0)] * type_.rank)
    return code.text(
        code(f"vector.transfer_read {tensor}[{start}], {padding} : {tensor.type}, {type_}", type_)
    )


def _applied(code: Code, affine_map: Any, dimensions: list[Any], symbols: list[Any]) -> list[Any]:
    def value_of(result: Any) -> Any:
        if isinstance(result, ir.AffineConstantExpr):
            return code.index(result.value)
        return (dimensions if isinstance(result, ir.AffineDimExpr) else symbols)[result.position]

    return list(map(value_of, affine_map.results))
