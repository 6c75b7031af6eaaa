"""The table of what each op is. Every engine reads it, and an op with no entry is a gap in each."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.structure import around, producer
from mlirguard.ops import dialects  # noqa: F401 (fills the table)
from mlirguard.ops.entries import TABLE, Bound, Facts, Range, Role, Storage, View
from mlirguard.ops.own import own_allocators

__all__ = [
    "ASYNC_RUNTIME",
    "NOT_RETURNING",
    "ON_VALUES_ALONE",
    "Bound",
    "Facts",
    "Range",
    "Role",
    "Storage",
    "View",
    "call_arguments",
    "callee_name",
    "dialect_of",
    "facts",
    "function_around",
    "handed_on",
    "names",
    "own_allocators",
    "role",
    "symbol_of",
]

# External functions that end the process.
NOT_RETURNING = ("abort", "exit", "_exit")
# What the names of the functions in MLIR's async runtime start with. Upstream misspells one of them.
ASYNC_RUNTIME = "mlirAsyncRuntim"
# Their ops take no buffers. They need no entries, since the reference is the only engine that sees them.
ON_VALUES_ALONE = ("tosa", "stablehlo", "chlo")
_NO_ENTRY = Facts(Role.UNKNOWN)


def facts(name: str) -> Facts:
    return TABLE.get(name, _NO_ENTRY)


def role(op: Op | None) -> Role:
    return Role.UNKNOWN if op is None else facts(op.name).role


def function_around(op: Op) -> Op:
    """The innermost function that is `op` or holds it, or else the outermost op."""
    holders = list(around(op))
    return next((each for each in holders if role(each) is Role.FUNCTION), holders[-1])


def names(*roles: Role, where: Callable[[Facts], object] = bool) -> list[str]:
    """The ops that have one of `roles`, if any is given, and meet `where`."""
    return [name for name, entry in TABLE.items() if (not roles or entry.role in roles) and where(entry)]


def dialect_of(name: str) -> str:
    return name.partition(".")[0]


def symbol_of(op: Op) -> str | None:
    """The function or the global that `op` names."""
    key = facts(op.name).symbol
    return str(op.attributes[key].value) if key is not None and key in op.attributes else None


def callee_name(op: Op) -> str | None:
    """The function that a call reaches, or that a reference names; None if only a run can tell."""
    if role(op) not in (Role.CALL, Role.FUNCTION_REFERENCE):
        return None
    if (name := symbol_of(op)) is not None:
        return name
    source = producer(op.operands[0])
    return symbol_of(source) if source is not None and role(source) is Role.FUNCTION_REFERENCE else None


def call_arguments(call: Op) -> range:
    """The positions of the operands that become the callee's arguments."""
    return range(0 if symbol_of(call) is not None else 1, len(call.operands))


def handed_on(op: Op) -> list[tuple[int, Value]]:
    """Each operand, by position, that control flow may hand on unchanged, with a value that it becomes.

    That is through branches, and into and out of regions. Selects, calls and views are left out.
    """
    entry = facts(op.name)
    if entry.enters is not None:
        groups = entry.enters(op)
    elif entry.role is Role.YIELD and (parent := op.parent) and (leaves := facts(parent.name).leaves):
        groups = leaves(parent, op)
    else:
        return []
    count = len(op.operands)
    return [pair for group in groups if len(group) <= count for pair in enumerate(group, count - len(group))]
