"""Expected outputs from an implementation whose own rounding can be measured."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from mlirguard.ir.types import Array


class MeasuredOutputs(list[Array]):
    def __init__(self, arrays: Iterable[Array], errors: Callable[[], Sequence[float]]) -> None:
        """`errors` gives the most that rounding moved each array. It costs a run, so it is asked late."""
        super().__init__(arrays)
        self.errors = errors
