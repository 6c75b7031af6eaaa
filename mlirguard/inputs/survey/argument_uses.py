"""What a function does with each argument, and so which values the argument can take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from mlirguard.inputs.survey.content_flow import Flow, is_container_op, reads_contents
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.model.scope import Scope, is_shaped

_MOST_THRESHOLDS = 8


class Domain(Enum):
    """Where a float argument's values lie."""

    ANY = "any"
    POSITIVE = "positive"
    UNIT = "between 0 and 1"
    SIGNED_UNIT = "between -1 and 1"
    ABOVE_ONE = "above 1"


@dataclass
class Usage:
    is_read: bool = True
    # An index, a size or a loop's bound: integers are small and not negative.
    is_count: bool = False
    # The tensors that it indexes, each with the axis.
    indexes: list[tuple[Value, int]] = field(default_factory=list)
    is_divisor: bool = False
    is_shift: bool = False
    domain: Domain = Domain.ANY
    # Constants that it is compared with.
    thresholds: list[float] = field(default_factory=list)


_DOMAINS = {
    **dict.fromkeys(
        ("math.log", "math.log2", "math.log10", "math.log1p", "math.sqrt", "math.rsqrt", "math.powf"),
        Domain.POSITIVE,
    ),
    **dict.fromkeys(("math.asin", "math.acos", "math.atanh"), Domain.SIGNED_UNIT),
    "math.acosh": Domain.ABOVE_ONE,
}
_DIVISIONS = frozenset(
    [f"arith.{name}{sign}i" for name in ("div", "rem", "ceildiv", "floordiv") for sign in "su"]
    + [f"index.{name}{sign}" for name in ("div", "rem", "ceildiv", "floordiv") for sign in "su"]
)
_SHIFTS = frozenset({"arith.shli", "arith.shrsi", "arith.shrui", "index.shl", "index.shrs", "index.shru"})
_COMPARISONS = frozenset({"arith.cmpi", "arith.cmpf", "index.cmp"})
_CASTS = frozenset(
    f"arith.{name}" for name in ("extf", "truncf", "sitofp", "extsi", "extui", "trunci", "index_cast")
)
# Ops whose result is positive if their operands are.
_KEEP_POSITIVE = _CASTS | {"arith.addf", "arith.mulf", "arith.divf"}
# For each op that takes indices: the position of the indexed operand. The indices follow it.
_INDEXED = {"tensor.extract": 0, "memref.load": 0, "tensor.insert": 1, "memref.store": 1}


def find_usage(scope: Scope) -> list[Usage]:
    usages = [Usage(any(reads_contents(use.owner.operation) for use in a.uses)) for a in scope.arguments]
    for usage, argument in zip(usages, scope.arguments, strict=True):
        usage.is_count = isinstance(argument.type, ir.IndexType)
    flow = Flow(scope)

    def behind(values: list[Value], crosses: Callable[[Op], bool], seen: set[Value]) -> Iterator[Usage]:
        return (usages[position] for position in sorted(flow.arguments_behind(values, crosses, seen)))

    def keeps_positive(op: Op) -> bool:
        if op.name == "arith.mulf" and flow.origin(op.operands[0]) == flow.origin(op.operands[1]):
            return False
        return op.name in _KEEP_POSITIVE or is_container_op(op)

    counts, divisors, shifts, bounded, indexed, compared = (set[Value]() for _ in range(6))
    for op in scope.ops:
        name, operands = op.name, list(op.operands)
        for usage in behind(_counts(op, operands), _is_integer_arithmetic, counts):
            usage.is_count = True
        for index, place in _indices(op, operands):
            for usage in behind([index], _is_exact_arithmetic, indexed):
                usage.is_count = True
                usage.indexes.append(place)
        if name in _DIVISIONS or name == "scf.for":
            for usage in behind([operands[2 if name == "scf.for" else 1]], _moves, divisors):
                usage.is_divisor = True
        elif name in _SHIFTS:
            for usage in behind(operands[1:], _moves, shifts):
                usage.is_shift = True
        elif name in _DOMAINS and not (name == "math.powf" and _is_whole(flow.constant(operands[1]))):
            for usage in behind(operands[:1], keeps_positive, bounded):
                usage.domain = _DOMAINS[name]
        for value, thresholds in _thresholds(op, operands, flow):
            # A value that is compared again gets more thresholds, but is not followed far again.
            crosses = _moves if value not in compared else _never
            compared.add(value)
            for usage in behind([value], crosses, set()):
                usage.thresholds = list(dict.fromkeys(usage.thresholds + thresholds))[:_MOST_THRESHOLDS]
    return usages


def _counts(op: Op, operands: list[Value]) -> list[Value]:
    """The operands that say how often a loop runs, how large a tensor is or where an element lies."""
    if op.name == "scf.for":
        return operands[:3]
    if op.name in ("scf.condition", "cf.cond_br"):
        return operands[:1]
    if op.name == "scf.if" and any(inner.name == "func.call" for inner in walk(op)):
        # The test that ends a recursion.
        return operands
    if op.name in ("math.ipowi", "math.fpowi", "tensor.reshape", "memref.reshape", "tensor.gather"):
        return operands[1:]
    if is_container_op(op) or op.name.startswith(("affine.", "scf.forall", "scf.parallel")):
        return [operand for operand in operands if isinstance(operand.type, ir.IndexType)]
    return []


def _indices(op: Op, operands: list[Value]) -> Iterator[tuple[Value, tuple[Value, int]]]:
    if (position := _INDEXED.get(op.name)) is not None:
        for axis, index in enumerate(operands[position + 1 :]):
            yield index, (operands[position], axis)
    elif op.name == "tm_tensor.scatter":
        yield from ((operands[1], (operands[2], axis)) for axis in op.attributes["dimension_map"])
    elif op.name in ("tensor.gather", "tensor.scatter"):
        axes = op.attributes[f"{op.name.removeprefix('tensor.')}_dims"]
        yield from ((operands[-1], (operands[-2], axis)) for axis in axes)
    elif op.name in ("vector.gather", "vector.scatter"):
        offsets = next(operand for operand in operands[1:] if is_shaped(operand))
        yield offsets, (operands[0], operands[0].type.rank - 1)


def _thresholds(op: Op, operands: list[Value], flow: Flow) -> Iterator[tuple[Value, list[float]]]:
    if op.name in _COMPARISONS:
        for value, other in (operands, operands[::-1]):
            if (constant := flow.constant(other)) is not None and math.isfinite(constant):
                yield value, [constant]
    elif op.name == "scf.index_switch":
        yield operands[0], list(op.attributes["cases"])
    elif op.name == "cf.switch" and "case_values" in op.attributes:
        cases = op.attributes["case_values"]
        yield operands[0], [int(cases[position]) for position in range(len(cases))]


def _is_whole(number: float | None) -> bool:
    return number is not None and float(number).is_integer()


def _never(_: Op) -> bool:
    return False


def _moves(op: Op) -> bool:
    return op.name in _CASTS or is_container_op(op)


def _is_integer_arithmetic(op: Op) -> bool:
    return op.name not in ("arith.cmpf", "arith.fptosi", "arith.fptoui")


def _is_exact_arithmetic(op: Op) -> bool:
    return _is_integer_arithmetic(op) and op.name not in _COMPARISONS
