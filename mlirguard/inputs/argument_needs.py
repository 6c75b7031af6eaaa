"""Everything that is known of one argument before its values are drawn."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard.inputs.dialects import Domain
from mlirguard.inputs.survey.argument_uses import Usage
from mlirguard.inputs.survey.sums import Fate
from mlirguard.ir.bindings import Type
from mlirguard.ir.types import DType
from mlirguard.support.records import dataclass


class Argument(NamedTuple):
    position: int
    name: str
    type: Type
    dtype: DType
    usage: Usage
    fate: Fate
    # The user's --range.
    range: tuple[float, float] | None

    @property
    def is_flag(self) -> bool:
        return self.dtype.kind == "b"

    @property
    def has_narrow_sum(self) -> bool:
        return self.fate.sum is not None and self.fate.sum.is_narrow


@dataclass(frozen=True)
class Caution:
    """How far to hold back, after inputs on which the source was undefined or showed nothing."""

    # From 0, anything, to TAMEST: see `integers.py`. Above 0, floats avoid zero too.
    tameness: int = 0
    domain: Domain | None = None
    # Arguments that `domain` leaves alone.
    exempt: frozenset[int] = frozenset()
    # Floats are scaled by this power of two.
    exponent: int = 0
    # With 1, each float argument lies above the one before it, and with -1 below.
    stagger: int = 0
    # All dynamic sizes are alike, which meets most conditions that could not be read off the IR.
    equal_sizes: bool = False


TAMEST = 6
