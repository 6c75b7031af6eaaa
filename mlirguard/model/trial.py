"""One run's arguments and expected outputs: what `inputs` makes and `compare` judges against."""

from __future__ import annotations

from mlirguard.ir.evaluation import USUAL, Circumstances, Evaluation, Evaluator
from mlirguard.ir.types import Array
from mlirguard.results import InputKind
from mlirguard.support.records import dataclass

EXACT, FRACTIONAL, SPECIAL = InputKind.EXACT.value, InputKind.FRACTIONAL.value, InputKind.SPECIAL.value
GIVEN = "given"
_RARE_VALUES = (InputKind.ROWS, InputKind.THRESHOLD, InputKind.EXTREME, InputKind.EXHAUSTIVE)


@dataclass(eq=False)
class Trial:
    """One set of arguments, and what the source gives for them in the fast order."""

    arguments: list[Array]
    kinds: tuple[str, ...]
    label: str
    expected: Evaluation
    # It comes from the user's own function, which cannot say how the source rounds.
    has_user_reference: bool = False
    circumstances: Circumstances = USUAL
    # The source under those circumstances, if they make a difference to it.
    evaluator: Evaluator | None = None

    @property
    def result_shapes(self) -> list[tuple[int, ...]]:
        return [output.array.shape for output in self.expected.outputs if output.kind == "result"]

    @property
    def is_generated(self) -> bool:
        return bool(self.kinds) and GIVEN not in self.kinds

    @property
    def has_only_rare_values(self) -> bool:
        """Its sizes are nothing new, so another layout or order would show nothing new."""
        return any(kind in _RARE_VALUES for kind in self.kinds)

    @property
    def is_aimed(self) -> bool:
        """It was made to show one kind of fault, and says nothing of how sharp the comparison is."""
        return self.is_generated and not {EXACT, FRACTIONAL, SPECIAL} & set(self.kinds)
