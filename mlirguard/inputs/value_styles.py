"""The ways in which a trial's values are drawn."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from enum import Enum

from mlirguard.model.trial import EXACT, FRACTIONAL, SPECIAL
from mlirguard.support.records import dataclass


class Base(Enum):
    """The ordinary values."""

    # Small multiples of a power of two, on which long sums round nowhere.
    EXACT = "exact"
    FRACTIONAL = "fractional"
    # Some rows of each kind, for a function that is too costly to run once for each.
    MIXED = "mixed"
    # Exact, with only two terms in each narrow sum whose other factor is not exact.
    SPARSE = "sparse"


class Placing(Enum):
    """Where the special values go."""

    NOWHERE = "nowhere"
    ANYWHERE = "anywhere"
    # In a few rows that the function keeps apart from the others.
    CONFINED = "confined"
    # One in each argument.
    ONCE = "once"


NAN, INFINITY, ZERO = "NaN", "infinity", "signed zero"


@dataclass(frozen=True)
class Style:
    name: str
    base: Base
    placing: Placing = Placing.NOWHERE
    specials: frozenset[str] = frozenset({NAN, INFINITY, ZERO})
    # Fractions are scaled by powers of two from this span.
    exponents: tuple[int, int] = (0, 0)
    # Whether to keep to the domains of `log` and its like.
    keeps_domain: bool = True
    # Whether exact weights are scaled down, so that their sums stay near 1.
    scales_weights: bool = True
    # The share of booleans that are true.
    truth: float = 0.5
    # Which of the special values a small argument gets.
    turn: int = 0

    @property
    def kinds(self) -> tuple[str, ...]:
        if self.base is Base.MIXED:
            return (EXACT, FRACTIONAL) if self.placing is Placing.NOWHERE else (EXACT, FRACTIONAL, SPECIAL)
        if self.placing is not Placing.NOWHERE:
            return (SPECIAL,)
        return (FRACTIONAL,) if self.base is Base.FRACTIONAL else (EXACT,)

    def without(self, skipped: Collection[str]) -> Style:
        """The nearest style that is of none of these kinds."""
        style = self
        if SPECIAL in skipped:
            # Outside a function's domain, the source would make NaN of its own.
            style = replace(style, placing=Placing.NOWHERE, keeps_domain=True)
        if EXACT in skipped:
            style = replace(style, base=Base.FRACTIONAL)
        elif FRACTIONAL in skipped and style.base in (Base.FRACTIONAL, Base.MIXED):
            style = replace(style, base=Base.EXACT)
        if style.kinds == self.kinds:
            return style
        return replace(style, name=f"{' and '.join(style.kinds)} inputs")


FRACTIONS = Style("fractional inputs", Base.FRACTIONAL)
EXACTS = Style("exact inputs", Base.EXACT)
# One term of a sum is then more than a plain absolute tolerance.
UNSCALED = Style("large exact inputs", Base.EXACT, scales_weights=False)
SPARSE = Style("sparse exact inputs", Base.SPARSE)
SPECIALS = Style("special inputs", Base.EXACT, Placing.ANYWHERE)
# Small values show an epsilon, and what a residual connection would drown.
SMALL = Style("small fractional inputs", Base.FRACTIONAL, exponents=(-8, -8), truth=0.9)
# Large values reach clamps, thresholds and overflow.
WIDE = Style(
    "fractional inputs of many sizes", Base.FRACTIONAL, exponents=(-4, 7), keeps_domain=False, truth=0.1
)
MIXED = Style("exact and fractional inputs", Base.MIXED)
ALL_KINDS = Style("exact, fractional and special inputs", Base.MIXED, Placing.CONFINED)
