"""How much freedom a function's float ops leave to a compiler."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard.ir.bindings import Op, ir
from mlirguard.ir.types import element_type
from mlirguard.model.scope import Scope, float_bits, indexing_maps, loops_in, output_count

_MOVING_DIALECTS = ("tensor.", "memref.", "bufferization.", "scf.", "cf.", "func.", "affine.", "ml_program.")
_COMPLEX_PARTS = frozenset(f"complex.{name}" for name in ("create", "re", "im", "neg", "conj", "constant"))
_NEVER_ROUND = _COMPLEX_PARTS | {
    *(f"arith.{name}" for name in ("constant", "select", "negf", "extf", "bitcast")),
    *(f"math.{name}" for name in ("absf", "copysign")),
    *(f"vector.{name}" for name in ("load", "transfer_read", "broadcast", "extract", "insert", "shape_cast")),
    *(f"linalg.{name}" for name in ("pack", "unpack")),
}
# These round nothing, but common lowerings of them lose the sign of a zero.
_CHOOSE = frozenset(f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum"))
_ADD = frozenset({"arith.addf", "arith.subf"})
_FIX_SIGN_OF_ZERO = (
    _NEVER_ROUND | _ADD | {f"arith.{n}" for n in ("mulf", "divf", "truncf", "sitofp", "uitofp")}
)
_SUMS = frozenset({"linalg.softmax", "vector.contract", "vector.reduction", "vector.multi_reduction"})
_LOOPS = frozenset({"scf.for", "scf.while", "scf.parallel", "affine.for", "affine.parallel", "cf.cond_br"})


class Traits(NamedTuple):
    # Some op rounds a float, so correct code may give other bits.
    rounds: bool
    # Every legal form of the function gives a zero the same sign.
    fixes_sign_of_zero: bool
    # The source says what NaN and infinity give: it has no `nnan` or `ninf` flag, nor complex products.
    defines_non_finite: bool
    # The significant bits of the narrowest type in which it sums.
    fewest_bits: int


def find_traits(scope: Scope) -> Traits:
    computing = {op.name for op in scope.ops if _computes_floats(op)}
    flags = {str(op.attributes["fastmath"]) for op in scope.ops if "fastmath" in op.attributes}
    may_sum = bool(computing & _ADD) and any(map(_repeats, scope.ops))
    sums = [
        op
        for op in scope.ops
        if (op.name in _SUMS and len(op.results)) or (op.name in _ADD and _is_repeated(op))
    ]
    complex_ops = {op.name for op in scope.ops if op.name.startswith("complex.")}
    return Traits(
        rounds=bool(computing - _NEVER_ROUND - _CHOOSE) or "complex.abs" in complex_ops,
        fixes_sign_of_zero=computing <= _FIX_SIGN_OF_ZERO
        and not may_sum
        and all("<none>" in f for f in flags),
        defines_non_finite=complex_ops <= _COMPLEX_PARTS | {"complex.add", "complex.sub"}
        and not any(word in flag for flag in flags for word in ("nnan", "ninf", "<fast>")),
        fewest_bits=min((float_bits(op.results[0]) or 53 for op in sums), default=53),
    )


def _computes_floats(op: Op) -> bool:
    if op.name in ("memref.atomic_rmw", "affine.parallel"):
        return any(map(_is_inexact, op.results.types))
    if op.name == "func.call":
        # A function with no body, such as `expf`, computes where we cannot see.
        return any(map(_is_inexact, op.results.types)) and _calls_declaration(op)
    if op.name.startswith(_MOVING_DIALECTS) or (len(op.regions) and op.name != "tm_tensor.attention"):
        return False
    return op.name == "linalg.softmax" or any(map(_is_inexact, op.results.types))


def _calls_declaration(call: Op) -> bool:
    module = call.parent
    while module.name != "builtin.module":
        module = module.parent
    return not len(ir.SymbolTable(module)[call.attributes["callee"].value].regions[0].blocks)


def _is_inexact(type_: ir.Type) -> bool:
    return isinstance(element_type(type_), ir.FloatType | ir.ComplexType)


def _is_repeated(op: Op) -> bool:
    while (op := op.parent).name != "func.func":
        if _repeats(op) or op.name == "scf.reduce":
            return True
    return False


def _repeats(op: Op) -> bool:
    if (maps := indexing_maps(op)) is None:
        return op.name in _LOOPS or op.name.startswith("tm_tensor.")
    kept = {loop for map_ in maps[-output_count(op) :] for e in map_.results for loop in loops_in(e)}
    return bool(len(kept) < maps[0].n_dims)
