"""Holds each run to the limit on the stack, and looks for inputs on which a stack that grows passes it."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlirguard import ops
from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.bindings import ir
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.types import DYNAMIC, Array
from mlirguard.jit import Run
from mlirguard.model.trial import Trial
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.reference import Reference
from mlirguard.reference.audit import Audit
from mlirguard.results import Finding, Note, Rule, Stage
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import listed

_GROWS = "the inputs are small enough for the stack, whose use grows with them"
_WHY = "the memory of an alloca is given back only when its function or its memref.alloca_scope ends"
_MOST_SOURCE_OPS = 5_000_000
# The search doubles some inputs until one of these stops it. A tile can hide growth for a few doublings.
_MOST_STALLS, _MOST_BYTES, _MOST_SECONDS, _MOST_CHOICES = 6, 256 << 20, 4, 8
_MOST_PARAMETERS = 4

# An argument's position, and its axis or None for the values of its integers.
_Knob = tuple[int, int | None]


def allocates_on_stack(snapshot: Snapshot) -> bool:
    return any(ops.facts(name).allocates is ops.Storage.STACK for name in snapshot.contents.ops)


def takes_stack(form: Form) -> bool:
    """Whether the stack of a run is the user's. Our own lowering of vector transfers takes some too."""
    if form.lowered is None:
        return allocates_on_stack(form.as_left)
    return allocates_on_stack(form.lowered) and not form.lowered.contents.uses("vector")


class StackGauge:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._limit = subject, subject.options.max_stack_bytes
        self.assumptions: dict[str, None] = {}
        self._peaks: set[int] = set()
        # The most that a run has taken, and its arguments.
        self._deepest: tuple[int, list[Array]] = (0, [])

    def findings(self, trial: Trial, done: Run) -> list[Finding]:
        subject, peak = self._subject, done.stack_peak_bytes
        if not takes_stack(subject.form):
            return []
        # Zero counts too: an alloca under a condition may run on one set of inputs alone.
        self._peaks.add(peak)
        if peak <= self._limit:
            self._deepest = max(self._deepest, (peak, trial.arguments), key=lambda run: run[0])
            return []
        is_source = subject.is_source or subject.form.as_left.bytecode == subject.source.bytecode
        is_alone = is_source and subject.form.lowered is None and not trial.is_aimed
        if not is_alone and self._source_peak(trial.arguments) > self._limit:
            self.assumptions[f"the stack holds more than {self._limit:,} bytes, as the source needs too"] = (
                None
            )
            return []
        taken = f"{peak:,} bytes of stack" + ("" if done.outputs else " or more")
        message = f"the compiled code takes {taken}, and --max-stack-bytes allows {self._limit:,}"
        notes = (Note(f"on {trial.label}"), Note(_WHY))
        return [Finding(Rule.STACK_GROWTH, Stage.EXECUTE, message, done.stack_place, notes)]

    def suspects(self, run: Callable[[Attempt], Run]) -> Iterator[tuple[list[Array], str]]:
        """Larger arguments that overflow the stack, with a label. The source may be undefined on them."""
        if len(self._peaks) < 2 or not self._subject.oracle().chooses_inputs:
            return
        for knobs in self._choices():
            if (arguments := self._overflowing(knobs, run)) is not None:
                grown = (
                    f"argument {position} "
                    + (f"of sizes {list(array.shape)}" if (position, None) not in knobs else f"= {array}")
                    for position, array in enumerate(arguments)
                    if position in dict(knobs)
                )
                yield arguments, f"larger inputs, with {listed(list(grown))}"

    def _choices(self) -> list[list[_Knob]]:
        """Each integer alone, each set of equal sizes alone, and then all together."""
        options, types = self._subject.options, self._subject.oracle().signature.arguments
        groups: dict[object, list[_Knob]] = {}
        for position, (type_, array) in enumerate(zip(types, self._deepest[1], strict=False)):
            # A trip count may also be loaded, from a buffer of a few parameters.
            if array.dtype.kind in "iu" and 0 < array.size <= _MOST_PARAMETERS:
                groups[position, None] = [(position, None)]
            if isinstance(type_, ir.ShapedType) and type_.has_rank and position not in options.shape:
                for axis, size in enumerate(type_.shape):
                    if size == DYNAMIC and array.size:
                        groups.setdefault(array.shape[axis], []).append((position, axis))
        together = [knob for group in groups.values() for knob in group]
        return [*list(groups.values())[:_MOST_CHOICES], *[together] * (len(groups) > 1)]

    def _overflowing(self, knobs: list[_Knob], run: Callable[[Attempt], Run]) -> list[Array] | None:
        (peak, start), stalls = self._deepest, 0
        arguments = start
        while stalls < _MOST_STALLS and (larger := self._doubled(arguments, knobs)) is not None:
            started, done = time.monotonic(), run(Attempt(larger))
            if done.stack_peak_bytes > peak:
                self.assumptions[_GROWS] = None
                if peak == self._deepest[0] and self._source_peak(larger) > self._source_peak(start):
                    return None
                if done.stack_peak_bytes > self._limit:
                    return larger
            if not done.outputs or time.monotonic() - started > _MOST_SECONDS:
                return None
            stalls = 0 if done.stack_peak_bytes > peak else stalls + 1
            arguments, peak = larger, max(peak, done.stack_peak_bytes)
        return None

    def _doubled(self, arguments: Sequence[Array], knobs: list[_Knob]) -> list[Array] | None:
        """None if they cannot grow any more."""
        larger, has_grown = list(arguments), False
        for position, axis in knobs:
            array = larger[position]
            if axis is None:
                top = min(
                    np.iinfo(array.dtype).max, self._subject.options.range.get(position, (0, np.inf))[1]
                )
                larger[position] = np.full_like(array, int(min(max(2 * int(array.max()), 2), top)))
                has_grown |= bool((larger[position] > array).any())
            elif 2 * array.nbytes > min(_MOST_BYTES, self._subject.options.max_tensor_bytes):
                return None
            else:
                larger[position], has_grown = np.concatenate([array, array], axis), True
        return larger if has_grown else None

    def _source_peak(self, arguments: Sequence[Array]) -> float:
        """Infinite if there is no telling, which excuses the compiled code."""
        if not allocates_on_stack(self._subject.source):
            return 0
        audit = Audit(_MOST_SOURCE_OPS)
        try:
            with self._subject.watch.step("reference"):
                self._source.audited(audit)(arguments)
        except (UndefinedBehaviour, Unsupported):
            return np.inf
        return audit.stack_peak_bytes

    @functools.cached_property
    def _source(self) -> Reference:
        subject = self._subject
        return Reference(subject.source.module, subject.entry, subject.options.max_tensor_bytes)
