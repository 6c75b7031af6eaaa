"""The entries of the user's own ops."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mlirguard.ir.bindings import Op
from mlirguard.ir.properties import with_properties
from mlirguard.ir.types import Array, is_memref
from mlirguard.ops.entries import TABLE, Facts, Positions, Role, Storage, View, shaped
from mlirguard.support.errors import InputError

_SPELLING = re.compile(r"\s*([\w$]+\.[\w$.]+)\s*(?:\{\s*([\w$.]+)\s*\})?\s*")


class Spelling(NamedTuple):
    """An op, perhaps only where it has a unit attribute."""

    name: str
    flag: str | None

    def __str__(self) -> str:
        return f"{self.name}{{{self.flag}}}" if self.flag else self.name


class Allocator(NamedTuple):
    alloc: Spelling
    free: Spelling


# A pool's number is its position here, plus one.
ALLOCATORS: list[Allocator] = []
# The upstream op that stands for each of the user's functions, returns and calls.
COUNTERPARTS = {"ml_program.func": "func.func", "ml_program.return": "func.return"}
# For an op that has a NumPy meaning: from the op to a function from its operands to its results.
MEANINGS: dict[str, Callable[[Op], Callable[[list[Array]], list[Array]]]] = {}
_OWN: set[str] = set()


def memrefs(op: Op) -> list[int]:
    return [position for position, value in enumerate(op.operands) if is_memref(value.type)]


_ALLOCATION = Facts(Role.ALLOCATION, reads=shaped, writes=shaped, allocates=Storage.HEAP, is_users=True)
_FREE = Facts(Role.FREE, frees=memrefs, is_users=True)


def enter_own(name: str, facts: Facts) -> None:
    """An upstream op keeps its entry."""
    if name in _OWN or name not in TABLE:
        _OWN.add(name)
        TABLE[name] = facts


def enter_view(name: str, view: View) -> None:
    enter_own(name, Facts(Role.VIEW, view=view))


def enter_access(name: str, reads: Sequence[int] | None = None, writes: Sequence[int] | None = None) -> None:
    """An op that uses its operands while it runs, and keeps none. With no lists, it may do either to any."""
    if reads is None and writes is None:
        if name not in TABLE:
            enter_own(name, Facts(Role.COMPUTE, reads=shaped, writes=memrefs, is_opaque=True, may_write=True))
    else:
        enter_own(name, Facts(Role.COMPUTE, _listed(reads), _listed(writes), is_opaque=True))


def _listed(positions: Sequence[int] | None) -> Positions:
    """A negative position counts from the end."""

    def chosen(op: Op) -> list[int]:
        return [i for i in shaped(op) if {i, i - len(op.operands)}.intersection(positions or ())]

    return chosen


def parse_allocator(text: str) -> Allocator:
    found = [_SPELLING.fullmatch(part) for part in text.split(",")]
    if len(found) != 2 or not (found[0] and found[1]) or found[0][1] == found[1][1]:
        raise InputError(f"'{text}' is no allocator: name two ops, as in my.alloc,my.free")
    return Allocator(Spelling(found[0][1], found[0][2]), Spelling(found[1][1], found[1][2]))


def add_allocator(allocator: Allocator) -> None:
    if allocator in ALLOCATORS:
        return
    for spelling, facts in zip(allocator, (_ALLOCATION, _FREE), strict=True):
        if spelling.name in TABLE and spelling.name not in _OWN:
            raise InputError(f"{spelling.name} is an op of upstream MLIR, and an allocator takes your own")
        if any(spelling in other for other in ALLOCATORS):
            raise InputError(f"{spelling} is named by two allocators")
        enter_own(spelling.name, facts)
    ALLOCATORS.append(allocator)


def pool_of(op: Op) -> int:
    """The number of the allocator whose op this is, or 0 if it is of none."""
    named = [(s.flag, n) for n, pair in enumerate(ALLOCATORS, 1) for s in pair if s.name == op.name]
    attributes = with_properties(op) if any(flag for flag, _ in named) else {}
    flagged = (number for flag, number in named if flag in attributes)
    return next(flagged, None) or next((number for flag, number in named if flag is None), 0)


def free_of(pool: int) -> str:
    """How a buffer of that pool is to be freed."""
    return str(ALLOCATORS[pool - 1].free) if pool else "memref.dealloc"


@contextlib.contextmanager
def own_allocators(
    alloc_ops: Iterable[str], free_ops: Iterable[str], allocators: Iterable[str] = ()
) -> Iterator[None]:
    """`alloc_ops` and `free_ops` share the pool of `memref.alloc`. Each of `allocators` has its own."""
    table, count = dict(TABLE), len(ALLOCATORS)
    try:
        for text in allocators:
            add_allocator(parse_allocator(text))
        sharing = dict.fromkeys(alloc_ops, _ALLOCATION) | dict.fromkeys(free_ops, _FREE)
        if sharing and ALLOCATORS:
            raise InputError(
                "--alloc-op and --free-op do not go with an allocator; use --allocator for each pool"
            )
        for name, facts in sharing.items():
            enter_own(name, facts)
        yield
    finally:
        del ALLOCATORS[count:]
        for name in TABLE.keys() - table.keys():
            del TABLE[name]
