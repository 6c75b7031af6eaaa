"""What a function does with each argument, and so which values the argument can take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field

from mlirguard.inputs.dialects import Domain, meaning
from mlirguard.inputs.survey.content_flow import ContentFlow, reads_contents
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import uses_of
from mlirguard.model.scope import Scope
from mlirguard.support.records import dataclass

_MOST_THRESHOLDS = 8


@dataclass
class Usage:
    is_read: bool = True
    # An index, a size or a loop's bound: integers are small and not negative.
    is_count: bool = False
    # It does say how much work there is, or where an element lies. Another `index` is only data.
    steers: bool = False
    # The tensors that it indexes, each with the axis.
    indexes: list[tuple[Value, int]] = field(default_factory=list)
    is_divisor: bool = False
    is_shift: bool = False
    domain: Domain = Domain.ANY
    # Constants that it is compared with.
    thresholds: list[float] = field(default_factory=list)


def find_usage(scope: Scope) -> list[Usage]:
    usages = [Usage(any(reads_contents(use.op) for use in uses_of(a))) for a in scope.arguments]
    for usage, argument in zip(usages, scope.arguments, strict=True):
        usage.is_count = isinstance(argument.type, ir.IndexType)
    flow = ContentFlow(scope)

    def behind(values: Iterable[Value], crosses: Callable[[Op], bool], seen: set[Value]) -> Iterator[Usage]:
        return (usages[position] for position in sorted(flow.arguments_behind(values, crosses, seen)))

    def keeps_positive(op: Op) -> bool:
        if meaning(op).multiplies and flow.origin(op.operands[0]) == flow.origin(op.operands[1]):
            return False
        return meaning(op).keeps_positive or meaning(op).moves

    counts, divisors, shifts, bounded, indexed, compared = (set[Value]() for _ in range(6))
    for op in scope.ops:
        means, operands = meaning(op), list(op.operands)
        for usage in behind(means.counts(op) if means.counts else [], _is_integer_arithmetic, counts):
            usage.is_count = usage.steers = True
        for index, container, axis in means.indices(op) if means.indices else ():
            for usage in behind([index], _is_exact_arithmetic, indexed):
                usage.is_count = usage.steers = True
                usage.indexes.append((container, axis))
        if means.divisor is not None:
            for usage in behind([operands[means.divisor]], _moves, divisors):
                usage.is_divisor = True
        elif means.shifts:
            for usage in behind(operands[1:], _moves, shifts):
                usage.is_shift = True
        elif means.domain and not any(_is_whole(flow.constant(other)) for other in operands[1:]):
            for usage in behind(operands[:1], keeps_positive, bounded):
                usage.domain = means.domain
        for value, thresholds in _thresholds(op, operands, flow):
            # A value that is compared again gets more thresholds, but is not followed far again.
            crosses = _moves if value not in compared else _never
            compared.add(value)
            for usage in behind([value], crosses, set()):
                usage.thresholds = list(dict.fromkeys(usage.thresholds + thresholds))[:_MOST_THRESHOLDS]
    return usages


def _thresholds(op: Op, operands: list[Value], flow: ContentFlow) -> Iterator[tuple[Value, list[float]]]:
    if meaning(op).compares:
        for value, other in (operands, operands[::-1]):
            if (constant := flow.constant(other)) is not None and math.isfinite(constant):
                yield value, [constant]
    elif cases := meaning(op).cases:
        yield operands[0], list(cases(op))


def _is_whole(number: float | None) -> bool:
    return number is not None and float(number).is_integer()


def _never(_: Op) -> bool:
    return False


def _moves(op: Op) -> bool:
    return meaning(op).casts or meaning(op).moves


def _is_integer_arithmetic(op: Op) -> bool:
    return not meaning(op).makes_integer_of_float


def _is_exact_arithmetic(op: Op) -> bool:
    return _is_integer_arithmetic(op) and not meaning(op).compares
