"""The numbers at which a program changes its behaviour: its tiles, and the thresholds of its values."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.inputs.survey.content_flow import ContentFlow
from mlirguard.ir.affine import AffineMap, decode_map
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import producer
from mlirguard.ir.types import element_type
from mlirguard.model.scope import Scope, constant_number
from mlirguard.ops import Role

_LARGEST_TILE = 1 << 16
_MOST_IDLE = 2
_MOST_STEPS_BACK = 8
_MOST_THRESHOLDS = 64


def find_tiles(source: Scope, compiled: Scope) -> list[int]:
    """Steps and widths come before other numbers, and those that the pipeline brought in before the rest."""
    ranks: dict[int, tuple[bool, bool]] = {}
    old = list(_tiles(source))
    known = {abs(number) for number, _ in old}
    for number, is_step in (*_tiles(compiled), *old):
        if 1 < (tile := abs(number)) <= _LARGEST_TILE:
            ranks[tile] = min(ranks.get(tile, (True, True)), (not is_step, tile in known))
    ranked = sorted(ranks, key=ranks.__getitem__)
    # Most of the source's other numbers have nothing to do with its sizes.
    idle = [tile for tile in ranked if all(ranks[tile])][_MOST_IDLE:]
    return [tile for tile in ranked if tile not in idle]


def _tiles(scope: Scope) -> Iterator[tuple[int, bool]]:
    """Each number, and whether it is a step, a width or a modulus."""
    for op in scope.ops:
        yield from _bounds(op)
        if ops.role(op) is Role.SCALAR:
            yield from ((number, False) for number in _numbers_of(op) if isinstance(number, int))
            if (divisor := meaning(op).divisor) and isinstance(
                n := constant_number(op.operands[divisor]), int
            ):
                yield n, True
            if meaning(op).shifts and isinstance(n := constant_number(op.operands[1]), int) and 0 < n < 16:
                yield 1 << n, False
            yield from ((limit, False) for limit in _limits_of_narrowed_index(op))
        elif cases := meaning(op).cases:
            yield from ((case, False) for case in cases(op))
        for type_ in op.results.types:
            if isinstance(type_, ir.ShapedType) and type_.has_rank:
                yield from ((size, isinstance(type_, ir.VectorType)) for size in type_.shape)


def find_seams(source: Scope, compiled: Scope) -> list[int]:
    """Where the pipeline cut a loop, or singled an index out. The steps of tiles are not among them."""
    old, new = (list(_places(scope)) for scope in (source, compiled))
    known = {number for number, _ in old} | {number for number, is_step in new if is_step}
    return list(dict.fromkeys(number for number, _ in new if number not in known))


def _places(scope: Scope) -> Iterator[tuple[int, bool]]:
    for op in scope.ops:
        yield from _bounds(op)
        if meaning(op).compares and isinstance(op.operands[0].type, ir.IndexType):
            yield from ((int(number), False) for number in _numbers_of(op))


def _bounds(op: Op) -> Iterator[tuple[int, bool]]:
    """The numbers in the ranges of a loop, and whether each is a step."""
    ranges = ops.facts(op.name).ranges
    for span in ranges(op) if ranges else ():
        for bound in (span.step, span.lower, span.upper):
            given = (constant_number(op.operands[position]) for position in bound.positions)
            for number in (*given, *_numbers_in(bound.map)):
                if isinstance(number, int):
                    yield number, bound is span.step


def _limits_of_narrowed_index(op: Op) -> list[int]:
    """Where a size or a counter wraps, with a sign and without."""
    if len(op.operands) != 1 or not isinstance(op.operands[0].type, ir.IndexType):
        return []
    narrow = (type_.width for type_ in op.results.types if isinstance(type_, ir.IntegerType))
    return [limit for width in narrow for limit in (1 << width, 1 << (width - 1))]


def _numbers_in(affine_map: AffineMap) -> list[int]:
    nothing: list[list[int]] = [[]] * affine_map.inputs
    results = affine_map.evaluate(nothing, lambda number: [number], lambda _, lhs, rhs: lhs + rhs)
    return [number for result in results for number in result]


def _numbers_of(op: Op) -> list[float]:
    numbers: list[float] = [n for n in map(constant_number, op.operands) if n is not None]
    if isinstance(attribute := op.attributes.get("map"), ir.AffineMapAttr):
        numbers += _numbers_in(decode_map(attribute))
    return numbers


def find_thresholds(scope: Scope) -> list[float]:
    """Values of arguments at which a comparison tips, and then the other constants that they may meet.

    Those of integers are of type `int`. Which argument each is for is not told.
    """
    flow = ContentFlow(scope)
    tipping: list[float] = []
    others: list[float] = []
    for op in scope.ops:
        means = meaning(op)
        if means.cases:
            tipping += [n for case in means.cases(op) for n in _solved(flow, op.operands[0], case)]
        elif means.compares or means.clamps:
            for bound in filter(_is_finite, map(flow.constant, op.operands)):
                assert bound is not None
                varying = (operand for operand in op.operands if flow.constant(operand) is None)
                tipping += [n for operand in varying for n in _solved(flow, operand, bound)]
        elif ops.role(op) is Role.SCALAR:
            others += _numbers_of(op)
    # By their text, since 1 equals 1.0.
    return list({repr(n): n for n in (*tipping, *others) if _is_finite(n)}.values())[:_MOST_THRESHOLDS]


def _solved(flow: ContentFlow, value: Value, target: float, steps: int = _MOST_STEPS_BACK) -> Iterator[float]:
    """`target`, and what each value behind `value` must be for it to equal that."""
    is_float = isinstance(element_type(value.type), ir.FloatType)
    yield float(target) if is_float else round(target)
    op = producer(flow.origin(value))
    if op is None or not steps:
        return
    means, operands = meaning(op), list(op.operands)
    if means.casts or means.clamps or means.makes_integer_of_float:
        yield from _solved(flow, operands[0], target, steps - 1)
    elif means.undo is not None:
        constants = [flow.constant(operand) for operand in operands]
        with np.errstate(all="ignore"):
            found = means.undo(target, *constants)
        for operand, constant in zip(operands, constants, strict=True):
            if constant is None and _is_finite(found):
                yield from _solved(flow, operand, found, steps - 1)


def _is_finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)
