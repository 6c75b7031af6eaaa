"""Which ops state something that their operands can make false."""

from __future__ import annotations

import functools
import re
from enum import Enum, auto

from mlirguard.ir.bindings import Attribute, Op, Value, ir
from mlirguard.ir.structure import numbers, producer
from mlirguard.ir.types import DYNAMIC


class Promise(Enum):
    # nnan or ninf.
    FINITE = auto()
    # The same, beside a flag that lets a pass compute other intermediate values.
    LOOSELY_FINITE = auto()
    # nsw, nuw, nneg, disjoint or exact; or the op is poison for some numbers, as a shift is.
    NUMBERS = auto()
    # A float fits the integer that it is converted to.
    FITS = auto()
    # An alignment, distinct objects, or the sizes of a cast.
    MEMORY = auto()
    # What tiling, vectorizing and lowering leave everywhere: slices, padding, flags on indices.
    ROUTINE = auto()


_FLAG_LISTS = ("fastmath", "fastmathFlags", "overflowFlags")
_UNIT_FLAGS = ("isExact", "nonNeg", "isDisjoint")
# These keep nsw and nuw as the bits of a property.
_WRAPPING = ("llvm.add", "llvm.sub", "llvm.mul", "llvm.shl", "llvm.trunc")
_OF_INTEGERS = frozenset({"nsw", "nuw", *_UNIT_FLAGS})
_LOOSE_FLAGS = frozenset({"reassoc", "arcp", "contract", "afn", "fast"})
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui", "index.shl", "index.shrs", "index.shru")
_ALWAYS = {
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), Promise.FITS),
    **dict.fromkeys(("memref.assume_alignment", "memref.distinct_objects"), Promise.MEMORY),
    "llvm.intr.assume": Promise.NUMBERS,
    **dict.fromkeys(("ub.poison", "affine.linearize_index"), Promise.ROUTINE),
}
_ACCESSES = ("load", "store", "gather", "scatter")
_COMPUTING = ("arith.", "index.", "math.", "complex.", "vector.", "llvm.")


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
    return _of_numbers(op) if name.startswith(_COMPUTING) else None


def flags_of(op: Op) -> frozenset[str]:
    """Its fastmath, overflow and exactness flags."""
    attributes = op.attributes
    found = {name for name in _UNIT_FLAGS if name in attributes}
    for name in _FLAG_LISTS:
        if name in attributes:
            found.update(flag_words(attributes[name]))
    if op.name in _WRAPPING:
        from mlirguard.ir.properties import properties_of

        if (bits := properties_of(op).get("overflowFlags")) is not None:
            found.update(flag for bit, flag in ((1, "nsw"), (2, "nuw")) if bits.value & bit)
    return frozenset(found - {"none"} | ({"nnan", "ninf"} if "fast" in found else set()))


@functools.cache
def flag_words(flags: Attribute) -> list[str]:
    """The bindings give the cases of an enum only by their spelling."""
    return re.findall(r"\w+", str(flags).partition("<")[2])


def _of_numbers(op: Op) -> Promise | None:
    flags = flags_of(op)
    if "nnan" in flags or "ninf" in flags:
        return Promise.LOOSELY_FINITE if flags & _LOOSE_FLAGS else Promise.FINITE
    if flags & _OF_INTEGERS or (op.name in _SHIFTS and not _is_short_shift(op.operands[1])):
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
