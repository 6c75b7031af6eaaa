"""Questions about a memref's type."""

from __future__ import annotations

from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.types import DYNAMIC


def dynamic_axes(type_: Type) -> list[int]:
    return [axis for axis, size in enumerate(type_.shape) if size < 0]


def contiguous(type_: Type) -> Type | None:
    """The type with the default layout that casts to `type_`, if there is one."""
    if not isinstance(type_, ir.MemRefType):
        return None
    plain = ir.MemRefType.get(type_.shape, type_.element_type, memory_space=type_.memory_space)
    if plain == type_:
        return plain
    if not isinstance(type_.layout, ir.StridedLayoutAttr):
        return None
    (strides, offset), (wanted, _) = type_.get_strides_and_offset(), plain.get_strides_and_offset()
    pairs = zip([*strides, offset], [*wanted, 0], strict=True)
    return plain if all(stated in (DYNAMIC, actual) for stated, actual in pairs) else None
