"""What the driver hands to this package, and gets back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES
from mlirguard.ir.evaluation import Evaluation
from mlirguard.ir.types import Array

if TYPE_CHECKING:
    from mlirguard.compare.ladder import Ladder

EXACT, FRACTIONAL, SPECIAL, GIVEN = "exact", "fractional", "special", "given"


@dataclass(frozen=True)
class InputOptions:
    """`shapes` and `ranges` are by argument position. `max_bytes` limits any one tensor."""

    seed: int = 0
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    max_bytes: int = DEFAULT_MAX_BYTES


class Tolerance(NamedTuple):
    """The user's override of the ladder. If only one of `rtol` and `atol` is given, the other is 0."""

    rtol: float | None = None
    atol: float | None = None
    exact: bool = False

    @property
    def is_given(self) -> bool:
        return self.exact or self.rtol is not None or self.atol is not None


@dataclass(eq=False)
class Trial:
    """One set of arguments, and what the source gives for them in the fast order."""

    arguments: list[Array]
    kinds: tuple[str, ...]
    label: str
    expected: Evaluation
    # It comes from the user's own function, which cannot say how the source rounds.
    is_foreign: bool = False
    # The slower evaluations that comparisons have needed, kept for the next one on these arguments.
    ladder: Ladder | None = field(default=None, repr=False)

    @property
    def is_generated(self) -> bool:
        return bool(self.kinds) and GIVEN not in self.kinds


class Conclusion(NamedTuple):
    """What the comparisons so far are worth. With `reasons`, they could not have seen an error."""

    reasons: list[str]
    summary: str
    metrics: dict[str, float]
