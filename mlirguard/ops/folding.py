"""Integer ops on plain numbers."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

from mlirguard.ir.bindings import Attribute, ir


def wrap(number: int, width: int) -> int:
    half = 1 << width - 1
    return (number + half) % (2 * half) - half


def _divide(a: int, b: int) -> int:
    """Round toward zero."""
    return abs(a) // abs(b) * (1 - 2 * ((a < 0) != (b < 0)))


# Written without branches, so that they take NumPy's arrays too.
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": _divide,
    "remsi": lambda a, b: a - b * _divide(a, b),
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "minsi": lambda a, b: a + (b - a) * (b < a),
    "maxsi": lambda a, b: a + (b - a) * (b > a),
    "shrsi": operator.rshift,
    "mod": operator.mod,
}
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": lambda a, b: -(-a // b),
    "minui": min,
    "maxui": max,
    "shli": operator.lshift,
    "shrui": operator.rshift,
}
_ARITH = [name for name in (*_SIGNED, *_UNSIGNED) if name != "mod"]
_LLVM = {"sdiv": "divsi", "udiv": "divui", "srem": "remsi", "urem": "remui", "ashr": "shrsi", "lshr": "shrui"}

# Each binary op, by the name that arith gives it.
BINARY_OPS = {
    **{f"arith.{name}": name for name in _ARITH},
    **{f"index.{name[:-1]}": name for name in _ARITH},
    **{f"llvm.{name}": f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{f"llvm.{name}": meaning for name, meaning in _LLVM.items()},
}
CONSTANT_OPS = ("arith.constant", "index.constant", "index.bool.constant", "llvm.mlir.constant")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def divides(name: str) -> bool:
    return re.search("div|rem|mod", name) is not None


def fold(name: str, a: int, b: int, width: int) -> int | None:
    """None where the result is undefined."""
    if (b == 0 and divides(name)) or (name.startswith("sh") and not 0 <= b < width):
        return None
    if name in _SIGNED:
        return wrap(_SIGNED[name](a, b), width)
    return wrap(_UNSIGNED[name](a % (1 << width), b % (1 << width)), width)


@functools.cache
def unwrapped(name: str) -> Callable[[Any, Any], Any]:
    """A binary op or a predicate on numbers or arrays, for operands so small that no width matters."""
    if name not in PREDICATES:
        return _SIGNED.get(name.replace("ui", "si")) or _UNSIGNED[name]
    holds: Callable[[Any, Any], Any] = getattr(operator, name[-2:])
    # Without a sign, the negative numbers lie above all others.
    return (lambda a, b: holds(a, b) != ((a < 0) != (b < 0))) if name.startswith("u") else holds


def integer_of(attribute: Attribute | None, width: int) -> int | None:
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr) and width <= 64:
        return wrap(int(attribute.value), width)
    return None


def predicate_of(attribute: Attribute) -> str:
    if isinstance(attribute, ir.IntegerAttr):
        return PREDICATES[int(attribute.value)]
    words = re.findall(r"\w+", str(attribute))
    return next(predicate for predicate in PREDICATES if predicate in words)
