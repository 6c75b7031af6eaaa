"""What all scalar ops share: undefined operands, odd widths, fastmath, and wide and jittered arithmetic."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlirguard.reference.checks import checked_shape, defined, poison_if, require, require_same_shape
from mlirguard.reference.fastmath import with_fastmath_freedom
from mlirguard.reference.machine import ELEMENT_WORK
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import F, prepares
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import signed, wrapped
from mlirguard.reference.values.partial import (
    DEFINED,
    OPEN,
    SLAB,
    UNSPECIFIED,
    ZERO_SIGN,
    Canvas,
    Datum,
    Partial,
    compact,
    converted,
    data_of,
    partial,
    slab_shape,
    slabs,
    spread,
)
from mlirguard.reference.values.rounding import F64, finer, jittered, rounded
from mlirguard.reference.values.types import ValueType

_UNDEFINED = ~(ZERO_SIGN | UNSPECIFIED)


class Traits(NamedTuple):
    # For an op that rounds: its unrounded result, from `op` and operands of a finer type.
    exact: Function | None = None
    # Another library may round the result differently, even where ours is exact.
    library: bool = False
    # It takes i1 as a signed number, and its result is cut to the result's width.
    integer: bool = False
    # Its last operand must be defined, as it may be zero otherwise.
    divides: bool = False
    # Where it divides by -1, so must its first, as that may be the lowest integer otherwise.
    overflows: bool = False
    # It may become a product with the reciprocal of its last operand.
    reciprocal: bool = False
    # Its operands may cancel.
    adds: bool = False
    # It only moves bits, or changes the sign, so it makes no NaN of its own.
    keeps_bits: bool = False


def elementwise(*names: str, **traits: Any) -> Callable[[F], F]:
    """Enter `function(op, *operands)`, which works on plain scalars and broadcast arrays alike."""
    described = Traits(**{key: traits.pop(key) for key in Traits._fields if key in traits})

    def register(function: F) -> F:
        prepares(*names, lanes=True, **traits)(lambda op: _prepare(op, function, described))
        return function

    return register


def arithmetic(*names: str, **traits: Any) -> Callable[[F], F]:
    """Enter a float op that NumPy rounds correctly in every type."""
    return lambda function: elementwise(*names, exact=function, check=require_nearest, **traits)(function)


def library_function(name: str, function: Function) -> None:
    """Enter a function of f64 or complex128 arrays. Its result is rounded once."""

    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        return rounded(function(*map(widest, operands)), op.dtype)

    elementwise(name, library=True)(evaluate)


def widest(x: Datum) -> Datum:
    if x.dtype.kind == "c":
        return x if x.dtype.itemsize >= 16 else x.astype(np.complex128)
    return x if x.dtype.kind == "f" and x.dtype.itemsize >= 8 else x.astype(F64)


def with_fastmath(op: Instruction, result: Datum, *operands: Datum) -> Datum:
    """`result`, undefined where `op` promised that there would be no NaN or no infinity."""
    floats = [value for value in map(data_of, (result, *operands)) if value.dtype.kind not in "biu"]
    for flag, test, what in (("nnan", np.isnan, "a NaN"), ("ninf", np.isinf, "an infinity")):
        if flag in op.flags:
            broken = functools.reduce(np.logical_or, map(test, floats), np.False_)
            result = poison_if(op, result, broken, f"is marked {flag}, but meets {what}")
    return result


def require_nearest(op: Instruction) -> None:
    if op.attribute("roundingmode"):
        raise op.unsupported(f"the reference cannot run {op} with a rounding mode")


def _prepare(op: Instruction, function: Function, traits: Traits) -> Function:
    if op.type.kind == "memref":
        raise op.unsupported(f"the reference cannot run {op} on a memref")
    if traits.integer and any(type_.is_narrow_integer for type_ in (*op.operand_types, *op.result_types)):
        function = _on_narrow_integers(op, function)
    # A rounding mode asks for one result, which no rewrite may move.
    if op.machine.jitter is not None and not op.attribute("roundingmode"):
        if traits.exact:
            function = _jittering_if_inexact(function, traits.exact, traits.reciprocal)
        elif traits.library:
            function = _jittering_like_a_library(function)
    if op.machine.jitter is not None and op.flags & {"nsz", "reassoc", "afn", "fast"}:
        function = with_fastmath_freedom(function, traits.exact is not None, traits.library, traits.adds)
    if "nnan" in op.flags or "ninf" in op.flags:
        function = _with_promises(function)
    if op.machine.shows_nan_bits and not traits.keeps_bits:
        function = _noting_nans(function)
    if op.machine.wide and not traits.keeps_bits:
        function = _on_wide_operands(op, function)

    def unary(x: Datum) -> Datum:
        return _on_partial(op, function, traits, x) if type(x) is Partial else function(op, x)

    def binary(x: Datum, y: Datum) -> Datum:
        if type(x) is Partial or type(y) is Partial:
            return _on_partial(op, function, traits, x, y)
        return function(op, x, y)

    def general(*operands: Datum) -> Datum:
        if Partial in map(type, operands):
            return _on_partial(op, function, traits, *operands)
        return function(op, *operands)

    by_count: dict[int, Function] = {1: unary, 2: binary}
    prepared = by_count.get(len(op.operand_types), general)
    return functools.partial(on_tensors, op, prepared) if op.type.kind == "tensor" else prepared


def on_tensors(op: Instruction, function: Function, *operands: Datum) -> Datum:
    """Apply `function` to whole tensors, whose shapes must agree. A splat stays one."""
    shape = operands[-1].shape
    for operand, type_ in zip(operands, op.operand_types, strict=True):
        if type_.kind == "tensor":
            require_same_shape(op, operand.shape, shape)
    parts = [compact(operand) for operand in operands]
    sizes = np.broadcast_shapes(*(part.shape for part in parts))
    op.machine.work += ELEMENT_WORK * math.prod(sizes)
    if math.prod(sizes) <= SLAB or len(op.result_types) > 1:
        return _each(lambda result: spread(result, shape), function(*parts))
    canvas = Canvas(np.empty(checked_shape(op, sizes, op.dtype), op.dtype))
    for key in slabs(sizes, slab_shape(sizes, SLAB)):
        canvas[key] = function(*(compact(part[key]) if part.ndim else part for part in operands))
    return spread(canvas.value(), shape)


def _each(change: Function, results: Datum) -> Datum:
    return tuple(map(change, results)) if type(results) is tuple else change(results)


def _on_partial(op: Instruction, function: Function, traits: Traits, *operands: Datum) -> Datum:
    if traits.divides:
        defined(op, operands[-1], "a divisor")
    if traits.overflows and type(dividend := operands[0]) is Partial:
        fits = (dividend.mask & _UNDEFINED == 0) | (signed(data_of(operands[1])) != -1)
        require(op, fits, "undefined-dividend", "divides an undefined value by -1")
    masks = functools.reduce(np.bitwise_or, (x.mask for x in operands if type(x) is Partial))
    results = function(op, *map(data_of, operands))
    mask = ((masks & _UNDEFINED) != 0) * OPEN | masks & UNSPECIFIED
    if (masks & ZERO_SIGN).any() and type(results) is not tuple:
        # A zero of either sign: most results are the same for both, or are such zeros again.
        flipped = [
            np.where(x.mask & ZERO_SIGN, -x.data, x.data) if _has_open_sign(x) else data_of(x)
            for x in operands
        ]
        one, other = data_of(results), data_of(function(op, *flipped))
        differs = (one != other) & ((one == one) | (other == other))
        is_zero = np.False_ if one.dtype.kind in "biu" else (one == 0) & ((masks & ZERO_SIGN) != 0)
        mask = mask | np.where(differs, UNSPECIFIED, np.where(is_zero, ZERO_SIGN, DEFINED))
    elif type(results) is tuple:
        mask = (masks != 0) * OPEN
    return _each(lambda result: partial(result, mask), results)


def _has_open_sign(x: Datum) -> bool:
    return type(x) is Partial and bool((x.mask & ZERO_SIGN).any())


def _on_narrow_integers(op: Instruction, function: Function) -> Function:
    def cut(result: Datum, type_: ValueType) -> Datum:
        if not type_.is_narrow_integer:
            return result
        if type(result) is Partial:
            return Partial(wrapped(result.data, type_), result.mask)
        return wrapped(result, type_)

    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        results = function(op, *map(signed, operands))
        return tuple(map(cut, results, op.result_types)) if type(results) is tuple else cut(results, op.type)

    return evaluate


def _on_wide_operands(op: Instruction, function: Function) -> Function:
    dtypes = [type_.wide_dtype for type_ in op.operand_types]
    if all(dtype.kind in "biu" for dtype in dtypes):
        return function
    return lambda op, *operands: function(op, *map(converted, operands, dtypes))


def _noting_nans(function: Function) -> Function:
    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        return _each(lambda result: op.machine.note_nans(result, op.type), function(op, *operands))

    return evaluate


def _with_promises(function: Function) -> Function:
    return lambda op, *operands: _each(lambda x: with_fastmath(op, x, *operands), function(op, *operands))


def _jittering_if_inexact(function: Function, exact: Function, reciprocal: bool) -> Function:
    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        result, source = function(op, *operands), op.type.dtype
        value, fine = data_of(result), finer(source)
        precise = exact(op, *(x if x.dtype.kind in "biu" else widest(x).astype(fine) for x in operands))
        moves = precise.astype(source).astype(fine) != precise
        if reciprocal:
            # Only that of a power of two is exact.
            moves = moves | (abs(np.frexp(widest(operands[1]))[0]) != 0.5)
            # That of a subnormal may overflow.
            inverse = (1 / widest(operands[1])).astype(source).astype(value.dtype)
            value = np.where(np.isinf(inverse), operands[0] * inverse, value).astype(value.dtype)
        return _moved(op, result, value, moves)

    return evaluate


def _jittering_like_a_library(function: Function) -> Function:
    def move(op: Instruction, result: Datum, nearby: Datum) -> Datum:
        value, nearby = data_of(result), data_of(nearby)
        # Every library gets exp(0), log(1) and the like right.
        moves = (abs(value) != 1) & (value != 0) & np.isfinite(value)
        return _moved(op, result, np.where(moves & np.isfinite(nearby), nearby, value), moves)

    def evaluate(op: Instruction, *operands: Datum) -> Datum:
        assert op.machine.jitter is not None
        results = function(op, *operands)
        # A rewrite such as exp2(x * log2(e)) for exp(x) rounds the argument too.
        shaken = jittered(operands[0], np.True_, op.operand_types[0].dtype, op.machine.jitter)
        nearby = function(op, shaken, *operands[1:])
        if type(results) is tuple:
            return tuple(move(op, *pair) for pair in zip(results, nearby, strict=True))
        return move(op, results, nearby)

    return evaluate


def _moved(op: Instruction, result: Datum, value: Datum, moves: Datum) -> Datum:
    """`value`, jittered where `moves` holds, under the mask of `result`."""
    assert op.machine.jitter is not None
    moved = jittered(value, moves, op.type.dtype, op.machine.jitter)[()]
    return Partial(moved, result.mask) if type(result) is Partial else moved
