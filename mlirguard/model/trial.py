"""One run's arguments and expected outputs: what `inputs` makes and `compare` judges against."""

from __future__ import annotations

from dataclasses import dataclass

from mlirguard.ir.evaluation import Evaluation
from mlirguard.ir.types import Array

EXACT, FRACTIONAL, SPECIAL, GIVEN = "exact", "fractional", "special", "given"


@dataclass(eq=False)
class Trial:
    """One set of arguments, and what the source gives for them in the fast order."""

    arguments: list[Array]
    kinds: tuple[str, ...]
    label: str
    expected: Evaluation
    # It comes from the user's own function, which cannot say how the source rounds.
    is_foreign: bool = False

    @property
    def is_generated(self) -> bool:
        return bool(self.kinds) and GIVEN not in self.kinds
