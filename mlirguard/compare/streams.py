"""Lines up two engines' outputs, whose printed numbers may come in different chunks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.ir.evaluation import Output
from mlirguard.ir.formats import is_discrete
from mlirguard.ir.types import Array, DType
from mlirguard.results import Location


class Comparand(NamedTuple):
    """One array of the reference's that is to be compared: an output, or a run of printed chunks."""

    parts: tuple[Output, ...]
    array: Array
    undefined: Array | None
    # How many numbers were printed before it.
    start: int = 0

    @property
    def first(self) -> Output:
        return self.parts[0]

    @property
    def name(self) -> str:
        return (
            "the printed values" if self.first.kind == "printed" else f"{self.first.kind} {self.first.index}"
        )

    def location(self, flat_index: int = 0) -> Location | None:
        ends = itertools.accumulate(part.array.size for part in self.parts)
        return next(
            (p for p, end in zip(self.parts, ends, strict=True) if flat_index < end), self.first
        ).location


def comparands_of(outputs: Sequence[Output]) -> list[Comparand]:
    """Scalars that are printed in a row, with one type, become one comparand."""
    comparands = [Comparand((o,), o.array, _mask(o)) for o in outputs if o.kind != "printed"]
    start = 0
    printed = (output for output in outputs if output.kind == "printed")
    for _, group in itertools.groupby(printed, lambda o: id(o) if o.array.size > 16 else o.array.dtype.name):
        parts = tuple(group)
        if len(parts) == 1:
            comparands.append(Comparand(parts, parts[0].array, _mask(parts[0]), start))
        else:
            masks = [np.zeros(p.array.size, bool) if (m := _mask(p)) is None else m.ravel() for p in parts]
            undefined = np.concatenate(masks)
            array = np.concatenate([part.array.ravel() for part in parts])
            comparands.append(Comparand(parts, array, undefined if undefined.any() else None, start))
        start += comparands[-1].array.size
    return comparands


def printed_count(outputs: Sequence[Output]) -> int:
    return sum(output.array.size for output in outputs if output.kind == "printed")


def line_up(
    comparands: Sequence[Comparand], outputs: Sequence[Output], keep_types: bool = False
) -> list[Array | None]:
    """The array in `outputs` for each comparand, or None. Printed numbers take its shape and type."""
    named = {(output.kind, output.index): output.array for output in outputs if output.kind != "printed"}
    stream = _Stream([output.array for output in outputs if output.kind == "printed"])
    found: list[Array | None] = []
    for comparand in comparands:
        dtype = comparand.array.dtype
        if comparand.first.kind != "printed":
            array = named.get((comparand.first.kind, comparand.first.index))
            found.append(array if array is None or keep_types else _as(array, dtype))
            continue
        pieces = stream.take(comparand.array.size)
        if pieces is not None:
            pieces = [piece if keep_types else _as(piece, dtype) for piece in pieces] or [np.empty(0, dtype)]
        found.append(None if pieces is None else np.concatenate(pieces).reshape(comparand.array.shape))
    return found


class _Stream:
    def __init__(self, chunks: list[Array]) -> None:
        self._pending = [chunk.ravel() for chunk in reversed(chunks)]

    def take(self, count: int) -> list[Array] | None:
        pieces = []
        while count and self._pending:
            chunk = self._pending.pop()
            if chunk.size > count:
                self._pending.append(chunk[count:])
            pieces.append(chunk[:count])
            count -= pieces[-1].size
        return None if count else pieces


def _as(array: Array, dtype: DType) -> Array:
    """Integers wrap, since a runtime may print one with another sign or width."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        return (array if is_discrete(array.dtype) or array.dtype.kind == "c" else array.astype(float)).astype(
            dtype
        )


def _mask(output: Output) -> Array | None:
    return None if output.undefined is None else np.broadcast_to(output.undefined, output.array.shape)
