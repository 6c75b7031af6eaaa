"""Integer ops as NumPy functions, by their names in arith and index. Sizes are small, so nothing wraps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirguard.ir.bindings import ir


def _divide_toward_zero(left: Any, right: Any) -> Any:
    return (left - np.fmod(left, right)) // right


def divide_up(left: Any, right: Any) -> Any:
    return -(-left // right)


def _below_unsigned(left: Any, right: Any) -> Any:
    return np.where((left < 0) == (right < 0), left < right, right < 0)


DIVISIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("divsi", "divui", "divs", "divu"), _divide_toward_zero),
    **dict.fromkeys(("remsi", "remui", "rems", "remu"), np.fmod),
    **dict.fromkeys(("floordivsi", "floordivs"), np.floor_divide),
    **dict.fromkeys(("ceildivsi", "ceildivui", "ceildivs", "ceildivu"), divide_up),
}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **DIVISIONS,
    **dict.fromkeys(("addi", "add"), np.add),
    **dict.fromkeys(("subi", "sub"), np.subtract),
    **dict.fromkeys(("muli", "mul"), np.multiply),
    **dict.fromkeys(("minsi", "minui", "mins", "minu"), np.minimum),
    **dict.fromkeys(("maxsi", "maxui", "maxs", "maxu"), np.maximum),
    **dict.fromkeys(("andi", "and"), np.bitwise_and),
    **dict.fromkeys(("ori", "or"), np.bitwise_or),
    **dict.fromkeys(("xori", "xor"), np.bitwise_xor),
    **dict.fromkeys(("shli", "shl"), np.left_shift),
    **dict.fromkeys(("shrsi", "shrui", "shrs", "shru"), np.right_shift),
    "select": np.where,
}
CASTS = frozenset({"index_cast", "index_castui", "extsi", "extui", "trunci", "casts", "castu"})
# In the order of arith.cmpi's predicates.
PREDICATES: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "slt": np.less,
    "sle": np.less_equal,
    "sgt": np.greater,
    "sge": np.greater_equal,
    "ult": _below_unsigned,
    "ule": lambda left, right: ~_below_unsigned(right, left),
    "ugt": lambda left, right: _below_unsigned(right, left),
    "uge": lambda left, right: ~_below_unsigned(left, right),
}
AFFINE = (
    (ir.AffineAddExpr, np.add),
    (ir.AffineMulExpr, np.multiply),
    (ir.AffineModExpr, np.mod),
    (ir.AffineFloorDivExpr, np.floor_divide),
    (ir.AffineCeilDivExpr, divide_up),
)
