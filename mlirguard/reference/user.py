"""The user's own semantics: for one op, or for a whole function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirguard.errors import InputError, Unsupported
from mlirguard.ir.evaluation import Arithmetic, Evaluation, Evaluator, Output, UndefinedBehaviour
from mlirguard.ir.symbols import Signature
from mlirguard.ir.types import Array, DType, is_memref
from mlirguard.reference import dialects  # noqa: F401 (so that the user's ops replace ours)
from mlirguard.reference.buffers import MemRef, holding
from mlirguard.reference.control import as_result
from mlirguard.reference.elementwise import elementwise as enter_elementwise
from mlirguard.reference.integers import wrapped
from mlirguard.reference.program import Node
from mlirguard.reference.registry import F, Function, executes
from mlirguard.reference.rounding import jittered, rounded
from mlirguard.reference.value_types import ValueType, decode_type
from mlirguard.reference.values import Datum, Partial, converted, data_of, poisoned


def evaluates(*names: str, elementwise: bool = False) -> Callable[[F], F]:
    """Give the ops `names` the meaning `function(op, *operands)`, on NumPy values.

    It returns the result, or a tuple of several, and may write to the arrays that stand for memrefs.
    An `elementwise` op is given whole arrays in place of scalars inside a linalg body.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('evaluates takes the names of ops, as in @evaluates("my.op")')

    def register(function: F) -> F:
        if elementwise:
            enter_elementwise(*names)(lambda op, *operands: _run_elementwise(op, function, operands))
        else:
            executes(*names)(lambda op, *operands: _run_op(op, function, operands))
        return function

    return register


def user_reference(function: Callable[..., Any], signature: Signature) -> Evaluator:
    """`function(*arguments)` as an entry's meaning. It may write to the arrays that stand for memrefs."""
    return _UserReference(function, signature)


class _UserReference:
    # How the function rounds is not known, so the comparison must fall back on a plain tolerance.
    ignores_arithmetic = True

    def __init__(self, function: Function, signature: Signature) -> None:
        self._function = function
        self._title = f"the reference function {getattr(function, '__name__', '')}".rstrip()
        self._is_memref = [is_memref(type_) for type_ in signature.arguments]
        self._result_types = [decode_type(type_) for type_ in signature.results]

    def __call__(self, arguments: Sequence[Array], arithmetic: Arithmetic | None = None) -> Evaluation:
        pairs = zip(arguments, self._is_memref, strict=True)
        passed = [np.array(array) if is_written else _read_only(array) for array, is_written in pairs]
        with np.errstate(all="ignore"):
            returned = _returned(self._title, self._function, passed, len(self._result_types))
            outputs = [
                Output("result", index, np.asarray(_result(self._title, returned[index], type_, type_.dtype)))
                for index, type_ in enumerate(self._result_types)
            ]
        outputs += [Output("argument", i, array) for i, array in enumerate(passed) if self._is_memref[i]]
        return Evaluation(outputs)


def _run_elementwise(op: Node, function: Function, operands: Sequence[Datum]) -> Datum:
    title = f"the function for {op}"
    returned = _returned(title, function, [op, *map(_read_only, operands)], len(op.result_types))
    results = [
        _moved(_cast(title, value, type_, op.machine.held(type_)), type_, op.machine.random)
        for value, type_ in zip(returned, op.result_types, strict=True)
    ]
    return as_result(tuple(results))


def _run_op(op: Node, function: Function, operands: Sequence[Datum]) -> Datum:
    machine, title = op.machine, f"the function for {op}"
    values = []
    for operand, type_ in zip(operands, op.operand_types, strict=True):
        if type(operand) is MemRef:
            operand.require_live(op)
        values.append(converted(operand.peek() if type(operand) is MemRef else operand, machine.held(type_)))
    memrefs = [index for index, operand in enumerate(operands) if type(operand) is MemRef]
    passed = [np.array(data_of(x)) if i in memrefs else _read_only(data_of(x)) for i, x in enumerate(values)]
    for index in memrefs:
        if type(values[index]) is Partial and passed[index].dtype.kind not in "biu":
            # Whatever is computed from these, or leaves them alone, stays a NaN and so stays undefined.
            passed[index][values[index].mask != 0] = np.nan
    returned = _returned(title, function, [op, *passed], len(op.result_types))
    # Which results depend on which elements is not known.
    is_tainted = np.bool_(any(type(x) is Partial for i, x in enumerate(values) if i not in memrefs))
    for index in memrefs:
        before, after = data_of(values[index]), passed[index]
        changed = (before != after) & ((before == before) | (after == after))
        if type(values[index]) is Partial:
            changed = np.where(values[index].mask != 0, after == after, changed)
        if changed.any():
            operands[index].write(op, changed, poisoned(after[changed], is_tainted))
    results = []
    for value, type_ in zip(returned, op.result_types, strict=True):
        result = _moved(_result(title, value, type_, machine.held(type_)), type_, machine.random)
        result = poisoned(result, is_tainted)
        results.append(holding(op, type_, result, "heap") if type_.kind == "memref" else result)
    return as_result(results)


def _read_only(value: Datum) -> Datum:
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value


def _returned(title: str, function: Function, arguments: Sequence[Any], count: int) -> Sequence[Any]:
    try:
        returned = function(*arguments)
    except (UndefinedBehaviour, Unsupported, InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{title} raised {type(error).__name__}: {error}") from None
    is_several = isinstance(returned, tuple) or (isinstance(returned, list) and count != 1)
    values = [] if returned is None else returned if is_several else [returned]
    if len(values) != count:
        raise InputError(f"{title} returned {len(values)} values, not {count}")
    return values


def _result(title: str, value: Any, type_: ValueType, dtype: DType) -> Datum:
    result = _cast(title, value, type_, dtype)
    if not type_.admits(result.shape):
        raise InputError(f"{title} returned the shape {list(result.shape)} for {type_.mlir}")
    return result


def _cast(title: str, value: Any, type_: ValueType, dtype: DType) -> Datum:
    try:
        array = np.array(value)
    except (ValueError, TypeError):
        array = np.array(None)
    accepted = "biu" if dtype.kind in "biu" else "biufVc" if dtype.kind == "c" else "biufV"
    if array.dtype.kind not in accepted:
        raise InputError(f"{title} returned values of type {array.dtype} for {type_.mlir}")
    if dtype.kind == "b":
        return (array != 0)[()]
    return (wrapped(array, type_) if dtype.kind in "iu" else rounded(array, dtype))[()]


def _moved(value: Datum, type_: ValueType, random: Any) -> Datum:
    """How the user's function rounds is not known, so any float that is not whole may move."""
    if random is None or value.dtype.kind in "biu":
        return value
    return jittered(value, value != np.rint(value), type_.dtype, random)
