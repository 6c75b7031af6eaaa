"""Index values as terms in isl's notation. What is not affine becomes a variable that may be anything."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from mlirguard import ops
from mlirguard.ir.affine import AffineMap
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import around, block_of, body, producer

Term: TypeAlias = int | str
# The term for a result of an op, or None.
Meaning: TypeAlias = Callable[["Terms", Op, Value], "Term | None"]

_NAME = re.compile(r"v\d+")
_NAME_IN_ANY_ITERATION = re.compile(r"[vw]\d+")
_DEEPEST = 60
# In isl's own steps, so that the answer does not depend on the machine.
_BUDGET = 20_000
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "addi": int.__add__,
    "muli": int.__mul__,
    "minsi": min,
    "maxsi": max,
}
_DIVISIONS = {"floordivsi": "floor(({}) / {})", "ceildivsi": "ceil(({}) / {})", "mod": "({}) mod {}"}


class _Variable(NamedTuple):
    # The op in whose region it gets its value.
    home: Op
    constraint: str


def home_of(value: Value) -> Op:
    return block_of(value).owner.operation


class Terms:
    def __init__(self, meanings: Mapping[str, Meaning]) -> None:
        self._meanings = meanings
        self._terms: dict[Value, Term] = {}
        self._variables: dict[str, _Variable] = {}
        self._depth = 0

    def variable(self, home: Op, constraint: str = "") -> str:
        """A new one. In `constraint`, `@` stands for it."""
        name = f"v{len(self._variables)}"
        self._variables[name] = _Variable(home, constraint.replace("@", name))
        return name

    def of(self, value: Value) -> Term:
        if value not in self._terms:
            self._depth += 1
            known = isinstance(value.type, ir.IndexType) and self._depth < _DEEPEST
            term = self._read(value) if known else None
            self._terms[value] = self.variable(home_of(value)) if term is None else term
            self._depth -= 1
        return self._terms[value]

    def _read(self, value: Value) -> Term | None:
        if (op := producer(value)) is not None:
            return self._meanings[op.name](self, op, value) if op.name in self._meanings else None
        loop = home_of(value)
        ranges = ops.facts(loop.name).ranges
        for counter, range_ in zip(body(loop).arguments, ranges(loop) if ranges else (), strict=False):
            if counter == value and range_.signed:
                return self._counter(loop, range_)
        return None

    def _counter(self, loop: Op, range_: ops.Range) -> str:
        lower, upper, (step,) = (
            self.through(loop, bound.map, [loop.operands[position] for position in bound.positions])
            for bound in range_[:3]
        )
        constraints = [f"@ >= {term}" for term in lower] + [f"@ < {term}" for term in upper]
        if isinstance(step, int) and step > 1 and len(lower) == 1:
            constraints.append(f"(@ - ({lower[0]})) mod {step} = 0")
        return self.variable(loop, " and ".join(constraints))

    def through(self, op: Op, map_: AffineMap, operands: Sequence[Value]) -> list[Term]:
        inputs = [self.of(operand) for operand in operands]
        return map_.evaluate(inputs, int, lambda name, lhs, rhs: self.combine(op, name, lhs, rhs))

    def combine(self, op: Op, operator: str, lhs: Term, rhs: Term) -> Term:
        """The operators have the names of their ops in arith. `op` is where this is computed."""
        home = op.parent
        assert home is not None
        if operator in _FOLDS and isinstance(lhs, int):
            if isinstance(rhs, int):
                return _FOLDS[operator](lhs, rhs)
            lhs, rhs = rhs, lhs
        if operator == "addi":
            return lhs if rhs == 0 else f"{lhs} + ({rhs})"
        if operator in ("minsi", "maxsi"):
            return self.variable(home, f"@ = {operator[:3]}({lhs}, {rhs})")
        if operator == "muli" and isinstance(rhs, int):
            return lhs if rhs == 1 else f"{rhs} * ({lhs})"
        if operator not in _DIVISIONS or not isinstance(rhs, int) or rhs < 1:
            return self.variable(home)
        if isinstance(lhs, int):
            return {"floordivsi": lhs // rhs, "ceildivsi": -(-lhs // rhs), "mod": lhs % rhs}[operator]
        if rhs == 1:
            return 0 if operator == "mod" else lhs
        return self.variable(home, "@ = " + _DIVISIONS[operator].format(lhs, rhs))

    def with_definitions(self, constraints: Iterable[str], mentioned: Iterable[Term]) -> list[str]:
        """`constraints`, and those on each variable that they or the `mentioned` terms lead to."""
        found = list(constraints)
        pending, seen = [*found, *map(str, mentioned)], set()
        while pending:
            for name in _NAME.findall(pending.pop()):
                if name not in seen and (constraint := self._variables[name].constraint):
                    seen.add(name)
                    found.append(constraint)
                    pending.append(constraint)
        return found

    def may_reach(self, term: Term, limit: Term) -> bool:
        return may_hold(self.with_definitions([f"{term} >= {limit}"], ()))

    def in_another_iteration(self, loop: Op, term: Term) -> str:
        """With other names for the variables that get their values inside `loop`."""

        def renamed(match: re.Match[str]) -> str:
            return f"w{match[0][1:]}" if loop in around(self._variables[match[0]].home) else match[0]

        return _NAME.sub(renamed, str(term))


def may_hold(constraints: Iterable[str]) -> bool:
    # Numbered afresh, the questions about a model's layers repeat.
    names: dict[str, str] = {}
    text = _NAME_IN_ANY_ITERATION.sub(
        lambda m: names.setdefault(m[0], f"x{len(names)}"), " and ".join(dict.fromkeys(constraints))
    )
    return not _is_empty(f"{{ [{', '.join(names.values())}] : {text} }}")


@functools.cache
def _is_empty(text: str) -> bool:
    """False also where isl gives up."""
    import islpy

    context = islpy.Context()
    context.set_max_operations(_BUDGET)
    try:
        return bool(islpy.Set.read_from_str(context, text).is_empty())
    except islpy.Error:
        return False
