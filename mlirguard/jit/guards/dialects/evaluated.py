"""An op with a NumPy meaning becomes calls back into Python, which take one value at a time from a slot."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirguard import ops, runtime
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.ir.types import Array, dtype_of, element_type, is_memref, is_tensor, shape_of
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.dialects import lifetimes
from mlirguard.jit.guards.state import Guarding
from mlirguard.ops import own
from mlirguard.results import GapKind
from mlirguard.runtime import Access, Slot

_WORD = 8
# What the user's functions raised in this process. It cannot pass through compiled code.
FAILURES: list[Exception] = []


class _Evaluation:
    """Each step is one call from the compiled code."""

    def __init__(self, op: Op) -> None:
        self.steps: list[Callable[[], None]] = []
        self.pointer = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(self._step)
        self._meaning = own.MEANINGS[op.name](op)
        self._operands: dict[int, Array] = {}
        self._before: dict[int, bytes] = {}
        self._results: list[Array] = []
        self._slot = (runtime.address_of("mlirguard_scratch") or 0) + Slot.DATA * runtime.SCRATCH_BYTES

    def _step(self, number: int) -> int:
        try:
            self.steps[number]()
        except Exception as error:
            FAILURES.append(error)
            return 1
        return 0

    def remember(self, position: int) -> None:
        self._before[position] = self._operands[position].tobytes()

    def tell_change(self, position: int) -> None:
        has_changed = self._before.pop(position) != self._operands[position].tobytes()
        _at(self._slot, np.dtype(np.int64), ())[...] = has_changed

    def take(self, position: int, type_: Type) -> Callable[[], None]:
        read = self._reader(type_)
        keep = np.asarray if is_memref(type_) else _signed(type_)
        return lambda: self._operands.__setitem__(position, keep(read()))

    def evaluate(self) -> None:
        self._results = self._meaning(list(self._operands.values()))

    def give_sizes(self, position: int) -> None:
        shape = self._results[position].shape
        _at(self._slot, np.dtype(np.int64), (len(shape),))[:] = shape

    def give(self, position: int, type_: Type) -> Callable[[], None]:
        read = self._reader(type_)
        return lambda: np.copyto(read(), self._results[position])

    def _reader(self, type_: Type) -> Callable[[], Array]:
        """The memory of the value that is in the slot, or of the buffer whose descriptor is."""
        dtype, shape = dtype_of(type_), tuple(size or 0 for size in shape_of(type_))
        if not is_memref(type_):
            return lambda: _at(self._slot, dtype, shape)

        def buffer() -> Array:
            _, data, offset, *rest = _at(self._slot, np.dtype(np.int64), (3 + 2 * len(shape),)).tolist()
            first = _at(data + offset * dtype.itemsize, dtype, (1,)).view(f"V{dtype.itemsize}")
            strides = [stride * dtype.itemsize for stride in rest[len(shape) :]]
            return np.lib.stride_tricks.as_strided(first, rest[: len(shape)], strides).view(dtype)

        return buffer


def _at(address: int, dtype: Any, shape: tuple[int, ...]) -> Array:
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


def _signed(type_: Type) -> Callable[[Array], Array]:
    """Copies a value out of the slot, where a narrow integer has zeros above it."""
    element = element_type(type_)
    spare = 8 * dtype_of(type_).itemsize - element.width if isinstance(element, ir.IntegerType) else 0
    return (lambda array: array << spare >> spare) if spare and element.width > 1 else np.array


def guard(guarding: Guarding, op: Op) -> None:
    types = [value.type for value in (*op.operands, *op.results)]
    if op.name not in own.MEANINGS:
        raise refusal(
            op, "has no meaning to run: give it one with @evaluates or @expands", GapKind.UNKNOWN_OP
        )
    if any(is_tensor(each) or (not is_memref(each) and dtype_of(each).kind == "c") for each in types):
        raise refusal(op, "has a tensor or a complex number, which compiled code cannot hand to Python")
    evaluation, facts = _Evaluation(op), ops.facts(op.name)
    guarding.callbacks.append(evaluation)

    def call(step: Callable[[], None]) -> None:
        evaluation.steps.append(step)
        _call(guarding, op, evaluation, len(evaluation.steps) - 1)

    def check(operand: Value, access: Access) -> None:
        guarding.calls.checked("check_view", guarding.site(op), [access, *calls.view_facts(operand)])

    # Where nothing says what the op writes, the search for races goes by what it changes.
    observed = facts.writes(op) if facts.may_write and op in guarding.watched else ()
    for position, operand in enumerate(op.operands):
        if is_memref(operand.type):
            access = Access.WRITE if position in facts.writes(op) and not facts.may_write else Access.READ
            check(operand, access)
        _put(operand)
        call(evaluation.take(position, operand.type))
    for position in observed:
        guarding.assumptions.add(f"{op.name} writes only to the operands that it changes")
        call(functools.partial(evaluation.remember, position))
    call(evaluation.evaluate)
    for position in observed:
        call(functools.partial(evaluation.tell_change, position))
        has_changed = b.compare("ne", calls.read_slot(Slot.DATA, b.type_("i64")), calls.word(0))
        b.branch(has_changed, functools.partial(check, op.operands[position], Access.WRITE))
    sites: list[Op] = []
    guarding.replace(op, [_result(evaluation, call, sites, *each) for each in enumerate(op.results.types)])
    for site in sites:
        with b.at(site):
            lifetimes.GUARDS[site.name](guarding, site)


def _put(value: Value) -> None:
    if is_memref(value.type):
        b.create(
            "llvm.store", [b.reinterpret(value, calls.descriptor_type(value.type)), calls.slot(Slot.DATA)]
        )
    else:
        calls.write_slot(Slot.DATA, value)


def _result(
    evaluation: _Evaluation, call: Callable[[Any], None], sites: list[Op], position: int, type_: Type
) -> Value:
    """Adds to `sites` the allocation of a buffer for it, which has no guard yet."""
    if not is_memref(type_):
        call(evaluation.give(position, type_))
        return calls.read_slot(Slot.DATA, type_)
    call(lambda: evaluation.give_sizes(position))
    sizes = [calls.read_slot(Slot.DATA, b.type_("index"), _WORD * axis) for axis in dynamic_axes(type_)]
    dense = ir.MemRefType.get(type_.shape, type_.element_type)
    buffer = b.alloc(dense, sizes, **{HEAP_MARK: ir.UnitAttr.get()})
    _put(buffer)
    call(evaluation.give(position, dense))
    sites.append(ir.OpResult(buffer).owner.operation)
    return b.cast(buffer, type_)


def _call(guarding: Guarding, op: Op, evaluation: _Evaluation, step: int) -> None:
    function = calls.pointer_to(ctypes.cast(evaluation.pointer, ctypes.c_void_p).value or 0)
    status = b.value(
        "llvm.call",
        [function, calls.word(step)],
        b.type_("i64"),
        operandSegmentSizes=b.segments(2, 0),
        op_bundle_sizes=b.segments(),
    )
    site = guarding.site(op, text=f"the function for {op.name} failed")
    b.branch(b.compare("ne", status, calls.word(0)), lambda: guarding.calls.checked("trap", site))
