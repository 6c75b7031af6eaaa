"""Scalable vectors. Every engine takes vscale to be 1, so a module is rewritten to try another."""

from __future__ import annotations

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Module, Op, Type, clone, context, ir, walk
from mlirguard.ir.structure import defined_values, uses_of
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

VSCALES = (1, 2, 4)
_MULTIPLICATIONS = {"vector.vscale": "arith.muli", "llvm.intr.vscale": "llvm.mul"}
# The attribute that counts lanes along each axis of the result.
_LANE_COUNTS = {"vector.constant_mask": "mask_dim_sizes", "vector.extract_strided_slice": "sizes"}


def gives_vscale(op: Op) -> bool:
    return op.name in _MULTIPLICATIONS


def depends_on_vscale(module: Module) -> bool:
    inside = walk(module.operation)
    types = {value.type for op in inside for value in defined_values(op)}
    with context(), ir.Location.unknown():
        return any(map(gives_vscale, inside)) or any(_scaled(t, 2) != t for t in types)


def at_vscale(module: Module, vscale: int) -> Module:
    """A module that does, where vscale is 1, what `module` does under this `vscale`."""
    if vscale == 1:
        return module
    module = clone(module)
    with context(), ir.Location.unknown():
        for op in walk(module.operation):
            for value in defined_values(op):
                value.set_type(_scaled(value.type, vscale))
            for key in list(op.attributes):
                op.attributes[key] = _scaled_attribute(op.attributes[key], vscale)
            _scale_counts(op, vscale)
    try:
        module.operation.verify()
    except ir.MLIRError:
        raise Unsupported(f"the module cannot be run with vscale {vscale}", GapKind.OWN_STEP) from None
    return module


def _lane_counts(counts: list[int], vector: Type, vscale: int) -> list[int]:
    return [n * vscale if grows else n for n, grows in zip(counts, vector.scalable_dims, strict=False)]


def _scaled(type_: Type, vscale: int) -> Type:
    if isinstance(type_, ir.VectorType):
        shape = _lane_counts(list(type_.shape), type_, vscale)
        return ir.VectorType.get(shape, type_.element_type, scalable=type_.scalable_dims)
    if isinstance(type_, ir.MemRefType):
        element = _scaled(type_.element_type, vscale)
        return ir.MemRefType.get(type_.shape, element, type_.layout, type_.memory_space)
    if isinstance(type_, ir.FunctionType):
        inputs, results = ([_scaled(t, vscale) for t in side] for side in (type_.inputs, type_.results))
        return ir.FunctionType.get(inputs, results)
    return type_


def _scaled_attribute(held: Attribute, vscale: int) -> Attribute:
    if isinstance(held, ir.TypeAttr):
        return ir.TypeAttr.get(_scaled(held.value, vscale))
    if isinstance(held, ir.DenseElementsAttr) and (type_ := _scaled(held.type, vscale)) != held.type:
        return ir.DenseElementsAttr.get_splat(type_, held.get_splat_value())
    return held


def _scale_counts(op: Op, vscale: int) -> None:
    if op.name in _MULTIPLICATIONS:
        uses, type_ = uses_of(op.result), op.result.type
        with b.at(op):
            constant = "arith.constant" if isinstance(type_, ir.IndexType) else "llvm.mlir.constant"
            factor = b.value(constant, (), type_, value=ir.IntegerAttr.get(type_, vscale))
            product = b.binary(_MULTIPLICATIONS[op.name], op.clone().result, factor)
        for user, position in uses:
            user.operands[position] = product
    elif op.name in _LANE_COUNTS:
        held = op.attributes[_LANE_COUNTS[op.name]]
        counts = _lane_counts(list(map(int, held)), op.result.type, vscale)
        is_dense = isinstance(held, ir.DenseI64ArrayAttr)
        scaled = ir.DenseI64ArrayAttr.get(counts) if is_dense else b.attribute(str(counts))
        op.attributes[_LANE_COUNTS[op.name]] = scaled
    elif op.name in ("vector.scalable.extract", "vector.scalable.insert"):
        part = op.result if op.name == "vector.scalable.extract" else op.operands[0]
        if part.type.scalable:
            op.attributes["pos"] = b.attribute(f"{op.attributes['pos'].value * vscale} : i64")
    elif op.name == "llvm.shufflevector" and op.result.type.scalable:
        op.attributes["mask"] = ir.DenseI32ArrayAttr.get(list(op.attributes["mask"]) * vscale)
