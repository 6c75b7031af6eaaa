"""Accesses through raw pointers. One is judged by the buffer that its address was computed from."""

from __future__ import annotations

import math

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import numbers, producer
from mlirguard.ir.types import element_type, is_memref
from mlirguard.jit.guards import calls, races
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.jit.memrefs import bit_width
from mlirguard.runtime import Access

_UNTRACED = "a raw pointer that cannot be traced to its buffer does not stray into another live one"
_NO_LIFETIME = "memory from llvm.alloca or malloc is not used after its life has ended"
_MOST_STEPS = 12
_ALIGNED_POINTER = [1]
_ALLOCATORS = {"malloc": [0], "aligned_alloc": [1], "calloc": [0, 1]}
# How each operand counts toward the address in the result.
_SIGNS = {
    **dict.fromkeys(("arith.addi", "index.add", "llvm.add"), (1, 1)),
    **dict.fromkeys(("arith.subi", "index.sub", "llvm.sub"), (1, -1)),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "index.casts", "index.castu"), (1,)),
}


def size_of(type_: Type) -> Value:
    """The distance between two values of an LLVM type in memory."""
    attributes = {"elem_type": ir.TypeAttr.get(type_), "rawConstantIndices": ir.DenseI32ArrayAttr.get([1])}
    null = calls.pointer_to(0)
    return calls.address_in(b.value("llvm.getelementptr", [null], null.type, **attributes))


def _bytes_moved(type_: Type) -> calls.Fact:
    element = element_type(type_)
    if not isinstance(element, ir.IntegerType | ir.FloatType):
        return size_of(type_)
    lanes = math.prod(type_.shape) if isinstance(type_, ir.VectorType) else 1
    return (lanes * bit_width(element) + 7) // 8


# ---- Memory that only a raw pointer leads to ----


def _size_factors(guarding: Guarding, op: Op) -> tuple[Type | None, list[Value]] | None:
    """If `op` gives the start of such memory: a type and counts, whose product is its size."""
    name, definition = ops.symbol_of(op), guarding.symbols.get(ops.symbol_of(op) or "")
    if op.name == "llvm.alloca":
        return op.attributes["elem_type"].value, [op.operands[0]]
    if op.name == "llvm.mlir.addressof" and definition is not None and "global_type" in definition.attributes:
        return definition.attributes["global_type"].value, []
    if op.name == "llvm.call" and name in _ALLOCATORS and name in guarding.externals:
        return None, [op.operands[position] for position in _ALLOCATORS[name]]
    return None


def _adopted(guarding: Guarding, op: Op) -> Value | None:
    """The record of the memory that `op` gives the start of."""
    if op not in guarding.adopted and (factors := _size_factors(guarding, op)) is not None:
        type_, counts = factors
        definition = guarding.symbols.get(ops.symbol_of(op) or "")
        read_only = definition is not None and "constant" in definition.attributes
        with ir.InsertionPoint.after(op):
            size = calls.word(1) if type_ is None else size_of(type_)
            for count in counts:
                size = b.binary("arith.muli", size, calls.as_word(count))
            facts = [calls.address_in(op.result), size, read_only, ops.role(op) is not ops.Role.GLOBAL]
            guarding.adopted[op] = guarding.calls.checked("adopt", guarding.site(op), facts)
        if ops.role(op) is not ops.Role.GLOBAL:
            guarding.assumptions.add(_NO_LIFETIME)
    return guarding.adopted.get(op)


def adopt(guarding: Guarding, op: Op) -> None:
    _adopted(guarding, op)


# ---- Accesses ----


def _origins(guarding: Guarding, value: Value, steps: int = _MOST_STEPS) -> dict[Value, int]:
    """The memrefs and records whose addresses add up to `value`, each with how often it counts."""
    if is_memref(value.type):
        return {value: 1}
    if (op := producer(value)) is None or not steps:
        return {}
    if (record := _adopted(guarding, op)) is not None:
        return {record: 1}
    if op.name == "llvm.extractvalue" and numbers(op, "position") != _ALIGNED_POINTER:
        return {}
    role = ops.role(op)
    hands_on = role in (ops.Role.VIEW, ops.Role.ADDRESS) or (
        role is ops.Role.REPACK and len(op.operands) == 1
    )
    total: dict[Value, int] = {}
    for operand, sign in zip(op.operands, (1,) if hands_on else _SIGNS.get(op.name, ()), strict=False):
        for origin, count in _origins(guarding, operand, steps - 1).items():
            total[origin] = total.get(origin, 0) + sign * count
    return {origin: count for origin, count in total.items() if count}


def _is_the_runtimes(pointer: Value) -> bool:
    """A scratch slot, or where an async value is kept."""
    if (maker := producer(pointer)) is None:
        return False
    return calls.SLOT_MARK in maker.attributes or (ops.symbol_of(maker) or "").startswith(ops.ASYNC_RUNTIME)


def _check(guarding: Guarding, op: Op, pointer: Value, count: calls.Fact, access: Access) -> None:
    if _is_the_runtimes(pointer):
        return
    origins = _origins(guarding, pointer)
    if list(origins.values()) == [1]:
        (origin,) = origins
        record = calls.record_of(origin) if is_memref(origin.type) else origin
    else:
        record = calls.pointer_to(0)
        guarding.assumptions.add(_UNTRACED)
    guarding.calls.checked(
        "check_address", guarding.site(op), [access, record, calls.address_in(pointer), count]
    )


def _access(guarding: Guarding, op: Op, count: calls.Fact) -> None:
    facts = ops.facts(op.name)
    races.note_handshake(guarding, op)
    for access, positions in ((Access.READ, facts.reads(op)), (Access.WRITE, facts.writes(op))):
        for position in positions:
            _check(guarding, op, op.operands[position], count, access)


def _from_descriptor(guarding: Guarding, op: Op) -> None:
    """A memref that is put together by hand can be guarded only if it leads to a record."""
    with ir.InsertionPoint.after(op):
        for result in op.results:
            if is_memref(result.type):
                guarding.calls.checked("require_record", guarding.site(op), fixed=[calls.record_of(result)])


GUARDS: dict[str, Guard] = {
    "llvm.alloca": adopt,
    "llvm.mlir.addressof": adopt,
    "llvm.load": lambda guarding, op: _access(guarding, op, _bytes_moved(op.result.type)),
    "llvm.store": lambda guarding, op: _access(guarding, op, _bytes_moved(op.operands[0].type)),
    "llvm.atomicrmw": lambda guarding, op: _access(guarding, op, _bytes_moved(op.operands[1].type)),
    "llvm.cmpxchg": lambda guarding, op: _access(guarding, op, _bytes_moved(op.operands[1].type)),
    "llvm.intr.memcpy": lambda guarding, op: _access(guarding, op, op.operands[2]),
    "llvm.intr.memmove": lambda guarding, op: _access(guarding, op, op.operands[2]),
    "llvm.intr.memset": lambda guarding, op: _access(guarding, op, op.operands[2]),
    "builtin.unrealized_conversion_cast": _from_descriptor,
}
