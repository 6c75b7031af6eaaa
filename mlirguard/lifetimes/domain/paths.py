"""The way to an op, and how sure it is that a run takes it."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from mlirguard.model.program import Node

# The turn of a loop whose iterations are no longer counted.
LATER_ITERATION = "a later iteration"


class Certainty(IntEnum):
    # Some input provably leads there.
    CERTAIN = 0
    # The path depends on values that are not modelled.
    POSSIBLE = 1
    # Only an approximation leads there: too weak for a finding, too strong for a proof.
    DOUBTFUL = 2


class Step(NamedTuple):
    """One turn on the way to an op: a branch, an iteration or a call."""

    outer: Step | None
    node: Node
    # For a loop, the iteration counted from 0; otherwise words.
    turn: int | str
    # The best that any fault from here on can be.
    certainty: Certainty
