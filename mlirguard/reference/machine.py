"""The state of a run."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from typing import Any, TypeVar

import numpy as np

from mlirguard.ir.evaluation import Arithmetic, UninitializedRead
from mlirguard.ir.types import Array, DType
from mlirguard.model.program import Node, Program
from mlirguard.reference.algebra import Algebra
from mlirguard.reference.audit import Audit
from mlirguard.reference.listening import Iteration, Listener
from mlirguard.reference.values.buffers import Buffer
from mlirguard.reference.values.partial import Canvas, Datum, compact, data_of
from mlirguard.reference.values.rounding import Jitter, float_info, payload, rounded
from mlirguard.reference.values.types import ValueType
from mlirguard.support.records import dataclass

T = TypeVar("T", bound=Sequence[Datum])

_PAGE = 4096
# The work of running an op, and of computing each of its elements.
OP_WORK, ELEMENT_WORK = 40_000, 50


@dataclass
class Transcript:
    """What was printed: as text, and as numbers to compare."""

    pieces: list[str] = field(default_factory=list)
    characters: int = 0
    numbers: list[tuple[Node, Datum]] = field(default_factory=list)
    count: int = 0


class Machine:
    def __init__(self, program: Program, max_bytes: int, fast: bool) -> None:
        self.program, self.max_bytes = program, max_bytes
        # Without this, every op runs by its plain loops, an element at a time.
        self.fast = fast
        # Whether an op of the program can tell one NaN from another.
        self.shows_nan_bits = False
        self.audit: Audit | None = None
        self.algebra: Algebra | None = None
        self.initial_values: dict[str, Datum] = {}
        self.reset(Arithmetic())

    def reset(self, arithmetic: Arithmetic, listener: Listener | None = None) -> None:
        self.on_op, self.on_access = listener or Listener()
        self.is_heard = bool(self.on_op or self.on_access)
        # The parallel iterations that are being executed, if anything listens.
        self.iterations: tuple[Iteration, ...] = ()
        self.loop_executions = itertools.count()
        self.wide = arithmetic.wide
        self.in_order = arithmetic.order == "written"
        self.jitter = (
            None if arithmetic.jitter is None else Jitter(arithmetic.jitter, arithmetic.jitter_scale)
        )
        # What a prepared op may depend on.
        flags = (
            self.wide,
            self.jitter is not None,
            self.on_op is not None,
            self.on_access is not None,
            self.shows_nan_bits,
        )
        self.mode = sum(flag << bit for bit, flag in enumerate(flags))
        # By its number in the program, which is its slot, what each value holds.
        self.frame: list[Datum] = [None] * len(self.program.handles)
        self.depth = 0
        # The `Thread` of a team or a kernel that is running, if one is.
        self.thread: Any = None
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
        self.printed = Transcript()
        self.longest_sum = 0
        self.work = 0
        # By type, the payloads of the NaNs that arithmetic has made so far.
        self._made_nans: dict[DType, set[int]] = {}
        self.uninitialized_reads: dict[tuple[Node, Node], UninitializedRead] = {}

    def start_next_call(self, arithmetic: Arithmetic, listener: Listener | None) -> None:
        """The globals stay as the last one left them."""
        kept = self.globals, self.next_address, self.longest_sum
        self.reset(arithmetic, listener)
        self.globals, self.next_address, self.longest_sum = kept

    def held(self, type_: ValueType) -> DType:
        """The dtype of new values. In a wide run, one that was only moved may still be narrow."""
        if self.algebra is not None and not type_.dtype.hasobject:
            return self.algebra.dtype
        return type_.wide_dtype if self.wide else type_.dtype

    def new_buffer(self, data: Array, owner: str, origin: Node | None = None) -> Buffer:
        buffer = Buffer(data, owner, self.next_address, origin)
        self.next_address += (data.size * 16 // _PAGE + 1) * _PAGE
        return buffer

    def each_iteration(self, loop: Node, points: Iterable[T], axes: Sequence[int]) -> Iterable[T]:
        """`points`, each of which is a parallel iteration in its variables `axes`."""
        return self._announced(loop, points, axes) if self.is_heard and axes else points

    def _announced(self, loop: Node, points: Iterable[T], axes: Sequence[int]) -> Iterator[T]:
        outer, execution = self.iterations, next(self.loop_executions)
        for point in points:
            self.iterations = (*outer, Iteration(loop, execution, tuple(point[axis] for axis in axes)))
            yield point
        self.iterations = outer

    def note_nans(self, result: Datum, type_: ValueType) -> Datum:
        """`result` was computed, so the target may choose the bits of any NaN in it."""
        if self.shows_nan_bits and self.algebra is None and type_.dtype.kind not in "biuO":
            data = compact(data_of(result))
            if (is_nan := data != data).any():
                nans = rounded(np.asarray(data)[is_nan], type_.dtype)
                parts = nans.view(float_info(type_.dtype).dtype)
                self._made_nans.setdefault(parts.dtype, set()).update(np.unique(payload(parts)).tolist())
        return result

    def made_nans(self, x: Datum) -> Datum:
        """Where `x` is a NaN that arithmetic may have made. A constant or an argument has its own bits."""
        made = self._made_nans.get(x.dtype)
        return (x != x) & np.isin(payload(x), list(made)) if made else np.zeros(x.shape, np.bool_)

    def note_sum(self, terms: int) -> None:
        if not self.in_order:
            self.longest_sum = max(self.longest_sum, terms)
