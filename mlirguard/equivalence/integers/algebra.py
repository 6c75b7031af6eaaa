"""Terms as the arithmetic of one module's reference, with what that run needs in order to be defined."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.integers.terms import Kind, Term, Terms, TermTable, as_words
from mlirguard.equivalence.word_algebra import WordAlgebra
from mlirguard.equivalence.words import WORD, is_unknown, numbers
from mlirguard.ir.types import Array
from mlirguard.reference.fast.folding import FOLDINGS, combiner
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import OPEN, Datum, data_of, mask_of, partial, spread
from mlirguard.reference.values.types import ValueType


class TermAlgebra(WordAlgebra):
    """`decide` gives the bits that a term has on the path that is being followed, or None."""

    def __init__(
        self,
        semantics: Mapping[str, Semantics],
        rules: Mapping[str, Function],
        table: TermTable,
        decide: Callable[[int], int | None],
    ) -> None:
        super().__init__(semantics)
        self.table, self._rules, self._decide = table, rules, decide
        # The truths without which the run so far is undefined, and the op that needs each.
        self.needs: dict[int, Instruction] = {}
        # While both regions of a branch run, the truth under which this one does.
        self.condition: Terms | None = None

    @property
    def budget(self) -> Budget:
        return self.table.budget

    def compute(self, op: Instruction, *operands: Datum) -> Datum:
        terms = map(self.table.of, operands, op.operand_types)
        return as_words(self._rules[op.name](op, self, *terms))

    def require(self, op: Instruction, truth: Terms) -> None:
        if self.condition is not None:
            truth = self.table.apply("select", 1, self.condition, truth, self.table.constant(1, 1))
        truth, active = np.broadcast_arrays(truth, True if op.machine.active is None else op.machine.active)
        for number in np.unique(truth[active]).tolist():
            self.needs.setdefault(number, op)

    def require_defined(self, op: Instruction, terms: Terms) -> None:
        self.require(op, self.table.apply(Kind.IS_DEFINED, 1, terms))

    def settled(self, op: Instruction, value: Datum, type_: ValueType) -> Datum:
        """Whether a term is poison is settled too, so that the reference says what `op` makes of that."""
        words, terms = np.asarray(data_of(value)), np.asarray(self.table.of(value, type_))
        unknown = is_unknown(words) & (mask_of(value) == 0)
        decided = []
        for term in terms[unknown].tolist():
            bits = self._decide(term)
            is_defined = bits is not None and self._is_defined(term)
            if bits is None or is_defined is None:
                return super().settled(op, value, type_)
            decided.append((bits, not is_defined))
        taken, is_poison = np.array(decided, np.uint64).reshape(-1, 2).T
        result, mask = (
            np.array(numbers(np.where(is_unknown(words), 0, words), type_)),
            np.array(mask_of(value)),
        )
        result[unknown], mask[unknown] = wrapped(taken, type_), is_poison * OPEN
        return partial(result, mask)[()]

    def _is_defined(self, term: int) -> int | None:
        if not self.table.may_be_poison(term):
            return 1
        return self._decide(self.table.enter(Term(Kind.IS_DEFINED, 1, (term,))))

    def fold(self, op: Instruction, name: str, type_: ValueType, start: Datum, terms: Datum) -> Datum:
        combine = combiner(op, name, type_)
        for position in range(terms.shape[0]):
            start = combine(start, terms[position])
        return start

    def accumulator(self, adder: Instruction, start: Array) -> _Products:
        return _Products(adder, start)


class _Products:
    def __init__(self, adder: Instruction, start: Array) -> None:
        self._total, self._shape = start, start.shape
        self._add = combiner(adder, adder.name, adder.type)
        self._multiply = combiner(adder, FOLDINGS[adder.name].multiplier or "", adder.type)

    def add(self, lhs: Array, rhs: Array) -> None:
        for k in range(lhs.shape[2]):
            self._total = self._add(self._total, self._multiply(lhs[:, :, k, None], rhs[:, None, k, :]))

    def result(self) -> Array:
        return np.array(spread(data_of(self._total), self._shape), WORD)


def term_algebra_of(op: Instruction) -> TermAlgebra:
    algebra = op.machine.algebra
    assert isinstance(algebra, TermAlgebra)
    return algebra
