"""What a run of a function is asked for and what it gives, whichever engine runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Literal, NamedTuple, Protocol

from mlirguard.ir.types import Array
from mlirguard.results import Location
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class Output:
    """A result, the final contents of a memref argument, or printed numbers. Scalars have rank 0."""

    kind: Literal["result", "argument", "printed"]
    index: int
    array: Array
    # True where the source leaves the value open. Only the reference knows; None means nowhere.
    undefined: Array | None = None
    # The op that produced or printed it.
    location: Location | None = None
    # For a memref result: what else lies in its buffer, such as "argument 0". None if that is open.
    aliases: frozenset[str] | None = None


class Call(NamedTuple):
    arguments: Sequence[Array]
    result_shapes: Sequence[Sequence[int]] | None


class Overlap(NamedTuple):
    """The memref argument `second` starts `shift` elements past the start of `first`."""

    first: int
    second: int
    shift: int


class Circumstances(NamedTuple):
    """What a run depends on besides the values of its arguments."""

    # It has left the globals as this run finds them.
    earlier: Call | None = None
    overlap: Overlap | None = None
    vscale: int = 1

    def __str__(self) -> str:
        if self.overlap is not None:
            first, second, shift = self.overlap
            where = f"at element {shift:,}" if shift else "at the start"
            return f"with argument {second} lying {where} of argument {first}"
        return "in a second call" if self.earlier is not None else f"with vscale {self.vscale}"


USUAL = Circumstances()
A_GLOBAL = "a global"


class Arithmetic(NamedTuple):
    """How the reference rounds."""

    # "fast" may reorder sums and round them once (BLAS); "written" rounds each step in the source's order.
    order: Literal["fast", "written"] = "fast"
    # Compute every float in f64, and return it as f64.
    wide: bool = False
    # A seed: move each inexact float result by about a unit in the last place of its source type, at
    # random. The spread of such runs shows what a legal rewrite, or another libm, can do to an output.
    jitter: int | None = None
    # Multiplies every such move.
    jitter_scale: float = 1.0


class UninitializedRead(NamedTuple):
    """A read of a memref's elements before anything wrote them."""

    location: Location | None
    allocation: Location | None
    name: str | None


@dataclass
class Evaluation:
    outputs: list[Output]
    # The most float terms that one sum took while the order was "fast": 0 if none was reordered.
    longest_sum: int = 0
    uninitialized_reads: list[UninitializedRead] = field(default_factory=list)
    # What was printed, as text.
    text: str = ""
    # What the run took, counted so that every machine agrees. A unit is about a nanosecond of a jittered run.
    work: int = 0


class UndefinedBehaviour(Exception):
    """The source has no meaning on these inputs. `kind` is `out-of-bounds`, `assertion`, ..."""

    def __init__(self, kind: str, message: str, location: Location | None = None) -> None:
        super().__init__(kind, message, location)
        self.kind, self.message, self.location = kind, message, location

    def __str__(self) -> str:
        return self.message


class Evaluator(Protocol):
    """The source's meaning. It never changes `arguments`. Raises UndefinedBehaviour or Unsupported."""

    def __call__(self, arguments: Sequence[Array], arithmetic: Arithmetic) -> Evaluation: ...


# A function of scalars, run on arrays of them: each element, or lane, is one call. It raises as an
# Evaluator does, if any lane would.
LaneEvaluator = Callable[[Sequence[Array]], list[Output]]
