"""How many bytes a buffer takes."""

from __future__ import annotations

import math

from mlirguard.ir.bindings import Type, ir


def byte_size(type_: Type, dynamic_size: int | None = None) -> int | None:
    """The bytes of a memref's elements, with `dynamic_size` for each `?`. None if that is not known."""
    if not isinstance(type_, ir.MemRefType):
        return None
    count = 1
    for size in type_.shape:
        if size >= 0:
            count *= size
        elif dynamic_size is None:
            return None
        else:
            count *= dynamic_size
    element = _element_size(type_.element_type)
    return None if element is None else count * element


def _element_size(type_: Type) -> int | None:
    if isinstance(type_, ir.IndexType):
        return 8
    if isinstance(type_, ir.IntegerType | ir.FloatType):
        return _next_power_of_two(math.ceil(type_.width / 8))
    if isinstance(type_, ir.MemRefType):
        return 8 * (3 + 2 * type_.rank)
    if not isinstance(type_, ir.ComplexType | ir.VectorType):
        return None
    *outer, lanes = [2] if isinstance(type_, ir.ComplexType) else type_.shape or [1]
    part = _element_size(type_.element_type)
    return None if part is None else math.prod(outer) * _next_power_of_two(lanes * part)


def _next_power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()
