"""What the ops on whole tensors share: floats are computed in f64 and rounded once, and masks are kept."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.elementwise import widest
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import F, executes
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import Datum, Partial, data_of, mask_of, partial, poisoned, rearranged
from mlirguard.reference.values.rounding import float_info, jittered, rounded
from mlirguard.reference.values.types import ValueType

# The ops that compute each element from those in its place, and so take arrays where they take scalars.
POINTWISE: set[str] = set()


def is_integer(x: Datum) -> bool:
    return x.dtype.kind in "biu"


def widened(x: Datum) -> Array:
    """Floats in f64, and integers as they are."""
    data = np.asarray(data_of(x))
    return data if is_integer(data) else np.asarray(widest(data))


def narrowed(op: Instruction, value: Datum, type_: ValueType | None = None, error: Datum = 0.0) -> Datum:
    """`value` in the op's type. Another order of the same sum may move it by `error`."""
    type_, data = type_ or op.type, np.asarray(data_of(value))
    if type_.dtype.kind in "biu":
        result = wrapped(data, type_)
    else:
        result = rounded(data, op.machine.held(type_))
        if op.machine.jitter is not None:
            moves = (result.astype(data.dtype) != data) | (np.asarray(error) > 0)
            result = jittered(result, moves & np.isfinite(result), type_.dtype, op.machine.jitter, error)
    return partial(np.asarray(result), value.mask if type(value) is Partial else None)


def specifies(*names: str) -> Callable[[F], F]:
    """Enter `function(op, *operands)`, whose operands may be Partial."""

    def register(function: F) -> F:
        def checked(op: Instruction, *operands: Datum) -> Datum:
            try:
                return function(op, *operands)
            except (ValueError, IndexError) as error:
                raise op.unsupported(f"the reference cannot run {op} on these shapes: {error}") from None

        executes(*names)(checked)
        return function

    return register


def pointwise(*names: str) -> Callable[[F], F]:
    """Enter a function of plain, widened arrays that broadcast."""

    def register(function: F) -> F:
        def evaluate(op: Instruction, *operands: Datum) -> Datum:
            result = narrowed(op, function(op, *map(widened, operands)))
            for operand in operands:
                result = poisoned(result, operand.mask != 0) if type(operand) is Partial else result
            return result

        POINTWISE.update(names)
        specifies(*names)(evaluate)
        return function

    return register


def plain_functions(dialect: str, **functions: Function) -> None:
    for name, function in functions.items():
        pointwise(f"{dialect}.{name}")(functools.partial(_without_op, function))


def _without_op(function: Function, _: Instruction, *operands: Array) -> Datum:
    return function(*operands)


def moves(*names: str) -> Callable[[F], F]:
    """Enter a function that only moves the elements of its first operand."""

    def register(function: F) -> F:
        specifies(*names)(lambda op, x, *rest: rearranged(lambda part: function(op, part, *rest), x))
        return function

    return register


def mixed(result: Datum, *operands: Datum) -> Datum:
    """For a result in which any element of the operands may have a part."""
    return poisoned(result, np.bool_(any(mask_of(operand).any() for operand in operands)))


def summed(op: Instruction, product: Function, a: Array, b: Array, type_: ValueType | None = None) -> Datum:
    """`product(a, b)`, a sum of products in any order, rounded to `type_`."""
    type_ = type_ or op.type
    if type_.dtype.kind in "biu":
        total = product(a.astype(np.int64), b.astype(np.int64))
        return total != 0 if type_.width == 1 else total
    a, b = widest(a), widest(b)
    if op.machine.jitter is None:
        return narrowed(op, product(a, b), type_)
    error = product(abs(a), abs(b)) * float(float_info(type_.dtype).eps)
    return narrowed(op, product(a, b), type_, np.where(np.isfinite(error), error, 0))


def padded(x: Array, edges: Sequence[Sequence[int]], fill: Datum, gaps: Sequence[int] | None = None) -> Array:
    """With `fill` before and after each axis, and `gaps` times between elements. A negative edge cuts."""
    steps = [gap + 1 for gap in gaps or [0] * x.ndim]
    spans = [max((size - 1) * step + 1, 0) for size, step in zip(x.shape, steps, strict=True)]
    before, after = ([max(int(edge[side]), 0) for edge in edges] for side in (0, 1))
    result = np.full([sum(parts) for parts in zip(before, spans, after, strict=True)], fill, x.dtype)
    result[tuple(slice(a, a + n, step) for a, n, step in zip(before, spans, steps, strict=True))] = x
    cuts = zip(edges, result.shape, strict=True)
    return result[tuple(slice(max(-int(low), 0), size + min(int(high), 0)) for (low, high), size in cuts)]


def windows(
    x: Datum, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Datum]]:
    """Each place in a window, with what all windows hold there."""
    axes = list(zip(x.shape, kernel, strides, dilations, strict=True))
    counts = [max((size - (k - 1) * dilation - 1) // stride + 1, 0) for size, k, stride, dilation in axes]
    for place in itertools.product(*map(range, kernel)):
        cuts = zip(place, dilations, strides, counts, strict=True)
        yield place, x[tuple(slice(at * d, at * d + n * stride, stride) for at, d, stride, n in cuts)]


def convolved(x: Array, kernel: Array, strides: Sequence[int], dilations: Sequence[int]) -> Array:
    """x is [batch, *space, group, in] and kernel [*space, group, in, out]. The groups are joined."""
    each = windows(x, [1, *kernel.shape[:-3], 1, 1], [1, *strides, 1, 1], [1, *dilations, 1, 1])
    total: Datum = sum((part[..., None, :] @ kernel[place[1:-2]])[..., 0, :] for place, part in each)
    joined: Array = total.reshape(*total.shape[:-2], total.shape[-2] * total.shape[-1])
    return joined


def maximum(a: Array, b: Array) -> Datum:
    """As IEEE 754 has it: NaN wins, and +0 is more than -0."""
    return np.maximum(a, b) if is_integer(a) else np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def minimum(a: Array, b: Array) -> Datum:
    return np.minimum(a, b) if is_integer(a) else -maximum(-a, -b)


def bits_of(x: Array, width: int) -> Array:
    return x.astype(np.uint64) & np.uint64((1 << width) - 1)


def leading_zeros(op: Instruction, x: Array) -> Datum:
    bits = bits_of(x, op.type.width)
    return sum((bits >> np.uint64(n) == 0).astype(np.int64) for n in range(op.type.width))


def quotient(a: Array, b: Array, width: int) -> Datum:
    """Rounded toward zero. Neither specification says what a division by zero, or its overflow, gives."""
    is_open = b == 0
    if a.dtype.kind == "i":
        is_open = is_open | ((a == -(1 << (width - 1))) & (b == -1))
    b = np.where(is_open, np.ones_like(b), b)
    return poisoned(np.asarray((a - np.fmod(a, b)) // b), is_open)
