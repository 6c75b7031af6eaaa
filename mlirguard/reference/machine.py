"""The state of a run, and the checks for undefined behaviour that every dialect shares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour, UninitializedRead
from mlirguard.ir.symbols import symbols
from mlirguard.ir.types import DType
from mlirguard.reference.printing import Printer
from mlirguard.reference.program import FunctionBody, Node
from mlirguard.reference.values.attributes import DYNAMIC
from mlirguard.reference.values.partial import Canvas, Datum, Partial
from mlirguard.reference.values.rounding import Jitter
from mlirguard.reference.values.types import ValueType
from mlirguard.support.errors import Unsupported

if TYPE_CHECKING:
    from mlirguard.reference.values.buffers import Buffer


class Divergent(Exception):
    """Lanes that were run together need different control flow."""


class Machine:
    def __init__(self, module: Module, max_bytes: int) -> None:
        # Handles to ops die with their module.
        self.module = module
        self.symbols = symbols(module)
        self.max_bytes = max_bytes
        self.functions: dict[str, FunctionBody] = {}
        # Functions that something calls, and that may not be decoded yet.
        self.wanted: list[str] = []
        self.initial_values: dict[str, Datum] = {}
        self.reset(Arithmetic())

    def reset(self, arithmetic: Arithmetic) -> None:
        self.wide = arithmetic.wide
        self.in_order = arithmetic.order == "written"
        self.jitter = (
            None if arithmetic.jitter is None else Jitter(arithmetic.jitter, arithmetic.jitter_scale)
        )
        # What a prepared op may depend on.
        self.mode = self.wide + 2 * (self.jitter is not None)
        self.frame: list[Datum] = []
        self.depth = 0
        # In the body of a structured op: the loop indices, whether scalars are arrays of lanes, and
        # which of those lanes are really executed (None for all).
        self.indices: Sequence[Datum] = ()
        self.in_lanes = False
        self.active: Datum = None
        # The shape of the lanes, while they are iterations of scalar loops.
        self.loop_lanes: tuple[int, ...] = ()
        # The mask of the vector.mask that is being executed.
        self.vector_mask: Datum = None
        # By the slot of its block argument, each result of the scf.forall ops that are being executed.
        self.shared_outputs: dict[int, Canvas] = {}
        self.globals: dict[str, Datum] = {}
        # Each live stack buffer, with the bytes that it and those below it take.
        self.stack: list[tuple[Buffer, int]] = []
        self.next_address = 1 << 32
        self.clock_reads = 0
        self.printer = Printer()
        self.longest_sum = 0
        self.uninitialized_reads: dict[tuple[Node, Node | None], UninitializedRead] = {}

    def held(self, type_: ValueType) -> DType:
        """The dtype of new values. In a wide run, one that was only moved may still be narrow."""
        return type_.wide_dtype if self.wide else type_.dtype

    def note_sum(self, terms: int) -> None:
        if not self.in_order:
            self.longest_sum = max(self.longest_sum, terms)


def fail(op: Node, kind: str, message: str) -> NoReturn:
    raise UndefinedBehaviour(kind, f"{op.name} {message}", op.location)


def violated(op: Node, holds: Datum) -> bool:
    """Whether `holds` is false for an element, or a lane, that is really executed."""
    if holds is True or holds is np.True_:
        return False
    active = op.machine.active
    return not np.all(holds if active is None else holds | ~active)


def require(op: Node, holds: Datum, kind: str, message: str) -> None:
    if violated(op, holds):
        fail(op, kind, message)


def defined(op: Node, value: Datum, role: str = "an index") -> Datum:
    """The data of a value on which control flow or an address depends."""
    if type(value) is not Partial:
        return value
    require(op, value.mask == 0, "undefined-value", f"uses an undefined value as {role}")
    return value.data


def integer(op: Node, value: Datum, role: str = "an index") -> int:
    """One number, which all lanes must share."""
    if type(value) is Partial:
        value = defined(op, value, role)
    if value.ndim:
        raise Divergent
    return int(value)


def integers(op: Node, values: Sequence[Datum], role: str = "an index") -> list[int]:
    return [int(value) if type(value) is np.int64 else integer(op, value, role) for value in values]


def merged(op: Node, static: Sequence[int | None], dynamic: Sequence[Datum]) -> list[int]:
    """A list of static numbers, with its gaps filled from operands."""
    if not dynamic:
        return list(static)  # type: ignore[arg-type]
    given = iter(integers(op, dynamic))
    return [next(given) if number is None or number == DYNAMIC else number for number in static]


def checked_shape(op: Node, shape: Sequence[int], dtype: DType) -> tuple[int, ...]:
    """The shape of something new, if it is valid and within the limit on memory."""
    if min(shape, default=0) < 0:
        fail(op, "negative-size", f"is given the sizes {list(shape)}")
    size = math.prod(max(size, 1) for size in shape) * dtype.itemsize
    if size > op.machine.max_bytes:
        raise Unsupported(f"{op} needs {size:,} bytes, over the limit of {op.machine.max_bytes:,}")
    return tuple(shape)


def checked_indices(op: Node, shape: Sequence[int], indices: Sequence[Datum]) -> tuple[Datum, ...]:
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


def require_same_shape(op: Node, first: Sequence[int], second: Sequence[int]) -> None:
    if tuple(first) != tuple(second):
        fail(op, "shape-mismatch", f"needs equal shapes, but has {list(first)} and {list(second)}")
