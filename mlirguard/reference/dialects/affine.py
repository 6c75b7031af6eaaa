"""The affine dialect."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from mlirguard.ir.affine import AffineMap, Binary, Input, decode_set
from mlirguard.ir.types import DYNAMIC
from mlirguard.reference.checks import defined, fail, integer, poison_if, require
from mlirguard.reference.control import as_result, conditional
from mlirguard.reference.dialects import memref, vector_memory
from mlirguard.reference.dialects.arith import ATOMIC_KINDS
from mlirguard.reference.dialects.scf import iterate, loop_ranges, parallel_points
from mlirguard.reference.fast.folding import combiner, identity
from mlirguard.reference.fast.loops import run_in_lanes
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares, terminators
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import OPEN, Datum, Partial, data_of, mask_of, partial, poisoned

terminators("affine.yield")

_LIMIT = 1 << 63
_GROWING: dict[str, Function] = {"addi": operator.add, "muli": operator.mul}
_OPERATORS = {
    name: AffineMap(2, 2, (Binary(name, Input(0), Input(1)),))
    for name in (*_GROWING, "mod", "floordivsi", "ceildivsi")
}


def _applied(op: Instruction, affine_map: AffineMap, operands: Sequence[Datum]) -> tuple[Datum, ...]:
    if Partial in map(type, operands):
        mask = functools.reduce(np.bitwise_or, (x.mask for x in operands if type(x) is Partial))
        results = _applied(op, affine_map, [data_of(x) for x in operands])
        return tuple(partial(np.asarray(result), mask) for result in results)
    try:
        return affine_map.apply(*operands)
    except ZeroDivisionError:
        fail(op, "division-by-zero", "divides by a number that is not positive")


def _cannot_overflow(affine_map: AffineMap, bound: int) -> bool:
    """On operands whose magnitudes are below `bound`."""
    magnitudes = affine_map.evaluate(
        [bound] * affine_map.inputs, lambda n: abs(n) + 1, lambda name, a, b: _GROWING.get(name, max)(a, b)
    )
    return max(magnitudes, default=0) < _LIMIT


def _checked(op: Instruction, affine_map: AffineMap) -> Callable[..., Sequence[Datum]]:
    """The map as a function, whose results are poison where a sum or a product in them overflows."""
    safe = next((1 << bits for bits in (40, 30, 15) if _cannot_overflow(affine_map, 1 << bits)), 0)
    low, high, unchecked = np.int64(-safe), np.int64(safe), affine_map.apply

    def apply(*operands: Datum) -> Sequence[Datum]:
        for x in operands:
            if not (
                low < x < high
                if type(x) is np.int64
                else type(x) is not Partial and np.all((low < x) & (x < high))
            ):
                return affine_map.evaluate(operands, np.int64, functools.partial(_exactly, op))
        try:
            return unchecked(*operands)
        except ZeroDivisionError:
            return _applied(op, affine_map, operands)

    is_constant = not affine_map.inputs and all(type(result) is int for result in affine_map.results)
    return unchecked if is_constant else apply


def _exactly(op: Instruction, name: str, lhs: Datum, rhs: Datum) -> Datum:
    """One operator of a map."""
    (result,) = _applied(op, _OPERATORS[name], (lhs, rhs))
    if name not in _GROWING:
        return result
    # A result that has wrapped is far from the same in floats.
    return poisoned(result, abs(_GROWING[name](data_of(lhs) * 1.0, data_of(rhs)) - data_of(result)) > _LIMIT)


def _index(value: Datum) -> Datum:
    return np.int64(value) if type(value) is int else value


def _numbers(op: Instruction, function: Function, operands: Sequence[Datum]) -> list[int]:
    return [x if type(x) is int else integer(op, x, "a bound") for x in function(*operands)]


def _bounds(op: Instruction) -> list[Function]:
    names = [f"{side}Bound{'s' * op.facts.is_parallel}Map" for side in ("lower", "upper")]
    return [_checked(op, op.attribute(name)) for name in names]


@prepares("affine.apply", lanes=True, linear=lambda op: op.attribute("map").linear[0])
def apply(op: Instruction) -> Function:
    function = _checked(op, op.attribute("map"))
    return lambda *operands: _index(function(*operands)[0])


@prepares("affine.min", "affine.max", lanes=True)
def extreme(op: Instruction) -> Function:
    pick = combiner(op, "arith.minsi" if op.name == "affine.min" else "arith.maxsi", op.type)
    function = _checked(op, op.attribute("map"))
    return lambda *operands: functools.reduce(pick, map(_index, function(*operands)))


@executes("affine.for", lanes=True)
def for_loop(op: Instruction, *operands: Datum) -> Datum:
    (lower, upper, initial), (first, last) = op.segments(operands), op.cached(_bounds)
    start, stop = max(_numbers(op, first, lower)), min(_numbers(op, last, upper))
    (numbers,) = loop_ranges(op, [start], [stop], [op.attribute("step")])
    return None if run_in_lanes(op, [numbers]) else iterate(op, map(np.int64, numbers), initial)


def _condition(op: Instruction) -> tuple[Function, list[bool]]:
    constraints, equalities = decode_set(op.mlir.attributes["condition"])
    return _checked(op, constraints), equalities


@executes("affine.if", lanes=True)
def if_inside(op: Instruction, *operands: Datum) -> Datum:
    constraints, equalities = op.cached(_condition)
    holds = np.True_
    for value, is_equality in zip(constraints(*operands), equalities, strict=True):
        number = defined(op, value, "a condition")
        holds = holds & (number == 0 if is_equality else number >= 0)
    return conditional(op, holds)


def _require_combining(op: Instruction) -> None:
    if any(ATOMIC_KINDS[kind] == "assign" for kind in op.attribute("reductions")):
        raise op.unsupported(f"the reference cannot run {op}, whose result is that of any one iteration")


@executes("affine.parallel", check=_require_combining)
def parallel(op: Instruction, *operands: Datum) -> Datum:
    def bounds(side: str, given: Sequence[Datum], pick: Function) -> list[int]:
        values = iter(_numbers(op, op.cached(_bounds)[side == "upper"], given))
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
    return [next(given) if n == DYNAMIC else np.int64(n) for n in op.attribute("static_basis")]


@executes("affine.delinearize_index", lanes=True)
def delinearize_index(op: Instruction, linear: Datum, *dynamic: Datum) -> Datum:
    basis = [defined(op, size) for size in _basis(op, dynamic)]
    for size in basis:
        require(op, size > 0, "division-by-zero", "has a basis that is not positive")
    rest, results, product = data_of(linear), [], 1.0
    for size in basis[::-1][: len(op.results) - 1]:
        results.append(rest % size)
        rest, product = rest // size, product * size
    # A lowering may multiply the basis out.
    mask = mask_of(linear) | np.greater_equal(product, _LIMIT) * OPEN
    return as_result([partial(result, mask) for result in (rest, *reversed(results))])


def is_disjoint(op: Instruction) -> bool:
    # It is a property and not an attribute, and the bindings show properties only in the op's text.
    return "<{disjoint," in op.mlir.get_asm(print_generic_op_form=True, use_local_scope=True)


@executes("affine.linearize_index", lanes=True)
def linearize_index(op: Instruction, *operands: Datum) -> Datum:
    indices, dynamic = op.segments(operands)
    basis = _basis(op, dynamic)
    deed = "is marked disjoint, but an index lies outside its basis"
    total, outer = indices[0], len(basis) - len(indices) + 1
    for index, size in zip(indices[1:], basis[outer:], strict=True):
        total = _exactly(op, "addi", _exactly(op, "muli", total, size), index)
        if op.cached(is_disjoint):
            total = poison_if(op, total, (data_of(index) < 0) | (data_of(index) >= data_of(size)), deed)
    # The first index may be negative even so.
    if outer and op.cached(is_disjoint):
        total = poison_if(op, total, data_of(indices[0]) >= data_of(basis[0]), deed)
    return total
