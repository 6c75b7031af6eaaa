"""Runs a pipeline, each stretch of it where it belongs."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mlirguard.model.modules import drop_schedules
from mlirguard.pipeline import builtin, schedules
from mlirguard.pipeline.snapshot import UNREADABLE, Part, PassFault, Snapshot
from mlirguard.pipeline.syntax import Element
from mlirguard.plugins import find_pass
from mlirguard.results import Rule
from mlirguard.support.errors import InputError, Unsupported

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


def own_steps(elements: Sequence[Element]) -> list[Step]:
    """Passes that are not on trial, so that only their result has to be valid.

    Stock deallocation puts a constant into each `vector.mask` on a buffer, and its next pass takes it out.
    """
    return [Step(replace(element, is_strict=False)) for element in elements]


def run(start: Snapshot, steps: Sequence[Step], timeout: float) -> Snapshot | PassFault:
    deadline = time.monotonic() + timeout
    for batch in _batches(steps):
        runner = batch[0].tool.run if batch[0].tool else builtin.run
        outcome = runner(start, [step.element for step in batch], max(deadline - time.monotonic(), 0.01))
        if isinstance(outcome, PassFault):
            if outcome.message == UNREADABLE:
                # Only a batch's last IR is read back, and an earlier pass may have spoilt it.
                earlier = run(start, batch[:-1], timeout)
                return earlier if isinstance(earlier, PassFault) and earlier.rule else outcome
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


def inside(before: Snapshot, step: Step, timeout: float) -> list[tuple[Part, Snapshot | PassFault]]:
    """The parts of a composite or a schedule, each with the IR after it; none if `step` cannot be split.

    A composite's parts end with its first fault. A schedule may pass through invalid IR and recover.
    """
    if step.element.name == schedules.INTERPRETER:
        try:
            return list(_inside_schedule(before, step, timeout))
        except (InputError, Unsupported):
            return []
    if len(steps := step.inner()) < 2:
        return []
    snapshots, fault = trace(before, steps, timeout)
    outcomes: list[Snapshot | PassFault] = [*snapshots[1:], *filter(None, [fault])]
    return [(Part(inner.element.name), outcome) for inner, outcome in zip(steps, outcomes, strict=False)]


def failing_part(before: Snapshot, step: Step, timeout: float) -> Part | None:
    """In a step that fails, the part from which on it fails in that way."""
    guilty, rule = None, None
    for part, outcome in inside(before, step, timeout):
        if not isinstance(outcome, PassFault):
            guilty, rule = None, None
        elif guilty is None or outcome.rule != rule:
            guilty, rule = part, outcome.rule
    return guilty


def _inside_schedule(
    before: Snapshot, step: Step, timeout: float
) -> Iterator[tuple[Part, Snapshot | PassFault]]:
    last, shown = before, _payload(before).bytecode
    for part, start, element in schedules.cuts(before, step.element, step.tool):
        outcome = run(start, [Step(element, step.tool)], timeout)
        if isinstance(outcome, PassFault):
            yield part, outcome
            if outcome.rule != Rule.INVALID_IR:
                return
            continue
        if (payload := _payload(outcome)).bytecode != shown:
            last, shown = payload, payload.bytecode
        yield part, last


def _payload(snapshot: Snapshot) -> Snapshot:
    module = snapshot.copy()
    drop_schedules(module)
    return snapshot.with_module(module)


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
    if step.element.name == schedules.INTERPRETER and any(s.element.libraries for s in batch):
        return False
    last = batch[-1]
    return last.tool == step.tool and (step.tool is None or last.element.from_flag == step.element.from_flag)
