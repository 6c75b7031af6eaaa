"""The field as the arithmetic of one module's reference: its sums, its products, and what it demands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.word_algebra import WordAlgebra
from mlirguard.equivalence.words import WORD, has_unknown, held, is_unknown, numbers
from mlirguard.ir.types import Array
from mlirguard.reference.fast import folding, matmul
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import OPEN, Datum, Partial, chosen, data_of, mask_of, partial, spread
from mlirguard.reference.values.types import ValueType


class FieldAlgebra(WordAlgebra):
    """Set `field` before each run."""

    field: Field

    def __init__(
        self, semantics: Mapping[str, Semantics], rules: Mapping[str, Function], is_source: bool
    ) -> None:
        super().__init__(semantics)
        self._rules, self.is_source = rules, is_source
        # By kind, the unknown values that the run needs to be true, in bounds or fit to divide by.
        self.demands: dict[str, list[Array]] = defaultdict(list)
        # The unknown condition under which the ops now run, if there is one.
        self.condition: Datum = None
        # Whether an op ran that can yield poison. The statement of a proof must mention it.
        self.may_yield_poison = False

    @property
    def budget(self) -> Budget:
        return self.field.budget

    def compute(self, op: Instruction, *operands: Datum) -> Datum:
        return self._rules[op.name](op, self.field, *operands)

    def demand(self, op: Instruction, kind: str, value: Datum, where: Datum) -> None:
        if self.condition is not None:
            kind, value = f"{kind} under a condition", self.field.hash("under", self.condition, value)
        value, where = np.broadcast_arrays(
            value, where if op.machine.active is None else where & op.machine.active
        )
        self.demands[kind].append(self.field.residues(value[where]))

    def select(self, condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
        truth = data_of(condition)
        if not has_unknown(truth):
            return chosen(partial(truth.real != 0, getattr(condition, "mask", None)), if_true, if_false)[()]
        a, b = data_of(if_true), data_of(if_false)
        if Partial not in map(type, (condition, if_true, if_false)):
            return self.field.select(truth, a, b)
        a_is_open, b_is_open = mask_of(if_true) != 0, mask_of(if_false) != 0
        # One choice is undefined and may not be taken. The other one refines the source. The compiled form
        # gets no such benefit of the doubt.
        either = a_is_open & b_is_open if self.is_source else a_is_open | b_is_open
        is_open = np.where(is_unknown(truth), either, np.where(truth.real != 0, a_is_open, b_is_open))
        result = self.field.select(truth, np.where(a_is_open, b, a), np.where(b_is_open, a, b))
        return partial(result, (is_open | (mask_of(condition) != 0)) * OPEN)

    def fold(self, op: Instruction, name: str, type_: ValueType, start: Datum, terms: Datum) -> Datum:
        """As a loop would: with numbers up to the first unknown term, and exactly from there on."""
        element = type_.element
        plain = self.on_numbers(op, name, [element] * 2, [element])
        is_open = None
        if type(start) is Partial or type(terms) is Partial:
            is_open = (mask_of(start) != 0) | mask_of(terms).any(axis=0)
        start, terms = spread(data_of(start), terms.shape[1:]), data_of(terms)
        if (is_number := ~(is_unknown(start) | is_unknown(terms[0]))).any():
            leading = np.logical_and.accumulate(spread(~is_unknown(terms) & is_number, terms.shape), axis=0)
            neutral = held(folding.identity(plain, name, element))
            first, rest = np.where(is_number, start, neutral), np.where(leading, terms, neutral)
            total = folding.fold(plain, name, element, numbers(first, element), numbers(rest, element))
            start = np.where(is_number, held(data_of(total)), start)
            terms = terms[:0] if leading.all() else np.where(leading, neutral, terms)
        rule = self._rules[name]
        while count := terms.shape[0]:
            if count % 2:
                start = rule(plain, self.field, start, terms[-1])
            terms = rule(plain, self.field, terms[: count // 2], terms[count // 2 : count // 2 * 2])
        return start[()] if is_open is None else partial(start, is_open * OPEN)

    def accumulator(self, adder: Instruction, start: Array) -> matmul.Accumulator:
        return _Products(self.field, adder.type, start)


class _Products:
    def __init__(self, field: Field, type_: ValueType, start: Array) -> None:
        self._field, self._type, self._total = field, type_, np.array(start, WORD, order="C")

    def add(self, lhs: Array, rhs: Array) -> None:
        if any(map(has_unknown, (self._total, lhs, rhs))):
            self._field.add_products(self._total, lhs, rhs)
            return
        self._field.budget.spend(self._total.size * lhs.shape[2])
        start, lhs, rhs = (numbers(x, self._type) for x in (self._total, lhs, rhs))
        total = matmul.accumulator(start, self._type.dtype, in_order=True)
        total.add(lhs, rhs)
        self._total[...] = held(total.result())

    def result(self) -> Array:
        return self._total


def algebra_of(op: Instruction) -> FieldAlgebra:
    algebra = op.machine.algebra
    if not isinstance(algebra, FieldAlgebra):
        raise op.unsupported(f"only the field can follow {op} on these operands")
    return algebra
