"""Follows the one path that every run takes, with the numbers that constants give.

A loop with constant bounds is entered for its first and its last iteration. Whatever is met on this path
does happen.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from mlirguard.bounds.accesses import apply_map, fold
from mlirguard.bounds.views import Number, Numbers
from mlirguard.lifetimes import effects
from mlirguard.model.program import CALLS, Block, Function, Kind, Node, Program, nested, split
from mlirguard.ops import folding as integers
from mlirguard.ops.folding import wrap

_STEPS_PER_OP = 4
_FREE_STEPS = 20_000


class PathEnds(Exception):
    """What comes next may never run."""


class SurePath:
    def __init__(self, program: Program) -> None:
        self._program = program
        # Numbers and views. What is not known is None or missing.
        self._values: dict[int, Any] = {}
        self._calls: list[Function] = []
        # The calls and the iterations that lead here.
        self._way: list[tuple[Node, int | None, int]] = []
        self._steps = self._allowance = _FREE_STEPS + _STEPS_PER_OP * len(program.nodes)
        self._may_end = any(map(self._ends_run, program.nodes))
        self._rules: dict[str, Callable[[Node], Sequence[Any] | None]] = {
            **dict.fromkeys(integers.CONSTANT_OPS, self._constant),
            **dict.fromkeys(integers.BINARY_OPS, self._binary),
            **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), self._affine),
            **dict.fromkeys(
                ("scf.for", "scf.parallel", "scf.forall", "affine.for", "affine.parallel"), self._loop
            ),
            **dict.fromkeys(
                ("scf.execute_region", "memref.alloca_scope"), lambda node: self._run(node.regions[0])
            ),
            **dict.fromkeys(CALLS, self._call),
            "arith.cmpi": self._compare,
            "arith.index_cast": self._index_cast,
            "arith.select": self._select,
            "cf.assert": self._assert,
            "scf.if": self._if,
        }

    def call(self, function: Function, arguments: Sequence[Any]) -> Sequence[Any]:
        outer, self._values = self._values, dict(zip(function.parameters, arguments, strict=True))
        self._calls.append(function)
        results = self._run(function.blocks)
        self._calls.pop()
        self._values = outer
        return results

    def _run(self, region: Sequence[Block]) -> Sequence[Any]:
        block, visited = region[0], set()
        while block not in visited:
            visited.add(block)
            self._steps -= len(block.nodes)
            for node in block.nodes[:-1]:
                results = self._rules.get(node.name, self._pass_over)(node)
                self._values.update(zip(node.results, results or [None] * len(node.results), strict=True))
            last = block.nodes[-1]
            if not last.successors:
                return [self._values.get(value) for value in last.operands]
            if last.name not in ("cf.br", "cf.cond_br"):
                break
            flag = -1 if last.name == "cf.br" else self._number(last.operands[0])
            if flag is None:
                break
            block, passed = effects.branch_operands(last)[not flag]
            self._values.update(
                zip(block.arguments, [self._values.get(value) for value in passed], strict=True)
            )
        raise PathEnds

    def _ends_run(self, node: Node) -> bool:
        external = node.name in CALLS and node.callee is None
        return node.name == "cf.assert" or (
            external and self._program.callee_name(node) in effects.NOT_RETURNING
        )

    def _pass_over(self, node: Node) -> None:
        """Some of the op's code runs unseen."""
        if self._may_end and (node.regions or node.name in CALLS):
            inside = [node, *(inner for region in node.regions for inner in nested(region))]
            if any(inner.callee or self._ends_run(inner) for inner in inside):
                raise PathEnds

    def _number(self, value: int) -> Number:
        found = self._values.get(value)
        return found if isinstance(found, int) else None

    def _mixed(self, node: Node, attribute: str, dynamic: Sequence[int]) -> Numbers:
        rest = map(self._number, dynamic)
        return tuple(
            next(rest) if number == effects.DYNAMIC else number for number in node.numbers(attribute)
        )

    def _width(self, node: Node) -> int | None:
        """Of the result, if that is an integer."""
        result = node.results[0]
        return (
            self._program.widths[result] if self._program.kinds[result] in (Kind.FLAG, Kind.INTEGER) else None
        )

    def _constant(self, node: Node) -> list[Number]:
        width = self._width(node)
        return [width and integers.integer_of(node.attribute("value"), width)]

    def _binary(self, node: Node) -> list[Number]:
        width = self._width(node)
        a, b = map(self._number, node.operands)
        return [width and fold(integers.BINARY_OPS[node.name], a, b, width)]

    def _compare(self, node: Node) -> list[Number]:
        a, b = map(self._number, node.operands)
        if a is None or b is None:
            return [None]
        predicate = integers.predicate_of(node.attribute("predicate"))
        modulus = 1 << self._program.widths[node.operands[0]]
        pair = (a % modulus, b % modulus) if predicate[0] == "u" else (a, b)
        return [-getattr(operator, predicate.lstrip("su"))(*pair)]

    def _index_cast(self, node: Node) -> list[Number]:
        number = self._number(node.operands[0])
        return [number and wrap(number, self._program.widths[node.results[0]])]

    def _select(self, node: Node) -> list[Any]:
        flag = self._number(node.operands[0])
        return [None if flag is None else self._values.get(node.operands[1 if flag else 2])]

    def _affine(self, node: Node) -> list[Number]:
        numbers = apply_map(node.attribute("map").value, [self._number(value) for value in node.operands])
        return [_extreme("maxsi" if node.name == "affine.max" else "minsi", numbers)]

    def _assert(self, node: Node) -> None:
        if not self._number(node.operands[0]):
            raise PathEnds

    def _if(self, node: Node) -> Sequence[Any] | None:
        flag = self._number(node.operands[0])
        if flag is None:
            self._pass_over(node)
            return None
        return self._run(region) if (region := node.regions[not flag]) else None

    def _call(self, node: Node) -> Sequence[Any] | None:
        if node.callee is None or node.callee in self._calls or self._steps < 0:
            self._pass_over(node)
            return None
        self._way.append((node, None, 0))
        results = self.call(node.callee, [self._values.get(value) for value in effects.call_arguments(node)])
        self._way.pop()
        return results if len(results) == len(node.results) else None

    def _loop(self, node: Node) -> None:
        ends = []
        for lower, upper, step in zip(*self._loop_bounds(node), strict=True):
            if lower is None or upper is None or step is None or step <= 0 or node.attribute("unsignedCmp"):
                self._pass_over(node)
                return
            if lower >= upper:
                return
            ends.append((lower, upper - 1 - (upper - 1 - lower) % step))
        self._values.update(dict.fromkeys(node.body.arguments))
        self._corners(node, ends)

    def _corners(self, loop: Node, ends: Sequence[tuple[int, int]], axis: int = 0) -> None:
        if axis == len(ends):
            self._run(loop.regions[0])
            return
        first, last = ends[axis]
        # Corners multiply with depth. Once the steps are spent, only the far one is visited.
        for number in dict.fromkeys((first, last) if self._steps >= 0 else (last,)):
            if number != first:
                self._pass_over(loop)
            self._values[loop.body.arguments[axis]] = number
            self._way.append((loop, loop.body.arguments[axis], number))
            self._corners(loop, ends, axis + 1)
            self._way.pop()
            if self._steps < -self._allowance:
                self._pass_over(loop)
                return

    def _loop_bounds(self, node: Node) -> list[Sequence[Number]]:
        """The lower bounds, the upper bounds and the steps."""
        numbers = [self._number(value) for value in node.operands]
        if node.name == "scf.for":
            return [[number] for number in numbers[:3]]
        if node.name == "affine.parallel":
            count = node.attribute("lowerBoundsMap").value.n_inputs
            sides = (("lower", "maxsi", numbers[:count]), ("upper", "minsi", numbers[count:]))
            bounds: list[Sequence[Number]] = []
            for side, name, operands in sides:
                results = apply_map(node.attribute(f"{side}BoundsMap").value, operands)
                bounds.append(
                    [_extreme(name, group) for group in split(results, node.numbers(f"{side}BoundsGroups"))]
                )
            return [*bounds, [step.value for step in node.attribute("steps")]]
        groups = node.segments()
        if node.name == "scf.forall":
            names = ("staticLowerBound", "staticUpperBound", "staticStep")
            return [self._mixed(node, name, group) for name, group in zip(names, groups, strict=False)]
        lower, upper, *rest = ([self._number(value) for value in group] for group in groups)
        if node.name == "scf.parallel":
            return [lower, upper, rest[0]]
        return [
            [_extreme("maxsi", apply_map(node.attribute("lowerBoundMap").value, lower))],
            [_extreme("minsi", apply_map(node.attribute("upperBoundMap").value, upper))],
            [node.attribute("step").value],
        ]


def _extreme(name: str, numbers: Sequence[Number]) -> Number:
    return functools.reduce(functools.partial(fold, name), numbers)
