"""Where the elements of a memref lie in memory."""

from __future__ import annotations

import math
from typing import NamedTuple

from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import numbers
from mlirguard.ir.types import DYNAMIC
from mlirguard.results import GapKind
from mlirguard.runtime import MAX_RANK
from mlirguard.support.errors import Unsupported


class Shape(NamedTuple):
    """None stands for a dynamic value. If `dense`, even the dynamic strides follow from the sizes."""

    sizes: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    offset: int | None
    dense: bool

    @property
    def rank(self) -> int:
        return len(self.sizes)


def has_strides(type_: Type) -> bool:
    try:
        type_.get_strides_and_offset()
    except RuntimeError:
        return False
    return True


def shape_of_memref(type_: Type) -> Shape:
    if type_.rank > MAX_RANK:
        raise Unsupported(f"{type_} has more than {MAX_RANK} dimensions", GapKind.LIMIT)
    if not has_strides(type_):
        type_ = ir.MemRefType.get(type_.shape, type_.element_type, loc=ir.Location.unknown(type_.context))
    strides, offset = type_.get_strides_and_offset()
    layout = type_.layout
    dense = isinstance(layout, ir.AffineMapAttr) and layout.value == ir.AffineMap.get_identity(
        type_.rank, type_.context
    )
    return Shape(tuple(map(_known, type_.shape)), tuple(map(_known, strides)), _known(offset), dense)


def _known(value: int) -> int | None:
    return None if value == DYNAMIC else value


def subview_ranges(subview: Op) -> list[list[Value | int]]:
    """Its offsets, its sizes and its strides."""
    dynamic = iter(list(subview.operands)[1:])
    return [
        [next(dynamic) if number == DYNAMIC else number for number in numbers(subview, f"static_{name}")]
        for name in ("offsets", "sizes", "strides")
    ]


def bit_width(type_: Type) -> int:
    return 64 if isinstance(type_, ir.IndexType) else int(type_.width)


def stored_bytes(type_: Type) -> int:
    """The distance between two values of this type in memory, as LLVM lays them out."""
    if isinstance(type_, ir.IndexType | ir.IntegerType | ir.FloatType):
        return _whole_bytes(bit_width(type_))
    if isinstance(type_, ir.ComplexType):
        return 2 * stored_bytes(type_.element_type)
    if isinstance(type_, ir.VectorType):
        *rows, lanes = type_.shape or [1]
        return int(math.prod(rows)) * _whole_bytes(lanes * bit_width(type_.element_type))
    if isinstance(type_, ir.MemRefType):
        return 8 * (3 + 2 * int(type_.rank))
    if isinstance(type_, ir.UnrankedMemRefType):
        return 16
    if str(type_).startswith("!llvm.ptr"):
        return 8
    raise Unsupported(f"values of type {type_} cannot be held in memory")


def alignment_of(type_: Type) -> int:
    if isinstance(type_, ir.VectorType):
        return _whole_bytes((type_.shape or [1])[-1] * bit_width(type_.element_type))
    if isinstance(type_, ir.ComplexType):
        return stored_bytes(type_.element_type)
    return 8 if isinstance(type_, ir.ShapedType) else stored_bytes(type_)


def _whole_bytes(bits: int) -> int:
    return 1 << ((bits + 7) // 8 - 1).bit_length()


def fresh_bytes(element: Type) -> tuple[int, int]:
    """The two fills of fresh memory. Between them they are NaN, huge, and of both signs."""
    while isinstance(element, ir.VectorType | ir.ComplexType):
        element = element.element_type
    if isinstance(element, ir.FloatType):
        return (0xFF, 0x5A) if element.width >= 8 else (7, 2)
    if isinstance(element, ir.IntegerType) and element.width < 8:
        return 1, 0
    return 0x5B, 0xA4
