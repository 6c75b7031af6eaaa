"""Reads off what a function demands of its dynamic sizes and integer scalars.

What has no rule is left out. The reference has the last word on every input.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from mlirguard.inputs.sizes.solver import Expression, System
from mlirguard.ir.affine import AffineMap
from mlirguard.ir.bindings import Block, Op, Value, children
from mlirguard.ir.types import DYNAMIC
from mlirguard.model.scope import Scope, is_shaped
from mlirguard.ops.folding import unwrapped

Shape = list[Expression]
DemandRule = Callable[["Demands", Op], None]
RULES: dict[str, DemandRule] = {}
_MOST_CALLS = 200


def rule(*names: str) -> Callable[[DemandRule], DemandRule]:
    """Make a function the rule for these ops, in place of any earlier one."""

    def register(function: DemandRule) -> DemandRule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


class Demands:
    """Runs a function on expressions in place of sizes and integers, and notes what each op needs."""

    def __init__(self, scope: Scope, system: System) -> None:
        self.scope, self.system = scope, system
        self.numbers: dict[Value, Expression] = {}
        self.shapes: dict[Value, Shape] = {}
        # Of tensors that list sizes.
        self.elements: dict[Value, list[Expression]] = {}
        self.calls_left = _MOST_CALLS
        self.active_functions = {scope.function}
        self._guard: Expression = 1

    def run(self, block: Block, condition: Expression = 1) -> None:
        """What its ops demand holds only where `condition` does."""
        outer = self._guard
        self._guard = condition if outer == 1 else self.apply("muli", outer, condition)
        for op in children(block):
            if op.name in RULES:
                RULES[op.name](self, op)
        self._guard = outer

    def apply(self, operator: str, left: Expression, right: Expression) -> Expression:
        """An operator or a predicate, by its name in arith."""
        return self.system.apply(unwrapped(operator), left, right)

    def fold(self, operator: str, values: Sequence[Expression]) -> Expression:
        return functools.reduce(functools.partial(self.apply, operator), values) if values else 1

    def mapped(self, affine_map: AffineMap, inputs: Shape) -> Shape:
        return affine_map.evaluate(inputs, int, self.apply)

    def each(self, values: Iterable[Value]) -> Shape:
        return [self.numbers.get(value) for value in values]

    def mixed(self, static: Iterable[int], dynamic: Iterable[Value]) -> Shape:
        rest = iter(self.each(dynamic))
        return [next(rest, None) if size == DYNAMIC else size for size in static]

    def shape(self, value: Value) -> Shape:
        if value in self.shapes:
            return self.shapes[value]
        return self.mixed(value.type.shape, ()) if is_shaped(value) and value.type.has_rank else []

    def define(self, value: Value, shape: Shape) -> None:
        """`value` has this shape, which must agree with what its type says."""
        self.shapes.pop(value, None)
        if value.type.has_rank:
            static = self.shape(value)
            if len(static) != len(shape):
                return
            self.agree(static, shape)
            shape = [found if size is None else size for size, found in zip(static, shape, strict=True)]
        self.shapes[value] = shape
        for size in shape:
            self.at_most(0, size)
            self.system.wish_positive(size)

    def forward(self, targets: Iterable[Value], sources: Iterable[Value]) -> None:
        for target, source in zip(targets, sources, strict=False):
            if is_shaped(target):
                self.define(target, self.shape(source))
            else:
                self.numbers[target] = self.numbers.get(source)

    def require(self, condition: Expression) -> None:
        self.system.require_true(condition, self._guard)

    def agree(self, one: Shape, other: Shape) -> None:
        for left, right in zip(one, other, strict=False):
            self.system.require_equal(left, right, self._guard)

    def at_most(self, left: Expression, right: Expression) -> None:
        self.system.require_at_most(left, right, self._guard)

    def inside(self, index: Expression, size: Expression, count: int = 1) -> None:
        """A count of 0 stands for an access that may overhang."""
        self.at_most(0, index)
        self.system.require_at_most(
            self.apply("addi", index, count), size, self._guard, is_overhang=count == 0
        )
