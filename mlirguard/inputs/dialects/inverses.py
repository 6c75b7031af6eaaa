"""Each gives an operand for which an op has the result `y`. The others follow: constants, or else None."""

from __future__ import annotations

import math

Operand = float | None


def of_sum(y: float, a: Operand, b: Operand) -> float:
    return _quotient(y, 2) if a is None and b is None else y - (a or b or 0)


def of_difference(y: float, a: Operand, b: Operand) -> float:
    return y + (b or 0) if a is None else a - y


def of_product(y: float, a: Operand, b: Operand) -> float:
    return math.sqrt(abs(y)) if a is None and b is None else _quotient(y, a or b or 0)


def of_quotient(y: float, a: Operand, b: Operand) -> float:
    return y * (b or 1) if a is None else _quotient(a, y)


def of_left_shift(y: float, _: Operand, amount: Operand) -> float:
    return int(y) >> int(amount or 0) % 64


def of_right_shift(y: float, _: Operand, amount: Operand) -> float:
    return int(y) << int(amount or 0) % 64


def of_exclusive_or(y: float, a: Operand, b: Operand) -> float:
    return int(y) ^ int(a or b or 0)


def unchanged(y: float, *_: Operand) -> float:
    return y


def _quotient(a: float, b: float) -> float:
    if not b:
        return math.nan
    return a // b if isinstance(a, int) and isinstance(b, int) else a / b
