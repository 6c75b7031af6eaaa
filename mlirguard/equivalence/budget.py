"""Counts the work of a proof, so that its outcome is the same on every machine."""

from __future__ import annotations

from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

# A unit is about a nanosecond, and a term of a matrix product takes two. Running one op costs:
OP = 6_000
VIEW_OP = 25_000
VECTOR_OP = 60_000
STRUCTURED_OP = 300_000
# One operation of the field, and each element of it.
CALL = 15_000
ELEMENT = 15
HASH = 120


class Budget:
    def __init__(self, work: int, advice: str = "") -> None:
        self.left, self._advice = work, advice

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Unsupported(f"the proof takes more work than its budget{self._advice}", GapKind.LIMIT)
