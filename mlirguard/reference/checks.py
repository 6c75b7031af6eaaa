"""The checks for undefined behaviour that every dialect shares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.types import DYNAMIC, DType
from mlirguard.reference.audit import FalseClaim
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import UNSPECIFIED, Datum, Partial, poisoned
from mlirguard.results import GapKind


class Divergent(Exception):
    """Lanes that were run together need different control flow."""


def fail(op: Instruction, kind: str, message: str) -> NoReturn:
    raise UndefinedBehaviour(kind, f"{op.name} {message}", op.location)


def violated(op: Instruction, holds: Datum) -> bool:
    """Whether `holds` is false for an element, or a lane, that is really executed."""
    if holds is True or holds is np.True_:
        return False
    active = op.machine.active
    return not np.all(holds if active is None else holds | ~active)


def require(op: Instruction, holds: Datum, kind: str, message: str) -> None:
    if violated(op, holds):
        fail(op, kind, message)


def false_claim(op: Instruction, kind: str, message: str) -> NoReturn:
    raise FalseClaim(kind, f"{op.name} {message}", op.location)


def claim(op: Instruction, holds: Datum, kind: str, message: str) -> None:
    """Like `require`, for what the op states of its own accord."""
    if violated(op, holds):
        false_claim(op, kind, message)


def poison_if(op: Instruction, result: Datum, where: Datum, deed: str) -> Datum:
    """`result`, which is poison `where` the op does what it must not."""
    audit = op.machine.audit
    if audit is not None and where.any():
        if not audit.heeds(op.mlir):
            return result
        audit.poisoners.setdefault(op.mlir, deed)
    return poisoned(result, where)


def defined(op: Instruction, value: Datum, role: str = "an index") -> Datum:
    """The data of a value on which control flow or an address depends."""
    if type(value) is not Partial:
        return value
    require(op, value.mask & ~UNSPECIFIED == 0, "undefined-value", f"uses an undefined value as {role}")
    message = f"uses as {role} a value that depends on the target's choice of a NaN or of the sign of a zero"
    require(op, value.mask == 0, "unspecified-value", message)
    return value.data


def integer(op: Instruction, value: Datum, role: str = "an index") -> int:
    """One number, which all lanes must share."""
    if type(value) is Partial:
        value = defined(op, value, role)
    if value.ndim:
        raise Divergent
    return int(value)


def integers(op: Instruction, values: Sequence[Datum], role: str = "an index") -> list[int]:
    return [int(value) if type(value) is np.int64 else integer(op, value, role) for value in values]


def merged(op: Instruction, static: Sequence[int | None], dynamic: Sequence[Datum]) -> list[int]:
    """A list of static numbers, with its gaps filled from operands."""
    if not dynamic:
        return list(static)  # type: ignore[arg-type]
    given = iter(integers(op, dynamic))
    return [next(given) if number is None or number == DYNAMIC else number for number in static]


def checked_shape(op: Instruction, shape: Sequence[int], dtype: DType) -> tuple[int, ...]:
    """The shape of something new, if it is valid and within the limit on memory."""
    if min(shape, default=0) < 0:
        fail(op, "negative-size", f"is given the sizes {list(shape)}")
    size = math.prod(max(size, 1) for size in shape) * dtype.itemsize
    if size > op.machine.max_bytes:
        raise op.unsupported(
            f"{op} needs {size:,} bytes, over the limit of {op.machine.max_bytes:,}", GapKind.LIMIT
        )
    return tuple(shape)


def checked_indices(op: Instruction, shape: Sequence[int], indices: Sequence[Datum]) -> tuple[Datum, ...]:
    """Indices that are inside `shape`. Those of lanes that are not executed become 0."""
    checked = []
    for axis, (size, given) in enumerate(zip(shape, indices, strict=True)):
        index = defined(op, given)
        inside = (index >= 0) & (index < size)
        if inside is not np.True_ and not np.all(inside):
            if violated(op, inside):
                wrong = ~np.asarray(inside) & (True if op.machine.active is None else op.machine.active)
                first = np.broadcast_to(index, wrong.shape)[wrong].flat[0]
                fail(op, "out-of-bounds", f"uses index {first} in dimension {axis}, of size {size}")
            index = np.where(inside, index, 0)
        checked.append(index)
    return tuple(checked)


def shows_nan_bits(op: Instruction) -> None:
    """The check for an op that can tell one NaN from another."""
    op.machine.shows_nan_bits |= op.operand_types[0].dtype.kind not in "biu"


def require_claimed_sizes(op: Instruction, shape: tuple[int, ...]) -> None:
    if not op.type.admits(shape):
        false_claim(op, "invalid-cast", f"casts sizes {list(shape)} to {op.type.mlir}")


def require_same_shape(op: Instruction, first: Sequence[int], second: Sequence[int]) -> None:
    if tuple(first) != tuple(second):
        fail(op, "shape-mismatch", f"needs equal shapes, but has {list(first)} and {list(second)}")
