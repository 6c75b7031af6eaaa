"""Follows the one path that every run takes, with the numbers that constants give.

A loop with constant bounds is entered for its first and its last iteration. Whatever is met on this path
does happen.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mlirguard.bounds.accesses import apply_map, fold
from mlirguard.bounds.views import Number, Numbers, View, declared_view
from mlirguard.ir.types import DYNAMIC
from mlirguard.model.program import Block, Function, Kind, Node, Program
from mlirguard.ops import Bound, Role
from mlirguard.results import Finding

_STEPS_PER_OP = 4
_FREE_STEPS = 20_000

# Gives an op's results, or None if none is known.
_Step: TypeAlias = Callable[["SurePath", Node], Sequence[Any] | None]
_RULES: dict[str | Role, _Step] = {}


def rule(*keys: str | Role) -> Callable[[_Step], _Step]:
    """An op's own rule comes before that of its role. An op with neither is passed over."""

    def register(step: _Step) -> _Step:
        _RULES.update(dict.fromkeys(keys, step))
        return step

    return register


class PathEnds(Exception):
    """What comes next may never run."""


class SurePath:
    def __init__(self, program: Program) -> None:
        self.program = program
        # Numbers and views. What is not known is None or missing.
        self.values: dict[int, Any] = {}
        self._calls: list[Function] = []
        # The calls and the iterations that lead here.
        self.way: list[tuple[Node, int | None, int]] = []
        self._steps = self._allowance = _FREE_STEPS + _STEPS_PER_OP * len(program.nodes)
        self.findings: dict[object, Finding] = {}

    def call(self, function: Function, arguments: Sequence[Any]) -> Sequence[Any]:
        outer, self.values = self.values, dict(zip(function.parameters, arguments, strict=True))
        self._calls.append(function)
        results = self.run(function.blocks)
        self._calls.pop()
        self.values = outer
        return results

    def run(self, region: Sequence[Block]) -> Sequence[Any]:
        block, visited = region[0], set()
        while block not in visited:
            visited.add(block)
            self._steps -= len(block.nodes)
            for node in block.nodes[:-1]:
                results = (_RULES.get(node.name) or _RULES.get(node.role, SurePath.pass_over))(self, node)
                self.values.update(zip(node.results, results or [None] * len(node.results), strict=True))
            last = block.nodes[-1]
            if not last.successors and not last.ends_run:
                return [self.values.get(value) for value in last.operands]
            if last.role not in (Role.JUMP, Role.TWO_WAY_BRANCH):
                break
            flag = -1 if last.role is Role.JUMP else self.number(last.operands[0])
            if flag is None:
                break
            block, passed = last.branches()[not flag]
            self.values.update(
                zip(block.arguments, [self.values.get(value) for value in passed], strict=True)
            )
        raise PathEnds

    def pass_over(self, node: Node) -> None:
        """Some of the op's code runs unseen."""
        inside = node.walk() if self.program.may_stop else ()
        if any(inner.callee or inner.ends_run or inner.role is Role.ASSERT for inner in inside):
            raise PathEnds

    def number(self, value: int) -> Number:
        found = self.values.get(value)
        return found if isinstance(found, int) else None

    def view(self, value: int) -> View | None:
        found = self.values.get(value)
        return found if isinstance(found, View) else self.declared(value)

    def declared(self, value: int) -> View | None:
        return declared_view(self.program.type_of(value))

    def mixed(self, node: Node, attribute: str, dynamic: Sequence[int]) -> Numbers:
        rest = map(self.number, dynamic)
        return tuple(next(rest) if number == DYNAMIC else number for number in node.numbers(attribute))

    @rule(Role.SCOPE)
    def _scope(self, node: Node) -> Sequence[Any] | None:
        if node.facts.leaves and not node.facts.is_masked:
            return self.run(node.regions[0])
        self.pass_over(node)
        return None

    @rule(Role.ASSERT)
    def _assert(self, node: Node) -> None:
        if not self.number(node.operands[0]):
            raise PathEnds

    @rule(Role.CHOICE)
    def _if(self, node: Node) -> Sequence[Any] | None:
        by_flag = [self.program.kinds[value] for value in node.operands] == [Kind.FLAG]
        flag = self.number(node.operands[0]) if by_flag else None
        if flag is None:
            self.pass_over(node)
            return None
        return self.run(region) if (region := node.regions[not flag]) else None

    @rule(Role.CALL)
    def _call(self, node: Node) -> Sequence[Any] | None:
        if node.callee is None or node.callee in self._calls or self._steps < 0:
            self.pass_over(node)
            return None
        self.way.append((node, None, 0))
        results = self.call(node.callee, [self.values.get(value) for value in node.arguments()])
        self.way.pop()
        return results if len(results) == len(node.results) else None

    @rule(Role.LOOP)
    def _loop(self, node: Node) -> None:
        if not node.facts.ranges:
            self.pass_over(node)
            return
        ends = []
        for counter in node.facts.ranges(node.op):
            lower, upper, step = map(
                functools.partial(self._limit, node), ("maxsi", "minsi", "minsi"), counter[:3]
            )
            if lower is None or upper is None or step is None or step <= 0 or not counter.signed:
                self.pass_over(node)
                return
            if lower >= upper:
                return
            ends.append((lower, upper - 1 - (upper - 1 - lower) % step))
        self.values.update(dict.fromkeys(node.body.arguments))
        self._corners(node, ends)

    def _corners(self, loop: Node, ends: Sequence[tuple[int, int]], axis: int = 0) -> None:
        if axis == len(ends):
            self.run(loop.regions[0])
            return
        first, last = ends[axis]
        # Corners multiply with depth. Once the steps are spent, only the far one is visited.
        for number in dict.fromkeys((first, last) if self._steps >= 0 else (last,)):
            if number != first:
                self.pass_over(loop)
            self.values[loop.body.arguments[axis]] = number
            self.way.append((loop, loop.body.arguments[axis], number))
            self._corners(loop, ends, axis + 1)
            self.way.pop()
            if self._steps < -self._allowance:
                self.pass_over(loop)
                return

    def _limit(self, loop: Node, name: str, bound: Bound) -> Number:
        return extreme(name, apply_map(bound.map, [self.number(loop.operands[i]) for i in bound.positions]))


def extreme(name: str, numbers: Sequence[Number]) -> Number:
    return functools.reduce(functools.partial(fold, name), numbers)
