"""Gathers what a module prints, as numbers to compare and as text in the runner's format."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.values.partial import Datum, converted, data_of, stacked
from mlirguard.reference.values.types import ValueType
from mlirguard.support.errors import Unsupported

if TYPE_CHECKING:
    from mlirguard.reference.program import Node

MAX_PRINTS = 1 << 19
MAX_PRINTED_VALUES = 1 << 24
MAX_PRINTED_CHARACTERS = 1 << 27
_MANY = 1 << 10


class Printer:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._numbers: list[tuple[Node, Datum]] = []
        self._values = 0
        self._characters = 0

    def write(self, op: Node, text: str) -> None:
        self._pieces.append(text)
        self._characters += len(text)
        if len(self._pieces) > MAX_PRINTS:
            raise Unsupported(f"the module prints more than {MAX_PRINTS:,} times; last by {op}")
        if self._characters > MAX_PRINTED_CHARACTERS:
            raise Unsupported(
                f"the module prints more than {MAX_PRINTED_CHARACTERS:,} characters; last by {op}"
            )

    def record(self, op: Node, value: Datum, type_: ValueType) -> None:
        """Make `value` one of the run's outputs."""
        self._values += data_of(value).size
        if self._values > MAX_PRINTED_VALUES:
            raise Unsupported(f"the module prints more than {MAX_PRINTED_VALUES:,} numbers; last by {op}")
        self._numbers.append((op, converted(value, op.machine.held(type_))))

    def text(self) -> str:
        return "".join(self._pieces)

    def chunks(self) -> list[tuple[Node, Datum]]:
        """What was recorded. Values that one op printed in a row are stacked."""
        runs = itertools.groupby(self._numbers, lambda entry: (entry[0], entry[1].shape, entry[1].dtype))
        grouped = [(op, [value for _, value in run]) for (op, _, _), run in runs]
        return [(op, values[0] if len(values) == 1 else stacked(values)) for op, values in grouped]


def words(value: Datum) -> list[str]:
    """Each element as C's `%g` or `%d` shows it."""
    flat: Array = np.ravel(data_of(value))
    if flat.dtype.kind in "biu":
        return [str(int(number)) for number in flat.tolist()]
    if flat.dtype.kind == "c":
        return [f"({number.real:g},{number.imag:g})" for number in flat.tolist()]
    numbers = flat.astype(np.float64)
    if numbers.size < _MANY:
        return [f"{number:g}" for number in numbers.tolist()]
    # Large test outputs repeat a few values, and formatting is slow.
    distinct, which = np.unique(numbers.view(np.int64), return_inverse=True)
    texts = np.array([f"{number:g}" for number in distinct.view(np.float64).tolist()], object)
    return list(texts[which])


def vector_text(value: Datum) -> str:
    parts = words(value)
    for size in reversed(value.shape):
        parts = [f"( {', '.join(parts[i : i + size])} )" for i in range(0, len(parts), size)]
    return parts[0]


def memref_text(value: Datum) -> str:
    parts = words(value)
    if not parts or not value.ndim:
        return f"[{''.join(parts)}]"
    for depth, size in reversed(list(enumerate(value.shape))):
        separator = ",  " if depth == value.ndim - 1 else ", \n" + " " * (depth + 1)
        parts = [f"[{separator.join(parts[i : i + size])}]" for i in range(0, len(parts), size)]
    return parts[0]
