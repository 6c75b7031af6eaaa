"""Finds the step after which IR has a fault, or the steps that it can only be narrowed down to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlirguard.driver.stages.probing import Answer
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import Gap, GapKind


class Suspects(NamedTuple):
    # Positions of the steps that may have brought the fault in.
    steps: list[int]
    # The fault may be in the first IR already.
    include_start: bool = False
    # Why some IR between them could not be judged.
    gap: Gap | None = None

    @property
    def guilty(self) -> int | None:
        return self.steps[0] if len(self.steps) == 1 and not self.include_start else None


def suspects(history: Sequence[Snapshot | PassFault], probe: Callable[[Snapshot], Answer]) -> Suspects:
    """`history` is the first IR and the IR after each step. The last is known to have the fault.

    A fault can come, go and come again, so this walks back from the end and does not bisect.
    """
    steps: list[int] = []
    gap = None
    for position in reversed(range(len(history) - 1)):
        before, after = history[position : position + 2]
        if isinstance(before, PassFault):
            answer: Answer = Gap(GapKind.UNSUPPORTED, str(before))
        elif isinstance(after, Snapshot) and before.bytecode == after.bytecode:
            continue
        else:
            answer = probe(before)
        steps = [position, *steps]
        if answer is False:
            return Suspects(steps, gap=gap)
        steps, gap = (steps, gap or answer) if isinstance(answer, Gap) else ([], None)
    return Suspects(steps, True, gap)
