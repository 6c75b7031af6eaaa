"""The source and the compiled form, each run by the reference in a prover's arithmetic."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from mlirguard.equivalence.question import Question
from mlirguard.equivalence.word_algebra import WordAlgebra
from mlirguard.ir.evaluation import Evaluation, Output, UndefinedBehaviour
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array
from mlirguard.reference import Reference
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import GapKind
from mlirguard.support.errors import InputError, Unsupported

A = TypeVar("A", bound=WordAlgebra)


class MayBeUndefined(Unsupported):
    def __init__(self, side: str, cause: UndefinedBehaviour) -> None:
        super().__init__(f"{side} may be undefined: {cause}", GapKind.UNDECIDED, None, cause.location)
        self.cause = cause


class Side(Generic[A]):
    def __init__(self, question: Question, algebra: A, is_source: bool) -> None:
        self.algebra, self._name = algebra, "the source" if is_source else "the compiled form"
        module = question.source if is_source else question.compiled
        self._reference = Reference(module, question.entry, question.max_bytes, algebra=algebra)

    def run(self, arguments: Sequence[Array]) -> Evaluation:
        try:
            with warnings.catch_warnings():
                # Half a word must never pass for a number.
                warnings.simplefilter("error", np.exceptions.ComplexWarning)
                return self._reference(arguments)
        except UndefinedBehaviour as undefined:
            raise MayBeUndefined(self._name, undefined) from None
        except InputError as error:
            raise Unsupported(f"the pipeline changed the signature: {error}") from None


def argument_types(question: Question) -> list[ValueType]:
    source, compiled = (
        signature(functions(module)[question.entry]) for module in (question.source, question.compiled)
    )
    elements = [
        [[(t.dtype, t.width) for t in map(decode_type, types)] for types in (each.arguments, each.results)]
        for each in (source, compiled)
    ]
    if elements[0] != elements[1]:
        raise Unsupported("the pipeline changed the signature")
    return [decode_type(type_) for type_ in source.arguments]


def paired_outputs(wanted: Evaluation, got: Evaluation) -> Iterator[tuple[Output, Output]]:
    outputs = {(output.kind, output.index): output for output in got.outputs}
    for output in wanted.outputs:
        other = outputs.get((output.kind, output.index))
        if other is None or other.array.shape != output.array.shape:
            message = f"{output.kind} {output.index} has another shape in the compiled form"
            raise Unsupported(message, GapKind.UNDECIDED)
        yield output, other


def sense_of_equal(types: Sequence[ValueType], *algebras: WordAlgebra) -> str:
    """In which sense the runs so far have shown equal values, if they have."""
    how = "over the reals" if any(algebra.has_floats for algebra in algebras) else "bit for bit"
    where = " in separate buffers" if sum(type_.kind == "memref" for type_ in types) > 1 else ""
    return f"equal {how}, for all values{where}"
