"""What a prover is asked, and what it may answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from mlirguard.ir.bindings import Module
from mlirguard.ir.types import Array
from mlirguard.results import Gap
from mlirguard.support.records import dataclass


class Effort(Enum):
    """Each prover turns it into a budget that counts its own work."""

    ROUTINE = auto()
    # The comparison could have missed a small fault.
    BLUNT = auto()
    # --prove
    DEMANDED = auto()

    @property
    def advice(self) -> str:
        """The end of a message about a budget that ran out."""
        return "" if self is Effort.DEMANDED else "; --prove has a larger one"


class Sample(NamedTuple):
    """What a run's arguments were like."""

    shapes: tuple[tuple[int, ...], ...]
    # For each argument, its value if it is one integer.
    integers: tuple[int | None, ...]

    @classmethod
    def of(cls, arguments: Sequence[Array]) -> Sample:
        return cls(
            tuple(x.shape for x in arguments),
            tuple(int(x) if x.dtype.kind in "biu" and not x.ndim else None for x in arguments),
        )


@dataclass(frozen=True)
class Question:
    """Is `entry` the same function in both modules? The runs, on `samples`, found no difference."""

    source: Module
    # Its tensors may have become memrefs.
    compiled: Module
    entry: str
    samples: Sequence[Sample]
    effort: Effort
    seed: int
    # The limit on one array.
    max_bytes: int
    # By argument, the values that a candidate must keep within.
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    # The user wants no candidate with integers near the ends of their types.
    skips_extremes: bool = False
    # Another prover has a partial proof, so there is no use in one for the runs' `index` arguments alone.
    is_proved_in_part: bool = False


class Candidate(NamedTuple):
    """Arguments on which the two may differ. Only a run can make that a finding."""

    arguments: list[Array]
    label: str


class Proved(NamedTuple):
    # Goes on from "proved": "equal bit for bit, for all values". It says no more than was shown.
    statement: str
    # It leaves out some values, for which the next prover may have a proof or a fault.
    is_partial: bool = False
    candidates: Iterable[Candidate] = ()


class NotProved(NamedTuple):
    # Names the op in the way, if there is one.
    gap: Gap
    # Taken one at a time, until a run shows a fault.
    candidates: Iterable[Candidate] = ()


# None if the question is not of this prover's kind.
Prover: TypeAlias = Callable[[Question], Proved | NotProved | None]
