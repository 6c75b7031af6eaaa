"""Allocations and frees become calls to the runtime, which keeps a record of each buffer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.editing import inline_body
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.ir.types import is_memref
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.dialects import linalg
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.jit.memrefs import alignment_of, fresh_bytes, shape_of_memref, stored_bytes
from mlirguard.ops import Role, own
from mlirguard.runtime import POOL_UNIT, BufferKind, Slot


def _allocate(
    guarding: Guarding,
    op: Op,
    sizes: Sequence[b.Index],
    symbols: Sequence[Value] = (),
    old: Value | None = None,
) -> Value:
    type_ = op.results[0].type
    shape, element = shape_of_memref(type_), type_.element_type
    given: Iterator[Value] = iter(symbols)
    offset = next(given, 0) if shape.offset is None else shape.offset
    stated = [next(given, None) if stride is None else stride for stride in shape.strides]
    strides: list[b.Index] = []
    for i in reversed(range(shape.rank)):
        if (stride := stated[i]) is None:
            stride = b.times(strides[0], sizes[i + 1]) if strides else 1
        strides.insert(0, stride)
    kind: int = BufferKind.HEAP if HEAP_MARK in op.attributes else BufferKind.POOLED
    if pool := own.pool_of(op):
        kind = BufferKind.POOLED + pool * POOL_UNIT
    alignment = op.attributes["alignment"].value if "alignment" in op.attributes else 1
    facts = [BufferKind.STACK if op.name == "memref.alloca" else kind, max(alignment, alignment_of(element))]
    facts += [*fresh_bytes(element), stored_bytes(element), shape.rank, offset, *sizes, *strides]
    name, fixed = ("alloc", []) if old is None else ("realloc", [calls.record_of(old)])
    record = guarding.calls.checked(name, guarding.site(op), facts, fixed)
    return calls.memref_of(record, type_, offset, sizes, strides)


def _with_dynamic_sizes(type_: Type, dynamic: Sequence[Value]) -> tuple[list[b.Index], list[Value]]:
    """The sizes, and the values that are left over."""
    rest = list(dynamic)
    return [size if size >= 0 else rest.pop(0) for size in type_.shape], rest


def _alloc(guarding: Guarding, op: Op) -> None:
    sizes, symbols = _with_dynamic_sizes(op.result.type, list(op.operands))
    guarding.replace(op, [_allocate(guarding, op, sizes, symbols)])


def _realloc(guarding: Guarding, op: Op) -> None:
    old, *dynamic = op.operands
    sizes, _ = _with_dynamic_sizes(op.result.type, dynamic)
    guarding.replace(op, [_allocate(guarding, op, sizes, old=old)])


def _clone(guarding: Guarding, op: Op) -> None:
    source = op.operands[0]
    if not isinstance(source.type, ir.MemRefType):
        raise refusal(op, "clones a memref of unknown rank")
    copy = _allocate(guarding, op, b.sizes_of(source))
    linalg.write_copy(guarding, op, source, copy)
    guarding.replace(op, [copy])


def _dealloc(guarding: Guarding, op: Op) -> None:
    name = "free_to_pool" if (pool := own.pool_of(op)) else "free"
    for memref in op.operands:
        if is_memref(memref.type):
            guarding.calls.checked(name, guarding.site(op), [pool], [calls.record_of(memref)])
    guarding.replace(op)


def _conditional_dealloc(guarding: Guarding, op: Op) -> None:
    """MLIR's own lowering of this op allocates tables, which would disturb the pool."""
    count, _, retained = op.attributes["operandSegmentSizes"]
    operands = list(op.operands)
    facts = [count, retained]
    for memref, condition in zip(operands[:count], operands[count : 2 * count], strict=True):
        facts += [calls.record_of(memref), condition]
    facts += map(calls.record_of, operands[2 * count :])
    guarding.calls.checked("free_unless_retained", guarding.site(op), facts)
    guarding.replace(op, [calls.read_slot(Slot.MASK, b.type_("i1"), i) for i in range(retained)])


def _user_alloc(guarding: Guarding, op: Op) -> None:
    type_ = op.results[0].type if len(op.results) == 1 else None
    indices = [operand for operand in op.operands if isinstance(operand.type, ir.IndexType)]
    if not isinstance(type_, ir.MemRefType) or len(indices) < sum(size < 0 for size in type_.shape):
        raise refusal(op, "must give one memref, and take an index for each dynamic size")
    guarding.replace(op, [_allocate(guarding, op, _with_dynamic_sizes(type_, indices)[0])])


def _user_free(guarding: Guarding, op: Op) -> None:
    if len(op.results):
        raise refusal(op, "frees a buffer, so it must give no result")
    _dealloc(guarding, op)


def user_guard(op: Op) -> Guard | None:
    """The guard for one of the user's own ops, or external functions, that allocate and free."""
    callee = ops.symbol_of(op) if ops.role(op) is Role.CALL else None
    for facts in map(ops.facts, [op.name] if callee is None else [callee, f"@{callee}"]):
        if facts.is_users:
            return _user_free if facts.can_free else _user_alloc
    return None


def enter_scope(guarding: Guarding) -> Callable[[Op], None]:
    """Returns what emits its end, where its stack buffers die and the stack gets their memory back."""
    mark, depth = guarding.calls.plain("enter_frame"), guarding.calls.plain("save_stack")

    def leave(op: Op) -> None:
        guarding.calls.checked("leave_frame", guarding.site(op), fixed=[mark])
        guarding.calls.checked("restore_stack", guarding.site(op), fixed=[depth])

    return leave


def _function(guarding: Guarding, op: Op) -> None:
    if op not in guarding.around_allocas:
        return
    with ir.InsertionPoint.at_block_begin(structure.body(op)):
        leave = enter_scope(guarding)
    for last in map(structure.terminator, op.regions[0].blocks):
        if ops.role(last) is Role.RETURN:
            with b.at(last):
                leave(last)


def _alloca_scope(guarding: Guarding, op: Op) -> None:
    leave = enter_scope(guarding)
    results = inline_body(op)
    leave(op)
    guarding.replace(op, results)


GUARDS: dict[str, Guard] = {
    "memref.alloc": _alloc,
    "memref.alloca": _alloc,
    "memref.realloc": _realloc,
    "bufferization.clone": _clone,
    "memref.dealloc": _dealloc,
    "bufferization.dealloc": _conditional_dealloc,
    "func.func": _function,
    "llvm.func": _function,
    "memref.alloca_scope": _alloca_scope,
}
