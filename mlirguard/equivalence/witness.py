"""Turns an element whose formulas differ into arguments on which rounding cannot hide that.

It sets ever more elements of the arguments to a quiet number, for as long as the formulas still differ.
What is left, often one term of a sum, gets plain values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.pair import Difference, Pair
from mlirguard.equivalence.question import Candidate, Effort, Question, Sample
from mlirguard.equivalence.words import WORD, as_argument
from mlirguard.ir.types import Array, DType
from mlirguard.reference.values.partial import Key, extent
from mlirguard.support.errors import Unsupported

_WORK = {Effort.ROUTINE: 2 * 10**8, Effort.BLUNT: 10**9, Effort.DEMANDED: 10**10}
# In long sums of narrow floats the runs are least likely to see one wrong term, so the search gets the most.
_LONG_SUM, _NARROW = 256, 16
# A search that cannot afford this many runs of the pair would end before it got anywhere.
_FEWEST_STEPS = 16
# Zero silences a sum of products. The others silence a sum of exponentials or a maximum, and a product.
_QUIET = (0.0, -100.0, 1.0)


def candidates(question: Question, pair: Pair, sample: Sample, difference: Difference) -> Iterator[Candidate]:
    may_hide = pair.longest_sum >= _LONG_SUM and any(t.is_float and t.width <= _NARROW for t in pair.types)
    work = Budget(_WORK[Effort.DEMANDED if may_hide else question.effort])
    if pair.work * _FEWEST_STEPS > work.left:
        return
    field, chance = Field(f"{question.seed} search", work), np.random.default_rng(question.seed)
    for quiet in _QUIET:
        search = _Search(pair, field, sample, difference, quiet)
        if not search.narrow():
            continue
        label = f"inputs that are {quiet:g} except where the formulas of {difference} differ"
        yield Candidate(search.arguments(np.ones), label)
        yield Candidate(search.arguments(lambda shape: chance.integers(2, 8, shape)), label)
        yield Candidate(search.arguments(lambda shape: chance.uniform(-3, 3, shape)), label)


class _Search:
    def __init__(
        self, pair: Pair, field: Field, sample: Sample, difference: Difference, quiet: float
    ) -> None:
        self._pair, self._field, self._sample, self._difference = pair, field, sample, difference
        self._quiet = [quiet if type_.is_float else max(quiet, 0) for type_ in pair.types]
        # For each argument, the block that is not quiet. None if all of it is.
        self._blocks: list[Key | None] = [tuple(slice(0, size) for size in shape) for shape in sample.shapes]

    def narrow(self) -> bool:
        """Whether any element could be made quiet, within the budget."""
        before = list(self._blocks)
        try:
            for position, number in enumerate(self._sample.integers):
                if number is None:
                    self._narrow_argument(position)
        except Unsupported:
            pass
        return self._blocks != before

    def arguments(self, fill: Callable[[tuple[int, ...]], Array]) -> list[Array]:
        arrays = self._filled(self._blocks, lambda _, shape: fill(shape), np.dtype(np.float64))
        return [array.astype(type_.dtype) for array, type_ in zip(arrays, self._pair.types, strict=True)]

    def _narrow_argument(self, position: int) -> None:
        shapes = self._sample.shapes
        # A factor of a term is often at the same place as the other one.
        alike = [self._blocks[n] for n in range(position) if shapes[n] == shapes[position]]
        # Where all is quiet the formulas are numbers, and those may differ by their rounding alone.
        has_others = any(block is not None for n, block in enumerate(self._blocks) if n != position)
        if has_others and self._keeps(position, None):
            return
        if alike and alike[-1] is not None:
            self._keeps(position, alike[-1])
        for axis in range(len(shapes[position])):
            self._halve(position, axis, is_hasty=True)
            self._halve(position, axis, is_hasty=False)

    def _halve(self, position: int, axis: int, is_hasty: bool) -> None:
        """In haste, what the first half lacks is taken to be in the second, and only the end is checked."""
        block = self._blocks[position]
        assert block is not None
        while (cut := block[axis]).stop - cut.start > 1:
            middle = (cut.start + cut.stop) // 2
            first, second = (
                (*block[:axis], half, *block[axis + 1 :])
                for half in (slice(cut.start, middle), slice(middle, cut.stop))
            )
            if self._keeps(position, first):
                block = first
            elif (is_hasty and cut.stop - middle > 1) or self._keeps(position, second):
                block = second
            else:
                return

    def _keeps(self, position: int, block: Key | None) -> bool:
        """Takes `block` if the output still differs with it."""
        blocks = [*self._blocks[:position], block, *self._blocks[position + 1 :]]
        arguments = self._filled(blocks, lambda n, shape: self._field.unknowns(f"argument {n}", shape), WORD)
        try:
            found = self._pair.differences(self._field, arguments)
        except Unsupported:
            if self._field.budget.left < 0:
                raise
            return False
        if still_differs := any(other[:2] == self._difference[:2] for other in found):
            self._blocks = blocks
        return still_differs

    def _filled(
        self, blocks: Sequence[Key | None], fill: Callable[[int, tuple[int, ...]], Array], dtype: DType
    ) -> list[Array]:
        arrays = []
        for n, (block, shape, number) in enumerate(zip(blocks, *self._sample, strict=True)):
            if number is not None:
                type_ = self._pair.types[n]
                arrays.append(
                    np.array(number).astype(type_.dtype) if dtype != WORD else as_argument(number, type_)
                )
                continue
            arrays.append(np.full(shape, self._quiet[n], dtype))
            if block is not None:
                arrays[-1][block] = fill(n, extent(block))
        return arrays
