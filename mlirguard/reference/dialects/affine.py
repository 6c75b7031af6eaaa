"""The affine dialect."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from mlirguard.ir.affine import AffineMap, decode_set
from mlirguard.ir.types import DYNAMIC
from mlirguard.reference.checks import defined, fail, integers, require
from mlirguard.reference.control import as_result, conditional
from mlirguard.reference.dialects import memref, vector_memory
from mlirguard.reference.dialects.arith import ATOMIC_KINDS
from mlirguard.reference.dialects.scf import iterate, loop_ranges, parallel_points
from mlirguard.reference.fast.folding import combiner, identity
from mlirguard.reference.fast.loops import run_in_lanes
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares, terminators
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, Partial, data_of, partial, poisoned

terminators("affine.yield")


def _applied(op: Instruction, affine_map: AffineMap, operands: Sequence[Datum]) -> tuple[Datum, ...]:
    if Partial in map(type, operands):
        mask = functools.reduce(np.bitwise_or, (x.mask for x in operands if type(x) is Partial))
        results = _applied(op, affine_map, [data_of(x) for x in operands])
        return tuple(partial(np.asarray(result), mask) for result in results)
    try:
        return affine_map.apply(*operands)
    except ZeroDivisionError:
        fail(op, "division-by-zero", "divides by a number that is not positive")


def _index(value: Datum) -> Datum:
    return np.int64(value) if type(value) is int else value


def _numbers(op: Instruction, name: str, operands: Sequence[Datum]) -> tuple[int, ...]:
    return _applied(op, op.attribute(name), integers(op, operands, "a bound"))


@prepares("affine.apply", lanes=True, linear=lambda op: op.attribute("map").linear[0])
def apply(op: Instruction) -> Function:
    affine_map = op.attribute("map")
    return lambda *operands: _index(_applied(op, affine_map, operands)[0])


@executes("affine.min", "affine.max", lanes=True)
def extreme(op: Instruction, *operands: Datum) -> Datum:
    pick = combiner(op, "arith.minsi" if op.name == "affine.min" else "arith.maxsi", op.type)
    return functools.reduce(pick, map(_index, _applied(op, op.attribute("map"), operands)))


@executes("affine.for", lanes=True)
def for_loop(op: Instruction, *operands: Datum) -> Datum:
    lower, upper, initial = op.segments(operands)
    start, stop = max(_numbers(op, "lowerBoundMap", lower)), min(_numbers(op, "upperBoundMap", upper))
    numbers = range(start, stop, op.attribute("step"))
    return None if run_in_lanes(op, [numbers]) else iterate(op, map(np.int64, numbers), initial)


def _condition(op: Instruction) -> tuple[AffineMap, list[bool]]:
    return decode_set(op.mlir.attributes["condition"])


@executes("affine.if", lanes=True)
def if_inside(op: Instruction, *operands: Datum) -> Datum:
    constraints, equalities = op.cached(_condition)
    holds = np.True_
    for value, is_equality in zip(_applied(op, constraints, operands), equalities, strict=True):
        number = defined(op, value, "a condition")
        holds = holds & (number == 0 if is_equality else number >= 0)
    return conditional(op, holds)


@executes("affine.parallel")
def parallel(op: Instruction, *operands: Datum) -> Datum:
    def bounds(side: str, given: Sequence[Datum], pick: Function) -> list[int]:
        values = iter(_numbers(op, f"{side}BoundsMap", given))
        return [pick(itertools.islice(values, int(count))) for count in op.attribute(f"{side}BoundsGroups")]

    split = op.attribute("lowerBoundsMap").inputs
    lower, upper = bounds("lower", operands[:split], max), bounds("upper", operands[split:], min)
    kinds = list(
        zip((ATOMIC_KINDS[kind] for kind in op.attribute("reductions")), op.result_types, strict=True)
    )
    totals = [identity(op, name, type_) for name, type_ in kinds]
    ranges = loop_ranges(op, lower, upper, op.attribute("steps"))
    for point in parallel_points(op, ranges):
        for position, value in enumerate(op.body.run(list(point))):
            totals[position] = combiner(op, *kinds[position])(totals[position], value)
    return as_result(totals)


def _through_map(op: Instruction, access: Function, leading: int) -> Function:
    """`access`, with the map applied to all but its `leading` operands."""
    affine_map = op.attribute("map")
    if affine_map.plain == list(range(affine_map.inputs)):
        return access
    return lambda *operands: access(*operands[:leading], *_applied(op, affine_map, operands[leading:]))


@prepares("affine.load", lanes=True)
def load(op: Instruction) -> Function:
    return _through_map(op, memref.load(op), 1)


@prepares("affine.store")
def store(op: Instruction) -> Function:
    return _through_map(op, memref.store(op), 2)


@prepares("affine.vector_load")
def vector_load(op: Instruction) -> Function:
    return _through_map(op, lambda base, *at: vector_memory.load(op, base, *map(_index, at)), 1)


@prepares("affine.vector_store")
def vector_store(op: Instruction) -> Function:
    return _through_map(
        op, lambda value, base, *at: vector_memory.store(op, value, base, *map(_index, at)), 2
    )


def _basis(op: Instruction, dynamic: Sequence[Datum]) -> list[Datum]:
    given = iter(dynamic)
    basis = [defined(op, next(given)) if n == DYNAMIC else np.int64(n) for n in op.attribute("static_basis")]
    for size in basis:
        require(op, size > 0, "division-by-zero", "has a basis that is not positive")
    return basis


@executes("affine.delinearize_index", lanes=True)
def delinearize_index(op: Instruction, linear: Datum, *dynamic: Datum) -> Datum:
    rest, results = data_of(linear), []
    for size in _basis(op, dynamic)[::-1][: len(op.results) - 1]:
        results.append(rest % size)
        rest = rest // size
    mask = linear.mask if type(linear) is Partial else None
    return as_result([partial(result, mask) for result in (rest, *reversed(results))])


@executes("affine.linearize_index", lanes=True)
def linearize_index(op: Instruction, *operands: Datum) -> Datum:
    indices, dynamic = op.segments(operands)
    basis = _basis(op, dynamic)
    total, broken = np.int64(0), np.False_
    for index, size in zip(indices, [None] * (len(indices) - len(basis)) + basis, strict=True):
        number = data_of(index)
        total = number if size is None else total * size + number
        if type(index) is Partial:
            broken = broken | (index.mask != 0)
        if size is not None and op.attribute("disjoint"):
            broken = broken | (number < 0) | (number >= size)
    return poisoned(total, broken)
