"""Runs the source and the compiled form in one field, on the same unknowns, and finds where they differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.equivalence import dialects  # noqa: F401 (enters the ops)
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.question import Question
from mlirguard.equivalence.sides import Side, argument_types, paired_outputs, sense_of_equal
from mlirguard.equivalence.table import new_algebra
from mlirguard.ir.evaluation import Output
from mlirguard.ir.types import Array
from mlirguard.results import GapKind, Location
from mlirguard.support.errors import Unsupported


class Difference(NamedTuple):
    """An element that is another function of the arguments in the compiled form."""

    kind: str
    position: int
    element: tuple[int, ...]
    location: Location | None

    def __str__(self) -> str:
        return f"{self.kind} {self.position}{f' at {list(self.element)}' if self.element else ''}"


class Pair:
    """Raises Unsupported for whatever stands in the way."""

    def __init__(self, question: Question) -> None:
        self.types = argument_types(question)
        self._source, self._compiled = (Side(question, new_algebra(first), first) for first in (True, False))
        # Of the last run: the most terms that one sum of the source had, and the work that it took.
        self.longest_sum = self.work = 0

    @property
    def may_yield_poison(self) -> bool:
        return self._compiled.algebra.may_yield_poison

    @property
    def sense(self) -> str:
        words = sense_of_equal(self.types, self._source.algebra, self._compiled.algebra)
        return f"{words} that yield no poison" if self.may_yield_poison else words

    def differences(self, field: Field, arguments: Sequence[Array]) -> list[Difference]:
        """The first element of each output that differs. One that the source leaves open does not count."""
        before = field.budget.left
        for side in (self._source, self._compiled):
            side.algebra.field = field
            side.algebra.demands.clear()
        wanted, got = self._source.run(arguments), self._compiled.run(arguments)
        self.longest_sum, self.work = wanted.longest_sum, before - field.budget.left
        found = (_difference(field, *outputs) for outputs in paired_outputs(wanted, got))
        return [difference for difference in found if difference is not None]

    def check_demands(self) -> int:
        """In the last run, the compiled form must have needed no more of the data than the source did.

        Returns how many pairs of values that compared.
        """
        pairs = 0
        for kind, parts in self._compiled.algebra.demands.items():
            needed = set(np.concatenate(parts).tolist())
            granted = {value for part in self._source.algebra.demands[kind] for value in part.tolist()}
            if not needed <= granted:
                message = (
                    f"the compiled form has {kind} that depends on the data, and the source has none like it"
                )
                raise Unsupported(message, GapKind.UNDECIDED)
            pairs += len(granted)
        return pairs


def _difference(field: Field, wanted: Output, got: Output) -> Difference | None:
    differs = field.residues(wanted.array) != field.residues(got.array)
    if got.undefined is not None:
        differs = differs | got.undefined
    if wanted.undefined is not None:
        differs = differs & ~wanted.undefined
    if not differs.any():
        return None
    index = np.unravel_index(np.argmax(differs), differs.shape)
    return Difference(wanted.kind, wanted.index, tuple(map(int, index)), wanted.location)
