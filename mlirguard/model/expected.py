"""Expected outputs from an implementation whose own rounding can be measured."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mlirguard.ir.formats import is_discrete, widen
from mlirguard.ir.types import Array


class MeasuredOutputs(list[Array]):
    def __init__(self, arrays: Iterable[Array], run_wider: Callable[[], Sequence[Array]]) -> None:
        """`run_wider` computes them in wider floats. That costs a run, so it is asked late."""
        super().__init__(arrays)
        self._run_wider = functools.cache(run_wider)

    def wider(self, number: int) -> Array:
        return self._run_wider()[number]

    def overflows(self, number: int) -> Array:
        """Where it is not finite only because its type is narrow."""
        own = self[number]
        if is_discrete(own.dtype) or own.shape != self.wider(number).shape:
            return np.zeros(own.shape, bool)
        with np.errstate(over="ignore"):
            return np.asarray(~np.isfinite(own) & np.isfinite(self.wider(number).astype(own.dtype)))

    def error(self, number: int) -> float:
        """The most that rounding moved this array."""
        own = self[number]
        if is_discrete(own.dtype) or own.shape != self.wider(number).shape:
            return 0.0
        with np.errstate(invalid="ignore"):
            distances = abs(widen(own) - widen(self.wider(number)))
        return float(distances.max(initial=0, where=np.isfinite(distances)))
