"""MLIR's types as NumPy sees them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from mlirguard.ir.bindings import Type, ir
from mlirguard.support.errors import Unsupported

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

# Stands for a size, stride or offset that is known only at run time.
DYNAMIC = ir.ShapedType.get_dynamic_size()

_DTYPES: dict[str, Any] = {
    "index": np.int64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
# Their names in ml_dtypes, which a static check does not load.
_SMALL_FLOATS = {
    "bf16": "bfloat16",
    "f4E2M1FN": "float4_e2m1fn",
    **{
        f"f8{kind}": f"float8_{kind.lower()}"
        for kind in ("E3M4", "E4M3", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")
    },
}


def element_type(type_: Type) -> Type:
    """The element type of a tensor, memref or vector; a scalar type is its own."""
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def dtype_of(type_: Type) -> DType:
    """How elements are held. i1 is bool; an odd width such as i4 is sign-extended to the next size."""
    element = element_type(type_)
    if isinstance(element, ir.IntegerType) and 0 < element.width <= 64:
        if element.width == 1:
            return np.dtype(np.bool_)
        size = next(size for size in (1, 2, 4, 8) if element.width <= 8 * size)
        return np.dtype(f"{'u' if element.is_unsigned else 'i'}{size}")
    name = str(element)
    if name in _SMALL_FLOATS:
        import ml_dtypes

        found = getattr(ml_dtypes, _SMALL_FLOATS[name])
    elif (found := _DTYPES.get(name)) is None:
        raise Unsupported(f"the element type {element} is not supported")
    dtype: DType = np.dtype(found)
    return dtype


def shape_of(type_: Type) -> tuple[int | None, ...]:
    """Sizes, with None for a dynamic one. A scalar has none."""
    if not isinstance(type_, ir.ShapedType):
        return ()
    if not type_.has_rank:
        raise Unsupported(f"{type_} has no rank")
    return tuple(None if size < 0 else size for size in type_.shape)


def is_memref(type_: Type) -> bool:
    return isinstance(type_, ir.MemRefType | ir.UnrankedMemRefType)


def is_tensor(type_: Type) -> bool:
    return isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType)


def holds_floats(type_: Type) -> bool:
    """Whether its elements are real or complex floats."""
    return isinstance(element_type(type_), ir.FloatType | ir.ComplexType)


def is_float(dtype: DType) -> bool:
    """True for NumPy's own floats and for those of ml_dtypes; false for complex."""
    return dtype.kind not in "biuc"
