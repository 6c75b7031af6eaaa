"""OpenMP's atomics. No thread is interrupted, so they are loads and stores that are marked as atomic."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import body
from mlirguard.ir.types import is_memref
from mlirguard.jit.guards import calls
from mlirguard.jit.lowering.threads.regions import move_here
from mlirguard.jit.races.watching import ATOMIC_MARK


def _access(verb: str, operands: list[Value], results: list[Type], is_atomic: bool) -> Op:
    variable = operands[-1]
    marks = {ATOMIC_MARK: ir.UnitAttr.get()} if is_atomic else {}
    if is_memref(variable.type):
        indices = [b.constant(0)] * variable.type.rank
        return b.create(f"memref.{verb}", [*operands, *indices], results, **marks)
    return b.create(f"llvm.{verb}", operands, results, **marks)


def load(variable: Value, type_: Type) -> Value:
    return _access("load", [variable], [type_], True).result


def store(content: Value, variable: Value, is_atomic: bool = True) -> None:
    _access("store", [content, variable], [], is_atomic)


def variable_like(variable: Value, type_: Type) -> Value:
    if is_memref(variable.type):
        return b.value("memref.alloca", (), variable.type, operandSegmentSizes=b.segments(0, 0))
    return b.value("llvm.alloca", [calls.word(1)], variable.type, elem_type=ir.TypeAttr.get(type_))


def _read(op: Op) -> None:
    store(load(op.operands[0], op.attributes["element_type"].value), op.operands[1], is_atomic=False)


def _update(op: Op) -> None:
    old = load(op.operands[0], body(op).arguments[0].type)
    store(move_here(op.regions[0], [old])[0], op.operands[0])


REWRITES: dict[str, Callable[[Op], object]] = {
    "omp.atomic.read": _read,
    "omp.atomic.write": lambda op: store(op.operands[1], op.operands[0]),
    "omp.atomic.update": _update,
    "omp.atomic.capture": lambda op: move_here(op.regions[0]),
}
