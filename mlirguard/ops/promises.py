"""Which ops state something that their operands can make false."""

from __future__ import annotations

from enum import Enum, auto

from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import numbers, producer
from mlirguard.ir.types import DYNAMIC


class Promise(Enum):
    # nnan or ninf.
    FINITE = auto()
    # The same, beside a flag that lets a pass compute other intermediate values.
    LOOSELY_FINITE = auto()
    # nsw, nuw, nneg or exact; or the op is poison for some numbers, as a shift is.
    NUMBERS = auto()
    # A float fits the integer that it is converted to.
    FITS = auto()
    # An alignment, distinct objects, or the sizes of a cast.
    MEMORY = auto()
    # What tiling, vectorizing and lowering leave everywhere: slices, padding, flags on indices.
    ROUTINE = auto()


_FINITE_FLAGS = ("nnan", "ninf", "<fast>")
_LOOSE_FLAGS = ("reassoc", "arcp", "contract", "afn", "<fast>")
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui", "index.shl", "index.shrs", "index.shru")
_ALWAYS = {
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), Promise.FITS),
    **dict.fromkeys(("memref.assume_alignment", "memref.distinct_objects"), Promise.MEMORY),
    **dict.fromkeys(("ub.poison", "affine.linearize_index"), Promise.ROUTINE),
}
_ACCESSES = ("load", "store", "gather", "scatter")


def promise_of(op: Op) -> Promise | None:
    """What the verifier has settled is left out."""
    name = op.name
    if name in _ALWAYS:
        return _ALWAYS[name]
    if name in ("memref.cast", "tensor.cast"):
        return Promise.MEMORY if _narrows(op.operands[0].type, op.result.type) else None
    if name in ("memref.subview", "tensor.extract_slice", "memref.expand_shape", "tensor.expand_shape"):
        return None if len(op.operands) == 1 and op.operands[0].type.has_static_shape else Promise.ROUTINE
    if name == "vector.shuffle":
        return Promise.ROUTINE if min(numbers(op, "mask")) < 0 else None
    if name.endswith(_ACCESSES):
        return Promise.MEMORY if "alignment" in op.attributes else None
    return _of_numbers(op) if name.startswith(("arith.", "index.", "math.", "complex.", "vector.")) else None


def _of_numbers(op: Op) -> Promise | None:
    attributes = op.attributes
    if "fastmath" in attributes:
        flags = str(attributes["fastmath"])
        if any(flag in flags for flag in _FINITE_FLAGS):
            return Promise.LOOSELY_FINITE if any(flag in flags for flag in _LOOSE_FLAGS) else Promise.FINITE
    if (
        "isExact" in attributes
        or "nonNeg" in attributes
        or ("overflowFlags" in attributes and "none" not in str(attributes["overflowFlags"]))
        or (op.name in _SHIFTS and not _is_short_shift(op.operands[1]))
    ):
        return Promise.ROUTINE if isinstance(op.operands[0].type, ir.IndexType) else Promise.NUMBERS
    return None


def _is_short_shift(amount: Value) -> bool:
    maker = producer(amount)
    value = maker.attributes.get("value") if maker is not None else None
    return isinstance(value, ir.IntegerAttr) and 0 <= value.value < getattr(amount.type, "width", 64)


def _narrows(source: ir.Type, result: ir.Type) -> bool:
    if not result.has_rank or not source.has_rank:
        return bool(result.has_rank)
    return any(old == DYNAMIC != new for old, new in zip(source.shape, result.shape, strict=True))
