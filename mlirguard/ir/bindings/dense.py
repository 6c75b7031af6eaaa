"""Lets the bindings hand out a dense attribute of complex numbers, where they would raise `TypeError`."""

from __future__ import annotations

from torch_mlir import ir
from torch_mlir._mlir_libs import _mlir


def admit_complex_elements(context: ir.Context) -> None:
    sample = ir.Attribute.parse("dense<0> : tensor<i8>", context)
    _mlir.register_type_caster(sample.typeid, replace=True)(_cast)


def _cast(attribute: ir.Attribute) -> ir.Attribute:
    element = attribute.type.element_type
    if isinstance(element, ir.IntegerType | ir.IndexType):
        return ir.DenseIntElementsAttr(attribute)
    is_real = isinstance(element, ir.FloatType)
    return (ir.DenseFPElementsAttr if is_real else ir.DenseElementsAttr)(attribute)
