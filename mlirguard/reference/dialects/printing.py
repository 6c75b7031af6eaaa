"""Gathers what a module prints, as numbers to compare and as text in the runner's format."""

from __future__ import annotations

import itertools

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.model.program import Node
from mlirguard.reference.machine import Transcript
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, converted, data_of, stacked
from mlirguard.reference.values.types import ValueType
from mlirguard.results import GapKind

MAX_PRINTS = 1 << 19
MAX_PRINTED_VALUES = 1 << 24
MAX_PRINTED_CHARACTERS = 1 << 27
_MANY = 1 << 10


def _limit(op: Instruction, count: int, most: int, unit: str) -> None:
    if count > most:
        raise op.unsupported(f"the module prints more than {most:,} {unit}; last by {op}", GapKind.LIMIT)


def write(op: Instruction, text: str) -> None:
    printed = op.machine.printed
    printed.pieces.append(text)
    printed.characters += len(text)
    _limit(op, len(printed.pieces), MAX_PRINTS, "times")
    _limit(op, printed.characters, MAX_PRINTED_CHARACTERS, "characters")


def record(op: Instruction, value: Datum, type_: ValueType) -> None:
    """Make `value` one of the run's outputs."""
    printed = op.machine.printed
    printed.count += data_of(value).size
    _limit(op, printed.count, MAX_PRINTED_VALUES, "numbers")
    printed.numbers.append((op.node, converted(value, op.machine.held(type_))))


def chunks(printed: Transcript) -> list[tuple[Node, Datum]]:
    """What was recorded. Values that one op printed in a row are stacked."""
    runs = itertools.groupby(printed.numbers, lambda entry: (entry[0], entry[1].shape, entry[1].dtype))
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
