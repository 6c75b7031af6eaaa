"""Counts the work of a proof, so that its outcome is the same on every machine."""

from __future__ import annotations

from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

# A unit is about one term of a matrix product, or a nanosecond.
OP = 3_000
STRUCTURED_OP = 100_000
CALL = 10_000
ELEMENT = 10
HASH = 60


class Budget:
    def __init__(self, work: int, advice: str = "") -> None:
        self.left, self._advice = work, advice

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Unsupported(f"the proof takes more work than its budget{self._advice}", GapKind.LIMIT)
