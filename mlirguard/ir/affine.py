"""Affine maps and sets, decoded once, and evaluated in any domain."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from mlirguard.ir import bindings
from mlirguard.ir.bindings import Attribute, Op, ir
from mlirguard.support.records import dataclass

T = TypeVar("T")

# An operator has the name of its op in arith. Only `mod` has none.
_OPERATORS: dict[type, str] = {
    ir.AffineAddExpr: "addi",
    ir.AffineMulExpr: "muli",
    ir.AffineModExpr: "mod",
    ir.AffineFloorDivExpr: "floordivsi",
    ir.AffineCeilDivExpr: "ceildivsi",
}
_PYTHON = {
    # Python nests only 200 parentheses, and a sum may have more terms.
    "addi": "{} + {}",
    "muli": "({}) * ({})",
    "mod": "({}) % {}",
    "floordivsi": "({}) // {}",
    # The divisor is the one to negate: the lowest index has no negative.
    "ceildivsi": "-(({}) // -{})",
}


class Input(NamedTuple):
    position: int


class Binary(NamedTuple):
    operator: str
    lhs: Expression
    rhs: Expression


Expression: TypeAlias = int | Input | Binary


class Linear(NamedTuple):
    """`constant` plus the sum of `coefficient * input` over `terms`, which maps inputs to coefficients."""

    terms: dict[int, int]
    constant: int = 0

    @property
    def dimension(self) -> int | None:
        """The input that this is, if it is just that."""
        is_plain = self.constant == 0 and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if is_plain else None


@dataclass(frozen=True)
class AffineMap:
    """Inputs are the dimensions, then the symbols."""

    dimensions: int
    inputs: int
    results: tuple[Expression, ...]

    def evaluate(
        self, operands: Sequence[T], number: Callable[[int], T], combine: Callable[[str, T, T], T]
    ) -> list[T]:
        """The results, in whatever domain `number` and `combine` work in."""

        def value_of(expression: Expression) -> T:
            if isinstance(expression, Binary):
                return combine(expression.operator, value_of(expression.lhs), value_of(expression.rhs))
            return operands[expression.position] if isinstance(expression, Input) else number(expression)

        return list(map(value_of, self.results))

    @functools.cached_property
    def apply(self) -> Callable[..., tuple[Any, ...]]:
        """As a function of integers or arrays. Raises ZeroDivisionError for a divisor below 1."""
        names = [f"x{i}" for i in range(self.inputs)]
        results = "".join(f"{result}, " for result in self.evaluate(names, str, _as_python))
        # The text holds only our own names and integers. It runs several times faster than a tree walk.
        function: Callable[..., tuple[Any, ...]] = eval(
            f"lambda {', '.join(names)}: ({results})", {"positive": _positive}
        )
        return function

    @functools.cached_property
    def linear(self) -> list[Linear | None]:
        """None for a result that divides, or multiplies two inputs."""
        inputs: list[Linear | None] = [Linear({position: 1}) for position in range(self.inputs)]
        return self.evaluate(inputs, lambda number: Linear({}, number), _combine_linear)

    @functools.cached_property
    def plain(self) -> list[int | None]:
        """For each result, the input that it is, or None."""
        return [None if form is None else form.dimension for form in self.linear]

    @functools.cached_property
    def mentioned(self) -> list[list[int]]:
        """For each result, the inputs that it holds, from left to right."""
        return self.evaluate([[i] for i in range(self.inputs)], lambda _: [], lambda _, lhs, rhs: lhs + rhs)


@functools.cache
def from_bindings(affine_map: ir.AffineMap) -> AffineMap:
    dimensions = affine_map.n_dims

    def decode(expression: Any) -> Expression:
        if isinstance(expression, ir.AffineConstantExpr):
            return int(expression.value)
        if isinstance(expression, ir.AffineDimExpr):
            return Input(expression.position)
        if isinstance(expression, ir.AffineSymbolExpr):
            return Input(dimensions + expression.position)
        return Binary(_OPERATORS[type(expression)], decode(expression.lhs), decode(expression.rhs))

    return AffineMap(dimensions, affine_map.n_inputs, tuple(map(decode, affine_map.results)))


def decode_map(attribute: Attribute) -> AffineMap:
    return from_bindings(attribute.value)


@functools.cache
def decode_set(attribute: Attribute) -> tuple[AffineMap, list[bool]]:
    """The constraints of an integer set, and which of them are `== 0` and not `>= 0`."""
    # The bindings give no way from the attribute to its set.
    inputs, _, text = str(attribute).removeprefix("affine_set<").removesuffix(")>").partition(" : (")
    constraints = text.split(", ") if text else []
    results = ", ".join(constraint[: -len(" >= 0")] for constraint in constraints)
    parsed = ir.Attribute.parse(f"affine_map<{inputs} -> ({results})>", attribute.context)
    return decode_map(parsed), [constraint.endswith("== 0") for constraint in constraints]


def indexing_maps(op: Op) -> list[AffineMap]:
    """Those of a structured op, whether it spells them out or not."""
    return [from_bindings(each) for each in bindings.indexing_maps(op) or ()]


def _as_python(operator: str, lhs: str, rhs: str) -> str:
    is_safe = operator in ("addi", "muli") or (rhs.isdigit() and rhs != "0")
    return _PYTHON[operator].format(lhs, rhs if is_safe else f"positive({rhs})")


def _positive(divisor: Any) -> Any:
    if np.any(divisor <= 0):
        raise ZeroDivisionError
    return divisor


def _combine_linear(operator: str, lhs: Linear | None, rhs: Linear | None) -> Linear | None:
    if lhs is None or rhs is None:
        return None
    if operator == "addi":
        terms = {i: lhs.terms.get(i, 0) + rhs.terms.get(i, 0) for i in lhs.terms | rhs.terms}
        return Linear({i: c for i, c in terms.items() if c}, lhs.constant + rhs.constant)
    if operator != "muli" or (lhs.terms and rhs.terms):
        return None
    form, factor = (lhs, rhs.constant) if lhs.terms else (rhs, lhs.constant)
    return Linear({i: c * factor for i, c in form.terms.items() if factor}, form.constant * factor)
