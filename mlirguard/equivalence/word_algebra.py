"""What each prover's arithmetic gives the table of ops, so that the reference can run on words."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.words import WORD, has_unknown, numbers
from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.types import Array
from mlirguard.reference.machine import Machine
from mlirguard.reference.program import Instruction, Routine, Semantics
from mlirguard.reference.registry import SEMANTICS
from mlirguard.reference.values.partial import Datum, data_of
from mlirguard.reference.values.types import ValueType
from mlirguard.support.errors import Unsupported


class DependsOnData(Unsupported):
    """An op needs a number where an argument has a part."""


class WordAlgebra(ABC):
    dtype = WORD

    def __init__(self, semantics: Mapping[str, Semantics]) -> None:
        self.semantics = semantics
        # The statement of a proof depends on it.
        self.has_floats = False
        self._plain: Routine | None = None

    @property
    @abstractmethod
    def budget(self) -> Budget: ...

    @abstractmethod
    def compute(self, op: Instruction, *operands: Datum) -> Datum:
        """An elementwise op, of whose operands some are unknown."""

    @abstractmethod
    def fold(self, op: Instruction, name: str, type_: ValueType, start: Datum, terms: Datum) -> Datum: ...

    @abstractmethod
    def accumulator(self, adder: Instruction, start: Array) -> Any: ...

    def known(self, op: Instruction, value: Datum, type_: ValueType) -> Datum:
        if value.dtype == WORD and has_unknown(data_of(value)):
            return self.settled(op, value, type_)
        return numbers(value, type_)

    def settled(self, op: Instruction, value: Datum, type_: ValueType) -> Datum:
        """The numbers to go on with, where `op` cannot run on unknown ones."""
        raise DependsOnData(f"what {op} does depends on the data", op=op.name, location=op.location)

    def on_numbers(
        self, op: Instruction, name: str, types: list[ValueType], results: list[ValueType]
    ) -> Instruction:
        """The op `name` as the reference itself runs it, rounding each step."""
        if self._plain is None:
            self._plain = Routine(Machine(op.machine.program, op.machine.max_bytes, fast=True))
            self._plain.machine.reset(Arithmetic(order="written"))
        plain = Instruction(self._plain, op.node, SEMANTICS[name], types, results)
        plain.name = name
        return plain


def word_algebra_of(op: Instruction) -> WordAlgebra:
    algebra = op.machine.algebra
    assert isinstance(algebra, WordAlgebra)
    return algebra
