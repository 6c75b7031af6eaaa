"""Integer ops on plain numbers, and affine maps as trees of them."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mlirguard.ir.bindings import Attribute, ir

T = TypeVar("T")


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

_AFFINE_OPS = {
    ir.AffineAddExpr: "addi",
    ir.AffineMulExpr: "muli",
    ir.AffineModExpr: "mod",
    ir.AffineFloorDivExpr: "floordivsi",
    ir.AffineCeilDivExpr: "ceildivsi",
}


def fold(name: str, a: int, b: int, width: int) -> int | None:
    """None where the result is undefined."""
    if (b == 0 and re.search("div|rem|mod", name)) or (name.startswith("sh") and not 0 <= b < width):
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


def integer_of(attribute: Attribute, width: int) -> int | None:
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr) and width <= 64:
        return wrap(int(attribute.value), width)
    return None


def predicate_of(attribute: Attribute) -> str:
    if isinstance(attribute, ir.IntegerAttr):
        return PREDICATES[int(attribute.value)]
    words = re.findall(r"\w+", str(attribute))
    return next(predicate for predicate in PREDICATES if predicate in words)


def evaluate_map(
    affine_map: Any, operands: Sequence[T], number: Callable[[int], T], combine: Callable[[str, T, T], T]
) -> list[T]:
    """The results of an affine map, in whatever domain `number` and `combine` work in."""

    def evaluate(expression: Any) -> T:
        if isinstance(expression, ir.AffineConstantExpr):
            return number(expression.value)
        if isinstance(expression, ir.AffineDimExpr):
            return operands[int(expression.position)]
        if isinstance(expression, ir.AffineSymbolExpr):
            return operands[int(affine_map.n_dims + expression.position)]
        return combine(_AFFINE_OPS[type(expression)], evaluate(expression.lhs), evaluate(expression.rhs))

    return [evaluate(result) for result in affine_map.results]


def constraints_of(integer_set: Attribute) -> tuple[Any, list[bool]]:
    """An integer set as a map of its left-hand sides, and for each whether it is `== 0` and not `>= 0`."""
    # The bindings have no way from the attribute to the set.
    header, constraints = str(integer_set).removeprefix("affine_set<").removesuffix(">").split(" : ")
    text = f"affine_map<{header} -> {re.sub(' [>=]= 0', '', constraints)}>"
    affine_map = ir.Attribute.parse(text, integer_set.context).value
    return affine_map, [sign == "=" for sign in re.findall("([>=])= 0", constraints)]
