"""What a listener hears of a run. It must change nothing that it is handed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from mlirguard.ir.types import Array
from mlirguard.model.program import Node
from mlirguard.reference.values.buffers import Buffer
from mlirguard.reference.values.partial import Datum


class Iteration(NamedTuple):
    """One iteration of a parallel loop, or of the dimensions that a structured op calls parallel."""

    loop: Node
    # Tells one execution of the loop from the next. Iterations are unordered only within one.
    execution: int
    # The values of its variables. In an Access, each is an array of the shape of `elements`.
    indices: tuple[Datum, ...]


class Executed(NamedTuple):
    """An op that has finished, after the ops inside it. Values with open elements are Partial."""

    op: Node
    operands: Sequence[Datum]
    results: Sequence[Datum]
    # The outermost first.
    iterations: tuple[Iteration, ...]


class Effect(Enum):
    READ = auto()
    WRITE = auto()
    FREE = auto()


class Access(NamedTuple):
    """Accesses that one op makes to one buffer.

    A fast path tells those of many iterations at once, and may tell only once what one of them repeats.
    """

    op: Node
    effect: Effect
    buffer: Buffer
    # Positions in `buffer.data`, which may repeat. None are listed for a free.
    elements: Array
    iterations: tuple[Iteration, ...]


class Listener(NamedTuple):
    # While the fast paths are on, it misses the scalar ops that they run on whole arrays.
    on_op: Callable[[Executed], None] | None = None
    # It hears every access, with the fast paths on or off.
    on_access: Callable[[Access], None] | None = None
