"""The bufferization and ml_program dialects, and casts that change nothing."""

from __future__ import annotations

import numpy as np

from mlirguard.reference import memory
from mlirguard.reference.checks import checked_shape, integer, merged
from mlirguard.reference.control import as_result
from mlirguard.reference.listening import Effect
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes
from mlirguard.reference.uses import is_only_read
from mlirguard.reference.values.attributes import named_constant
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import Datum, Partial, data_of, partial, undefined


@executes("bufferization.alloc_tensor")
def alloc_tensor(op: Instruction, *operands: Datum) -> Datum:
    dynamic, copied, _ = op.segments(operands)
    if copied:
        return copied[0]
    return undefined(checked_shape(op, merged(op, op.type.shape, dynamic), op.dtype), op.dtype)


@executes("bufferization.dealloc_tensor")
def dealloc_tensor(op: Instruction, tensor: Datum) -> None:
    """A tensor is a value: there is nothing to release."""


def _may_be_overwritten(op: Instruction) -> bool:
    return bool(op.attribute("writable")) and not is_only_read(op.routine, op.results[0])


@executes("bufferization.to_tensor")
def to_tensor(op: Instruction, memref: MemRef) -> Datum:
    """Bufferization is free to compute in a writable buffer, so what that holds afterwards is open."""
    memref.require_live(op)
    memref.tell(op, Effect.READ)
    tensor = memory.snapshot(memref)
    if op.cached(_may_be_overwritten) and not memref.buffer.read_only:
        memref.put(op, ..., undefined(memref.shape, memref.array.dtype))
    return tensor


@executes("bufferization.to_buffer")
def to_buffer(op: Instruction, tensor: Datum) -> MemRef:
    memref = memory.holding(op, op.type, tensor, "tensor")
    memref.buffer.read_only = bool(op.attribute("read_only"))
    return memref


@executes("bufferization.materialize_in_destination")
def materialize_in_destination(op: Instruction, source: Datum, destination: Datum) -> Datum:
    return memory.deliver(op, source, destination)


@executes("bufferization.clone")
def clone(op: Instruction, source: MemRef) -> MemRef:
    result = memory.allocate(op, op.type, source.shape, "heap")
    memory.copy(op, source, result)
    return result


@executes("bufferization.dealloc")
def dealloc(op: Instruction, *operands: Datum) -> Datum:
    """Free each owned buffer once, unless it is retained. A retained one reports whether it was owned."""
    memrefs, conditions, retained = op.segments(operands)
    pairs = zip(memrefs, conditions, strict=True)
    owned = dict.fromkeys(memref.buffer for memref, flag in pairs if integer(op, flag, "a condition"))
    for buffer in owned:
        if all(buffer is not memref.buffer for memref in retained):
            memory.free(op, buffer)
    return as_result([np.bool_(memref.buffer in owned) for memref in retained])


def _global_name(op: Instruction) -> str:
    name = str(op.attribute("global"))
    if name not in op.machine.program.symbols:
        raise op.unsupported(f"the reference cannot find the global of {op}")
    return name


def _initial_value(op: Instruction) -> Datum:
    name, known = _global_name(op), op.machine.initial_values
    if name not in known:
        symbol = op.machine.program.symbols[name]
        if "value" in symbol.attributes:
            known[name] = named_constant(symbol, "value")
        else:
            known[name] = undefined([size or 0 for size in op.type.shape], op.type.dtype)
    return known[name]


@executes("ml_program.global_load", "ml_program.global_load_const", check=_initial_value)
def global_load(op: Instruction) -> Datum:
    return op.machine.globals.get(_global_name(op), _initial_value(op))


@executes("ml_program.global_store", check=_global_name)
def global_store(op: Instruction, value: Datum) -> None:
    op.machine.globals[_global_name(op)] = value


def _require_same_bits(op: Instruction) -> None:
    if len(op.operand_types) == len(op.result_types) == 1:
        source, target = op.operand_types[0], op.type
        are_integers = source.dtype.kind in "biu" and target.dtype.kind in "biu" and source.kind != "memref"
        is_alike = (source.kind, source.shape, source.width) == (target.kind, target.shape, target.width)
        if source is target or (are_integers and is_alike):
            return
    raise op.unsupported(f"the reference cannot run {op} between these types")


@executes("builtin.unrealized_conversion_cast", lanes=True, check=_require_same_bits)
def conversion_cast(op: Instruction, value: Datum) -> Datum:
    """Front ends use it to add or drop the signedness of integers."""
    if op.operand_types[0] is op.type:
        return value
    return partial(wrapped(data_of(value), op.type), value.mask if type(value) is Partial else None)
