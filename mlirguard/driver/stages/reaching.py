"""Adds inputs until each block that can run has, and says which never did."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mlirguard import inputs
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.trying import try_arguments
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.ir.bindings import ir
from mlirguard.ir.builder import is_used
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.types import Array, shape_of
from mlirguard.jit import BlockCounter
from mlirguard.model.scope import Scope
from mlirguard.reach.survey import Kind, Survey
from mlirguard.results import Gap, GapKind, InputKind
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.patience import Endless, patience
from mlirguard.support.wording import counted

if TYPE_CHECKING:
    from mlirguard.reach.search import Search, Suggestion

_SOUGHT = (Kind.ADDED, Kind.INHERITED)
_MOST_SOUGHT, _MOST_NAMED = 64, 3
_TRIALS_A_SUGGESTION = 2
_MOST_ELEMENTS = 1 << 24
_REFERENCE_SECONDS = 5


class Reaching:
    def __init__(self, bench: Bench, counter: BlockCounter) -> None:
        self._bench, self._counter, self._options = bench, counter, bench.subject.options
        self._source = Scope(bench.oracle.source, bench.subject.entry)
        self._survey = Survey(self._source, counter.scope, counter.blocks)
        # Whoever gives the inputs, or leaves out a kind, has said that others do not matter.
        self._is_narrowed = bench.oracle.given is not None or bool(self._options.skip_inputs)
        self._dead: set[int] = set()

    def run(self) -> None:
        bench, sought = self._bench, set[int]()
        seeks = not bench.subject.is_source and bench.oracle.given is None
        while seeks and len(sought) < _MOST_SOUGHT and bench.goes_on():
            frontier = self._survey.frontier(self._counter.entered)
            open_ = [n for n, kind in frontier.items() if kind in _SOUGHT and n not in sought]
            if not open_:
                break
            sought.add(number := min(open_, key=lambda n: frontier[n].value))
            self._seek(number)
        if not bench.is_over:
            self._tell()

    @functools.cached_property
    def _search(self) -> Search:
        from mlirguard.reach.search import Search

        types = self._bench.oracle.signature.arguments
        ranges = {
            position: allowed_integers(types[position], given)
            for position, given in self._options.range.items()
            if isinstance(types[position], ir.IntegerType | ir.IndexType)
        }
        return Search(self._source, self._counter.scope, self._options.shape, ranges)

    def _seek(self, number: int) -> None:
        block = self._counter.blocks[number]
        if self._search.is_dead(block):
            self._dead.add(number)
        elif InputKind.REACHING not in self._options.skip_inputs:
            for suggestion in self._search.suggestions(block):
                for arguments, label in self._arguments(suggestion):
                    try_arguments(self._bench, arguments, InputKind.REACHING.value, label)
                if self._counter.entered[number] or self._bench.is_over:
                    return

    def _arguments(self, suggestion: Suggestion) -> Iterator[tuple[list[Array], str]]:
        """Sizes that the block leaves free are small, or if the source is undefined so, like the others."""
        largest = max([3, *suggestion.sizes.values(), *suggestion.scalars.values()])
        for free in dict.fromkeys((3, largest) if suggestion.sizes else (3,)):
            with self._bench.subject.watch.step("reference"):
                drawn = self._drawn(suggestion, free)
            if drawn:
                yield from drawn
                return

    def _drawn(self, suggestion: Suggestion, free: int) -> list[tuple[list[Array], str]]:
        options, oracle = self._options, self._bench.oracle
        shapes = {
            position: tuple(
                suggestion.sizes.get((position, axis), free) if size is None else size
                for axis, size in enumerate(shape_of(oracle.signature.arguments[position]))
            )
            for position, _ in suggestion.sizes
            if oracle.signature.arguments[position].has_rank
        }
        if sum(map(math.prod, shapes.values())) > _MOST_ELEMENTS:
            return []
        ranges = {position: (number, number) for position, number in suggestion.scalars.items()}
        wishes = inputs.InputOptions(
            options.seed,
            {**shapes, **options.shape},
            {**options.range, **ranges},
            options.max_tensor_bytes,
            options.skip_inputs,
        )
        drawn = []
        refusals = (UndefinedBehaviour, Unsupported, InputError, MemoryError, Endless)
        with contextlib.suppress(*refusals), patience(_REFERENCE_SECONDS):
            trials = inputs.generate_trials(
                oracle.source, self._bench.subject.entry, oracle.evaluator, wishes
            )
            for trial in itertools.islice(trials, _TRIALS_A_SUGGESTION):
                arguments, label = list(trial.arguments), trial.label
                # The label leaves out what the source does not read.
                label += "".join(
                    f", argument {position} = {number}"
                    for position, number in suggestion.scalars.items()
                    if not is_used(self._source.arguments[position])
                )
                for (position, indices), number in suggestion.elements.items():
                    array = arguments[position] = np.array(arguments[position])
                    is_inside = all(0 <= i < size for i, size in zip(indices, array.shape, strict=False))
                    array[indices if is_inside else ...] = number
                    label += f", {number} in argument {position}"
                if suggestion.elements:
                    oracle.evaluate(arguments, Arithmetic())
                drawn.append((arguments, label))
        return drawn

    def _tell(self) -> None:
        bench, entered = self._bench, self._counter.entered
        frontier = self._survey.frontier(entered)
        owning = sum(kind is Kind.OWNERSHIP for kind in frontier.values())
        open_ = [n for n, kind in frontier.items() if kind is not Kind.OWNERSHIP and n not in self._dead]
        is_held = not (self._is_narrowed or bench.subject.is_source)
        added = [number for number in open_ if frontier[number] is Kind.ADDED and is_held]
        for number in added[:_MOST_NAMED]:
            words, op = self._survey.describe(self._counter.blocks[number])
            message = (
                f"the pipeline added {words}, which never ran and may be reachable; "
                "give --inputs that reach it, or --shape and --range that rule it out"
            )
            bench.execution.gaps.append(Gap(GapKind.NEVER_RAN, message, op.name, locate(op)))
        others = [self._survey.describe(self._counter.blocks[n])[0] for n in open_ if n not in added]
        for words in list(dict.fromkeys(others))[:_MOST_NAMED]:
            bench.assume(f"{words} is right, or no input reaches it: it never ran")
        shares = {
            "cannot be reached": len(self._dead),
            "for deallocation": owning,
            "may be reachable": len(open_),
            "behind those": entered.count(False) - len(frontier),
        }
        if said := ", ".join(f"{count:,} {words}" for words, count in shares.items() if count):
            total = counted(len(entered), "conditional block")
            bench.execution.evidence.notes.append(f"{entered.count(False):,} of {total} never ran: {said}")
