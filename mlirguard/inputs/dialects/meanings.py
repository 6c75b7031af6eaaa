"""What the survey can be told about an op, beyond its structure."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

from mlirguard import ops
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.support.records import dataclass


class Domain(Enum):
    """Where a float argument's values lie."""

    ANY = "any"
    POSITIVE = "positive"
    UNIT = "between 0 and 1"
    SIGNED_UNIT = "between -1 and 1"
    ABOVE_ONE = "above 1"


# An index, the tensor that it indexes, and the axis.
Indices = Iterable[tuple[Value, Value, int]]


@dataclass(frozen=True)
class Meaning:
    # It moves elements in and out of tensors, buffers and vectors.
    moves: bool = False
    # The contents of an operand say which elements it moves.
    picks_by_contents: bool = False
    # It gives one number another type. `copies` is for floats, and `keeps_constant` leads to them.
    casts: bool = False
    copies: bool = False
    keeps_constant: bool = False

    # The operands that say how often a loop runs, how large a tensor is or where an element lies.
    counts: Callable[[Op], Sequence[Value]] | None = None
    indices: Callable[[Op], Indices] | None = None
    # The position of an operand that must not be 0.
    divisor: int | None = None
    shifts: bool = False
    # Of operand 0, unless operand 1 is a whole constant.
    domain: Domain | None = None
    keeps_positive: bool = False
    compares: bool = False
    # It gives the larger or the smaller operand.
    clamps: bool = False
    # One value of an operand decides its result, as 0 does that of `and`.
    absorbs: bool = False
    # See `inverses.py`.
    undo: Callable[..., float] | None = None
    # The constants that it compares operand 0 with.
    cases: Callable[[Op], list[int]] | None = None
    makes_integer_of_float: bool = False
    # It does not say what NaN and infinity give.
    needs_finite: bool = False

    adds: bool = False
    multiplies: bool = False
    # The signs of its operands show in its result, so that terms can cancel.
    keeps_signs: bool = False
    keeps_axes: bool = False
    # It takes a vector or a tensor apart, perhaps into the terms of a sum.
    takes_apart: bool = False
    # The attribute that names the one axis along which it mixes elements.
    mixes_along: str | None = None


MEANINGS: dict[str, Meaning] = {}
_NONE = Meaning()


def meaning(op: Op) -> Meaning:
    return MEANINGS.get(op.name, _NONE)


def entries_of(dialect: str) -> list[str]:
    return [name for name in ops.names() if ops.dialect_of(name) == dialect]


def describe(dialect: str, names: str = "", **fields: Any) -> None:
    """Add to the meaning of ops, whose `names` are separated by spaces; by default, of all in the table."""
    for name in [f"{dialect}.{name}" for name in names.split()] or entries_of(dialect):
        MEANINGS[name] = replace(MEANINGS.get(name, _NONE), **fields)


def index_operands(op: Op) -> list[Value]:
    return [operand for operand in op.operands if isinstance(operand.type, ir.IndexType)]


def operands(start: int, end: int | None = None) -> Callable[[Op], list[Value]]:
    return lambda op: list(op.operands)[start:end]
