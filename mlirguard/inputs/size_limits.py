"""Refuses a tensor that is too large, before anything tries to hold it."""

from __future__ import annotations

import math
from collections.abc import Iterable

from mlirguard.ir.bindings import Module, Op, Type, ir
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.symbols import signature
from mlirguard.ir.types import dtype_of
from mlirguard.model.scope import Scope
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

DEFAULT_MAX_BYTES = 8 << 30


def refuse_huge_tensors(module: Module, entry: str, max_bytes: int) -> None:
    """Raise Unsupported if the types say that `entry` takes or makes a tensor of over `max_bytes`."""
    refuse_huge_types(Scope(module, entry), max_bytes)


def refuse_huge_types(scope: Scope, max_bytes: int) -> None:
    for position, type_ in enumerate(signature(scope.function).arguments):
        refuse_beyond(max_bytes, _static_bytes(type_), f"argument {position}, a {type_},")
    for type_, op in _first_makers(scope.ops).items():
        if (size := _static_bytes(type_)) > max_bytes:
            refuse_beyond(max_bytes, size, f"the {type_} of {describe(op)}", op)


def refuse_beyond(max_bytes: int, size: int, what: str, op: Op | None = None) -> None:
    if size > max_bytes:
        raise Unsupported(
            f"{what} takes {size:,} bytes, over the limit of {max_bytes:,}; --max-tensor-bytes raises it",
            GapKind.LIMIT,
            None if op is None else op.name,
            None if op is None else locate(op),
        )


def _first_makers(ops: Iterable[Op]) -> dict[Type, Op]:
    makers: dict[Type, Op] = {}
    for op in ops:
        for type_ in op.results.types:
            makers.setdefault(type_, op)
    return makers


def _static_bytes(type_: Type) -> int:
    """The least that a value of this type takes, if it is not empty."""
    if not isinstance(type_, ir.ShapedType) or not type_.has_rank:
        return 0
    try:
        width = dtype_of(type_).itemsize
    except Unsupported:
        width = 1
    return width * math.prod(int(size) for size in type_.shape if size >= 0)
