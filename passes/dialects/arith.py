"""Ops on flags and sizes, of arith, index and affine."""

from __future__ import annotations

from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import producer

COMPARISON = "arith.cmpi"
# What stock deallocation computes its ownership flags with.
BOOKKEEPING = frozenset(f"arith.{name}" for name in ("andi", "cmpi", "constant", "ori", "select", "xori"))
_NEVER_TRAP = BOOKKEEPING | {
    *(f"arith.{name}" for name in ("addi", "subi", "muli", "maxsi", "maxui", "minsi", "minui")),
    *(f"arith.{name}" for name in ("extsi", "extui", "trunci", "index_cast", "index_castui")),
    *(f"index.{name}" for name in ("add", "sub", "mul", "maxs", "maxu", "mins", "minu")),
    *("index.constant", "index.casts", "index.castu", "affine.apply", "affine.min", "affine.max"),
}
_DIVISIONS = frozenset(
    f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
)


def constant_of(value: Value) -> int | None:
    op = producer(value)
    if op is None or op.name not in ("arith.constant", "index.constant"):
        return None
    attribute = op.attributes["value"]
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else None


def can_speculate(op: Op) -> bool:
    """Whether it may run where the program would not have run it."""
    return op.name in _NEVER_TRAP or (op.name in _DIVISIONS and (constant_of(op.operands[1]) or 0) > 0)


def choices(op: Op) -> list[Value]:
    """Values of which the result is one."""
    return list(op.operands)[-2:] if op.name in ("arith.select", "arith.maxsi") else []


def ceilings(op: Op) -> list[Value | int]:
    """Each is at least as large as the result."""
    if op.name == "affine.min":
        return [result for result in decode_map(op.attributes["map"]).results if isinstance(result, int)]
    return list(op.operands) if op.name == "arith.minsi" else []
