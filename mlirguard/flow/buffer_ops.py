"""What an op means to the flow of buffers, by the table. The user's own allocators are not followed."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.structure import producer
from mlirguard.ir.types import is_memref
from mlirguard.ops import Role, Storage


def is_site(op: Op) -> bool:
    facts = ops.facts(op.name)
    return facts.allocates is Storage.HEAP and not facts.is_users


def is_copying_site(op: Op) -> bool:
    """A clone or a realloc."""
    return is_site(op) and bool(ops.facts(op.name).reads(op))


def is_bare_site(op: Op) -> bool:
    return is_site(op) and not is_copying_site(op)


def is_release(op: Op) -> bool:
    facts = ops.facts(op.name)
    return facts.can_free and not facts.is_users


def is_realloc(op: Op) -> bool:
    return is_site(op) and is_release(op)


def released_by(op: Op) -> list[Value]:
    return [op.operands[position] for position in ops.facts(op.name).frees(op)]


def is_view(op: Op) -> bool:
    """From a buffer to a buffer."""
    return ops.role(op) is Role.VIEW and is_memref(op.operands[0].type) and is_memref(op.results[0].type)


def viewed_by(value: Value) -> Value | None:
    op = producer(value)
    return op.operands[0] if op is not None and is_view(op) else None


def direct_callee(op: Op) -> str:
    """Empty unless `op` calls a function by its name."""
    return (ops.symbol_of(op) or "") if ops.role(op) is Role.CALL else ""


def may_be_allocated(origin: Value) -> bool:
    """False for an argument, a global, a stack buffer or a tensor's buffer."""
    if (op := producer(origin)) is None:
        return False
    facts = ops.facts(op.name)
    return facts.allocates is not Storage.STACK and facts.role not in (Role.GLOBAL, Role.VIEW)
