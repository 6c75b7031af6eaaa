"""Affine maps, as Python functions of integers or of arrays of them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlirguard.ir.bindings import Attribute, Op, ir

_DIVISIONS = {
    ir.AffineModExpr: "({} % {})",
    ir.AffineFloorDivExpr: "({} // {})",
    ir.AffineCeilDivExpr: "(-(-{} // {}))",
}


class Linear(NamedTuple):
    """`constant` plus the sum of `coefficient * input` over `terms`, which maps inputs to coefficients."""

    terms: dict[int, int]
    constant: int = 0

    @property
    def dimension(self) -> int | None:
        """The input that this is, if it is just that."""
        is_plain = self.constant == 0 and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if is_plain else None


class AffineMap:
    """Inputs are the dimensions, then the symbols."""

    def __init__(self, affine_map: Any) -> None:
        self.dimensions: int = affine_map.n_dims
        self.inputs: int = affine_map.n_inputs
        self._results = list(affine_map.results)
        # None for a result that divides, or multiplies two inputs.
        self.linear = [self._linear(result) for result in self._results]
        # For each result, the input that it is, or None.
        self.plain = [None if form is None else form.dimension for form in self.linear]

    @functools.cached_property
    def apply(self) -> Callable[..., tuple[Any, ...]]:
        """Raises ZeroDivisionError for a divisor that is not positive."""
        parameters = ", ".join(f"x{i}" for i in range(self.inputs))
        results = "".join(self._source(result) + ", " for result in self._results)
        # The text holds only our own names and integers. It runs several times faster than a tree walk.
        function: Callable[..., tuple[Any, ...]] = eval(
            f"lambda {parameters}: ({results})", {"positive": _positive}
        )
        return function

    def _position(self, expression: Any) -> int:
        is_symbol = isinstance(expression, ir.AffineSymbolExpr)
        return int(expression.position) + (self.dimensions if is_symbol else 0)

    def _source(self, expression: Any) -> str:
        if isinstance(expression, ir.AffineConstantExpr):
            return f"({expression.value})"
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            return f"x{self._position(expression)}"
        lhs, rhs = self._source(expression.lhs), self._source(expression.rhs)
        if type(expression) not in _DIVISIONS:
            return f"({lhs} {'+' if isinstance(expression, ir.AffineAddExpr) else '*'} {rhs})"
        is_safe = isinstance(expression.rhs, ir.AffineConstantExpr) and expression.rhs.value > 0
        return _DIVISIONS[type(expression)].format(lhs, rhs if is_safe else f"positive({rhs})")

    def _linear(self, expression: Any) -> Linear | None:
        if isinstance(expression, ir.AffineConstantExpr):
            return Linear({}, expression.value)
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            return Linear({self._position(expression): 1})
        lhs, rhs = self._linear(expression.lhs), self._linear(expression.rhs)
        if lhs is None or rhs is None or type(expression) in _DIVISIONS:
            return None
        if isinstance(expression, ir.AffineAddExpr):
            terms = {i: lhs.terms.get(i, 0) + rhs.terms.get(i, 0) for i in lhs.terms | rhs.terms}
            return Linear({i: c for i, c in terms.items() if c}, lhs.constant + rhs.constant)
        if lhs.terms and rhs.terms:
            return None
        form, factor = (lhs, rhs.constant) if lhs.terms else (rhs, lhs.constant)
        return Linear({i: c * factor for i, c in form.terms.items() if factor}, form.constant * factor)


@functools.cache
def decode_map(attribute: Attribute) -> AffineMap:
    return AffineMap(attribute.value)


def indexing_maps(op: Op) -> list[AffineMap]:
    """Those of a structured linalg op, whether it spells them out or not."""
    from torch_mlir._mlir_libs import _mlirDialectsLinalg

    return [decode_map(attribute) for attribute in _mlirDialectsLinalg.get_indexing_maps(op)]


def decode_set(attribute: Attribute) -> tuple[AffineMap, list[bool]]:
    """The constraints of an integer set, and which of them are `== 0` and not `>= 0`."""
    # The bindings give no way from the attribute to its set.
    inputs, _, text = str(attribute).removeprefix("affine_set<").removesuffix(")>").partition(" : (")
    constraints = text.split(", ") if text else []
    results = ", ".join(constraint[: -len(" >= 0")] for constraint in constraints)
    parsed = ir.Attribute.parse(f"affine_map<{inputs} -> ({results})>", attribute.context)
    return decode_map(parsed), [constraint.endswith("== 0") for constraint in constraints]


def _positive(divisor: Any) -> Any:
    if np.any(divisor <= 0):
        raise ZeroDivisionError
    return divisor
