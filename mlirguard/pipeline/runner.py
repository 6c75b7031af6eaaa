"""Runs a pipeline, each stretch of it where it belongs."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mlirguard.pipeline import builtin
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.pipeline.syntax import Element
from mlirguard.plugins import find_pass

if TYPE_CHECKING:
    from mlirguard.pipeline.external import Tool


class Step(NamedTuple):
    element: Element
    # None: the built-in MLIR, which also runs every Python pass.
    tool: Tool | None = None

    def inner(self) -> list[Step]:
        """The passes inside a composite; a plain pass gives one step."""
        expand = self.tool.expand if self.tool else builtin.expand
        return [Step(element, self.tool) for element in expand(self.element)]


def steps_of(elements: Sequence[Element], tool: Tool | None = None) -> list[Step]:
    return [Step(element, None if find_pass(element.name) else tool) for element in elements]


def run(start: Snapshot, steps: Sequence[Step], timeout: float) -> Snapshot | PassFault:
    deadline = time.monotonic() + timeout
    for batch in _batches(steps):
        runner = batch[0].tool.run if batch[0].tool else builtin.run
        outcome = runner(start, [step.element for step in batch], max(deadline - time.monotonic(), 0.01))
        if isinstance(outcome, PassFault):
            return outcome
        start = outcome
    return start


def trace(start: Snapshot, steps: Sequence[Step], timeout: float) -> tuple[list[Snapshot], PassFault | None]:
    """`start`, and the IR after each step, as far as the steps succeed."""
    snapshots = [start]
    for step in steps:
        outcome = run(snapshots[-1], [step], timeout)
        if isinstance(outcome, PassFault):
            return snapshots, outcome
        snapshots.append(outcome)
    return snapshots, None


def _batches(steps: Sequence[Step]) -> Iterator[list[Step]]:
    batch: list[Step] = []
    for step in steps:
        if batch and not _share_a_process(batch, step):
            yield batch
            batch = []
        batch.append(step)
    if batch:
        yield batch


def _share_a_process(batch: list[Step], step: Step) -> bool:
    # Two schedules in one context would both define @__transform_main.
    if step.element.name == "transform-interpreter" and any(s.element.libraries for s in batch):
        return False
    last = batch[-1]
    return last.tool == step.tool and (step.tool is None or last.element.from_flag == step.element.from_flag)
