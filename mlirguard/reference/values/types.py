"""What the interpreter needs to know of a type, decoded once."""

from __future__ import annotations

import functools
import re
from dataclasses import replace
from typing import Literal

import numpy as np

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.types import DType, dtype_of, is_float, is_memref, is_tensor
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

Kind = Literal["scalar", "vector", "tensor", "memref", "handle"]
_OBJECT = np.dtype(object)
_HANDLES = re.compile(r"!llvm\.ptr|!gpu\.async\.token|!async\..*|!tosa\.shape<\d+>")


@dataclass(frozen=True, eq=False)
class ValueType:
    mlir: Type
    kind: Kind
    # None stands for a dynamic size; an unranked type has no sizes.
    shape: tuple[int | None, ...]
    dtype: DType
    # Bits of one scalar element.
    width: int
    ranked: bool = True
    # The sizes of each element of a memref of vectors.
    element_shape: tuple[int, ...] = ()

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """The static sizes, which for a vector are all of them."""
        return tuple(size for size in self.shape if size is not None)

    @functools.cached_property
    def is_float(self) -> bool:
        return self.dtype != _OBJECT and is_float(self.dtype)

    @functools.cached_property
    def is_four_bit_float(self) -> bool:
        return self.dtype.name.startswith("float4")

    @functools.cached_property
    def has_spare_bits(self) -> bool:
        """It has fewer bits than the dtype that holds it."""
        return self.width < 8 * self.dtype.itemsize

    @functools.cached_property
    def is_narrow_integer(self) -> bool:
        return self.dtype.kind in "biu" and self.has_spare_bits

    @functools.cached_property
    def wide_dtype(self) -> DType:
        if self.dtype.kind == "c":
            return np.dtype(np.complex128)
        return np.dtype(np.float64) if self.is_float else self.dtype

    @functools.cached_property
    def element(self) -> ValueType:
        return replace(self, kind="scalar", shape=(), element_shape=())

    @functools.cached_property
    def layout(self) -> tuple[int, list[int]] | None:
        """The offset and strides in a memref type, which may be DYNAMIC; None for the default layout."""
        if not self.ranked:
            return None
        layout = self.mlir.layout
        if isinstance(layout, ir.AffineMapAttr):
            with layout.context:
                if layout.value == ir.AffineMap.get_identity(len(self.shape)):
                    return None
        try:
            strides, offset = self.mlir.get_strides_and_offset()
        except RuntimeError:
            # A tiled layout, say. No view can be taken of one, so nothing can tell it from the default.
            return None
        return offset, list(strides)

    def admits(self, shape: tuple[int, ...]) -> bool:
        if not self.ranked:
            return True
        return len(shape) == len(self.shape) and all(
            static in (None, size) for static, size in zip(self.shape, shape, strict=True)
        )


@functools.cache
def decode_type(type_: Type) -> ValueType:
    if isinstance(type_, ir.FunctionType) or _HANDLES.fullmatch(str(type_)):
        return ValueType(type_, "handle", (), _OBJECT, 64)
    if not isinstance(type_, ir.ShapedType):
        dtype = dtype_of(type_)
        width = type_.width if isinstance(type_, ir.IntegerType | ir.FloatType) else 8 * dtype.itemsize
        return ValueType(type_, "scalar", (), dtype, width)
    kind: Kind = "memref" if is_memref(type_) else "tensor" if is_tensor(type_) else "vector"
    element = decode_type(type_.element_type)
    if kind != "memref" and element.kind != "scalar":
        raise Unsupported(f"the type {type_} is not supported")
    # vscale is 1, so a scalable dimension has its base size.
    shape = tuple(None if size < 0 else size for size in type_.shape) if type_.has_rank else ()
    dtype = _OBJECT if element.kind == "memref" else element.dtype
    element_shape = element.sizes if element.kind == "vector" else ()
    return ValueType(type_, kind, shape, dtype, element.width, type_.has_rank, element_shape)
