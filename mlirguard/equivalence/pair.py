"""Runs the source and the compiled form in one field, on the same unknowns, and finds where they differ."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.equivalence import dialects  # noqa: F401 (enters the ops)
from mlirguard.equivalence.algebra import FieldAlgebra
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.question import Question
from mlirguard.equivalence.table import new_algebra
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import Evaluation, Output, UndefinedBehaviour
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array
from mlirguard.reference import Reference
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import GapKind, Location
from mlirguard.support.errors import InputError, Unsupported


class Difference(NamedTuple):
    """An element that is another function of the arguments in the compiled form."""

    kind: str
    position: int
    element: tuple[int, ...]
    location: Location | None

    def __str__(self) -> str:
        return f"{self.kind} {self.position}{f' at {list(self.element)}' if self.element else ''}"


class _Side:
    def __init__(self, module: Module, question: Question, is_source: bool) -> None:
        self.algebra: FieldAlgebra = new_algebra(is_source)
        self._name = "the source" if is_source else "the compiled form"
        self._reference = Reference(module, question.entry, question.max_bytes, algebra=self.algebra)

    def run(self, field: Field, arguments: Sequence[Array]) -> Evaluation:
        self.algebra.field = field
        self.algebra.demands.clear()
        try:
            with warnings.catch_warnings():
                # Half a word must never pass for a number.
                warnings.simplefilter("error", np.exceptions.ComplexWarning)
                return self._reference(arguments)
        except UndefinedBehaviour as undefined:
            message = f"{self._name} may be undefined: {undefined}"
            raise Unsupported(message, GapKind.UNDECIDED, None, undefined.location) from None
        except InputError as error:
            raise Unsupported(f"the pipeline changed the signature: {error}") from None


class Pair:
    """Raises Unsupported for whatever stands in the way."""

    def __init__(self, question: Question) -> None:
        source, compiled = (
            signature(functions(module)[question.entry]) for module in (question.source, question.compiled)
        )
        self.types: list[ValueType] = [decode_type(type_) for type_ in source.arguments]
        elements = [
            [
                [(t.dtype, t.width) for t in map(decode_type, types)]
                for types in (each.arguments, each.results)
            ]
            for each in (source, compiled)
        ]
        if elements[0] != elements[1]:
            raise Unsupported("the pipeline changed the signature")
        self._source = _Side(question.source, question, is_source=True)
        self._compiled = _Side(question.compiled, question, is_source=False)
        # Of the last run: the most terms that one sum of the source had, and the work that it took.
        self.longest_sum = self.work = 0

    @property
    def sense(self) -> str:
        """In which sense the runs so far have shown equal values, if they have."""
        source, compiled = self._source.algebra, self._compiled.algebra
        words = [
            "equal over the reals," if source.has_floats or compiled.has_floats else "equal bit for bit,"
        ]
        words.append("for all values")
        if sum(type_.kind == "memref" for type_ in self.types) > 1:
            words.append("in separate buffers")
        if compiled.may_yield_poison:
            words.append("that yield no poison")
        return " ".join(words)

    def differences(self, field: Field, arguments: Sequence[Array]) -> list[Difference]:
        """The first element of each output that differs. One that the source leaves open does not count."""
        before = field.budget.left
        wanted, got = self._source.run(field, arguments), self._compiled.run(field, arguments)
        self.longest_sum, self.work = wanted.longest_sum, before - field.budget.left
        outputs = {(output.kind, output.index): output for output in got.outputs}
        found = (
            _difference(field, output, outputs.get((output.kind, output.index))) for output in wanted.outputs
        )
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


def _difference(field: Field, wanted: Output, got: Output | None) -> Difference | None:
    if got is None or got.array.shape != wanted.array.shape:
        raise Unsupported(
            f"{wanted.kind} {wanted.index} has another shape in the compiled form", GapKind.UNDECIDED
        )
    differs = field.residues(wanted.array) != field.residues(got.array)
    if got.undefined is not None:
        differs = differs | got.undefined
    if wanted.undefined is not None:
        differs = differs & ~wanted.undefined
    if not differs.any():
        return None
    index = np.unravel_index(np.argmax(differs), differs.shape)
    return Difference(wanted.kind, wanted.index, tuple(map(int, index)), wanted.location)
