"""The user's own semantics: for one op, or for a whole function."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, ir
from mlirguard.ir.evaluation import Arithmetic, Evaluation, Evaluator, Output, UndefinedBehaviour
from mlirguard.ir.locations import describe
from mlirguard.ir.properties import with_properties
from mlirguard.ir.symbols import Signature
from mlirguard.ir.types import Array, DType, is_memref
from mlirguard.ops import own
from mlirguard.reference import dialects  # noqa: F401 (so that the user's ops replace ours)
from mlirguard.reference.control import as_result
from mlirguard.reference.elementwise import elementwise as enter_elementwise
from mlirguard.reference.listening import Effect
from mlirguard.reference.memory import MemRef, holding
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import F, executes, load_all_dialects
from mlirguard.reference.steps import Function
from mlirguard.reference.values.attributes import python_value
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import (
    ZERO_SIGN,
    Datum,
    Partial,
    converted,
    data_of,
    mask_of,
    poisoned,
)
from mlirguard.reference.values.rounding import Jitter, jittered, rounded
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.support.errors import InputError, Unsupported


def evaluates(*names: str, elementwise: bool = False) -> Callable[[F], F]:
    """Give the ops `names` the meaning `function(op, *operands)`, on NumPy values.

    It returns the result, or a tuple of several, and may write to the arrays that stand for memrefs.
    An `elementwise` op is given whole arrays in place of scalars inside a linalg body.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('evaluates takes the names of ops, as in @evaluates("my.op")')
    load_all_dialects()

    def register(function: F) -> F:
        if elementwise:
            enter_elementwise(*names)(lambda op, *operands: _run_elementwise(op, function, operands))
        else:
            executes(*names)(lambda op, *operands: _run_op(op, function, operands))
        for name in names:
            own.enter_access(name)
            own.MEANINGS[name] = functools.partial(_CompiledMeaning, function)
        return function

    return register


class _CompiledMeaning:
    """What compiled code calls for one op. It also stands for the op, which lowering erases."""

    def __init__(self, function: Function, op: Op) -> None:
        self._function, self._title = function, f"the function for {describe(op)}"
        self._is_memref = [is_memref(operand.type) for operand in op.operands]
        self._result_types = [decode_type(type_) for type_ in op.results.types]
        self._home = ir.Module.create(op.location)
        with ir.InsertionPoint(self._home.body), op.location:
            operands = [b.value("mlirguard.operand", (), operand.type) for operand in op.operands]
            self.name, self.mlir = (
                op.name,
                b.create(op.name, operands, op.results.types, **with_properties(op)),
            )

    def attribute(self, name: str, default: Any = None) -> Any:
        attributes = self.mlir.attributes
        return python_value(attributes[name], self.mlir) if name in attributes else default

    def __call__(self, operands: list[Array]) -> list[Array]:
        """As in the reference, each memref is a copy, and only the elements that changed are written."""
        before = [np.array(operand) for operand in operands]
        passed = [
            np.array(x) if is_buffer else _read_only(x[()])
            for x, is_buffer in zip(before, self._is_memref, strict=True)
        ]
        with np.errstate(all="ignore"):
            returned = _returned(self._title, self._function, [self, *passed], len(self._result_types))
            results = [
                _result(self._title, x, t, t.dtype) for x, t in zip(returned, self._result_types, strict=True)
            ]
        for buffer, old, new in itertools.compress(
            zip(operands, before, passed, strict=True), self._is_memref
        ):
            changed = old.view(f"V{old.itemsize}") != new.view(f"V{old.itemsize}")
            buffer[changed] = new[changed]
        return list(map(np.asarray, results))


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


def _run_elementwise(op: Instruction, function: Function, operands: Sequence[Datum]) -> Datum:
    title = f"the function for {op}"
    returned = _returned(title, function, [op, *map(_read_only, operands)], len(op.result_types))
    results = [
        _moved(_cast(title, value, type_, op.machine.held(type_)), type_, op.machine.jitter)
        for value, type_ in zip(returned, op.result_types, strict=True)
    ]
    return as_result(tuple(results))


def _run_op(op: Instruction, function: Function, operands: Sequence[Datum]) -> Datum:
    """Undefined elements are tried with two fillings: what comes out differently is undefined too."""
    machine, title = op.machine, f"the function for {op}"
    memrefs = [index for index, operand in enumerate(operands) if type(operand) is MemRef]
    values = list(operands)
    for index in memrefs:
        operands[index].require_live(op)
        operands[index].tell(op, Effect.READ)
        values[index] = operands[index].peek()
    values = [converted(x, machine.held(type_)) for x, type_ in zip(values, op.operand_types, strict=True)]

    def attempt(filling: int) -> list[Datum]:
        filled = [_filled(x, filling) for x in values]
        passed = [np.array(x) if i in memrefs else _read_only(x) for i, x in enumerate(filled)]
        returned = _returned(title, function, [op, *passed], len(op.result_types))
        results = [
            _result(title, x, t, machine.held(t)) for x, t in zip(returned, op.result_types, strict=True)
        ]
        outcomes = results + [passed[index] for index in memrefs]
        types = [*op.result_types, *(op.operand_types[index] for index in memrefs)]
        return list(map(machine.note_nans, outcomes, types))

    outcomes = attempt(0)
    if Partial in map(type, values):
        outcomes = [poisoned(x, _differs(x, y)) for x, y in zip(outcomes, attempt(1), strict=True)]
    for index, after in zip(memrefs, outcomes[len(op.result_types) :], strict=True):
        before = values[index]
        was_open, is_open = mask_of(before) != 0, mask_of(after) != 0
        changed = (was_open != is_open) | (~was_open & _differs(data_of(before), data_of(after)))
        if changed.any():
            operands[index].write(
                op, changed, _moved(after[changed], op.operand_types[index], machine.jitter)
            )
    results = [_moved(x, type_, machine.jitter) for x, type_ in zip(outcomes, op.result_types, strict=False)]
    pairs = zip(results, op.result_types, strict=True)
    return as_result([holding(op, type_, x, "heap") if type_.kind == "memref" else x for x, type_ in pairs])


def _filled(value: Datum, filling: int) -> Datum:
    if type(value) is not Partial:
        return value
    other = np.nan if filling and value.dtype.kind not in "biu" else filling
    return np.where(value.mask > ZERO_SIGN, np.array(other).astype(value.dtype), value.data)[()]


def _differs(a: Datum, b: Datum) -> Datum:
    return (a != b) & ((a == a) | (b == b)) if a.shape == b.shape else np.True_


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


def _moved(value: Datum, type_: ValueType, jitter: Jitter | None) -> Datum:
    """How the user's function rounds is not known, so any float that is not whole may move."""
    if jitter is None or value.dtype.kind in "biu":
        return value
    if type(value) is Partial:
        return Partial(_moved(value.data, type_, jitter), value.mask)
    return jittered(value, value != np.rint(value), type_.dtype, jitter)
