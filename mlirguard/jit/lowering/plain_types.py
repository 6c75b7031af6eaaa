"""Gives a module the types of a machine whose vscale is 1, and which has one memory space."""

from __future__ import annotations

from mlirguard.ir.bindings import Module, Type, ir, walk
from mlirguard.ir.structure import defined_values
from mlirguard.jit.memrefs import has_strides
from mlirguard.jit.summary import Summary

VSCALE_IS_ONE = "vscale is 1"


def is_scalable(type_: Type) -> bool:
    return isinstance(type_, ir.VectorType) and type_.scalable


def scalable_assumptions(summary: Summary) -> list[str]:
    is_used = summary.has_type(is_scalable) or summary.has("vector.vscale", "llvm.intr.vscale")
    return [VSCALE_IS_ONE] * is_used


def plain_type(type_: Type) -> Type:
    """A layout that has no strides goes too: such a memref has no views to show it."""
    if isinstance(type_, ir.VectorType):
        return ir.VectorType.get(type_.shape, type_.element_type)
    if isinstance(type_, ir.MemRefType):
        layout = type_.layout if has_strides(type_) else None
        return ir.MemRefType.get(type_.shape, plain_type(type_.element_type), layout)
    if isinstance(type_, ir.UnrankedMemRefType):
        return ir.Type.parse(f"memref<*x{plain_type(type_.element_type)}>")
    if isinstance(type_, ir.FunctionType):
        return ir.FunctionType.get(list(map(plain_type, type_.inputs)), list(map(plain_type, type_.results)))
    return type_


def make_types_plain(module: Module) -> None:
    for op in walk(module.operation):
        for value in defined_values(op):
            value.set_type(plain_type(value.type))
        for key in list(op.attributes):
            held = op.attributes[key]
            if isinstance(held, ir.TypeAttr):
                op.attributes[key] = ir.TypeAttr.get(plain_type(held.value))
            elif isinstance(held, ir.DenseElementsAttr) and is_scalable(held.type):
                lane = held.get_splat_value()
                op.attributes[key] = ir.DenseElementsAttr.get_splat(plain_type(held.type), lane)
