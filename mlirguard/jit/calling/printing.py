"""Reads the runtime's log of what was printed, as exact numbers and as text."""

from __future__ import annotations

import struct
from collections.abc import Iterator

import ml_dtypes
import numpy as np

from mlirguard.ir.evaluation import Output
from mlirguard.ir.types import Array, dtype_of, shape_of
from mlirguard.jit.calling.values import from_stored
from mlirguard.jit.guards.sites import Site, Sites
from mlirguard.support.records import dataclass

_HEADER = struct.Struct("=4q")
_QUIET = -2
_MOST_NUMBERS_SHOWN = 1 << 16


@dataclass
class _Entry:
    site: Site
    array: Array | None = None
    is_memref: bool = False
    is_shown: bool = True
    text: str = ""


def read_log(log: bytes, sites: Sites) -> tuple[list[Output], str]:
    outputs: list[Output] = []
    parts, budget = [], _MOST_NUMBERS_SHOWN
    places = {}
    for entry in _entries(log, sites):
        if entry.array is not None:
            if id(entry.site) not in places:
                places[id(entry.site)] = entry.site.place
            outputs.append(Output("printed", len(outputs), entry.array, location=places[id(entry.site)]))
            if budget >= 0 and entry.is_shown:
                budget -= entry.array.size
                parts.append(_show(entry) if budget >= 0 else "...\n")
        if budget >= 0:
            parts.append(entry.text)
    return outputs, "".join(parts)


def _entries(log: bytes, sites: Sites) -> Iterator[_Entry]:
    position = 0
    while position < len(log):
        number, format_, rank, count = _HEADER.unpack_from(log, position)
        sizes = struct.unpack_from(f"={max(rank, 0)}q", log, position + _HEADER.size)
        start = position + _HEADER.size + 8 * len(sizes)
        data, position = log[start : start + count], start + (count + 7) // 8 * 8
        site, kind = sites.records[number], chr(format_ >> 8)
        if kind == "S":
            yield _Entry(site, text=data.decode(errors="replace"))
        elif kind == "H":
            yield _Entry(site, text=_heading(sizes) + "\n")
        elif format_:
            dtype = np.dtype(ml_dtypes.bfloat16 if kind == "E" else f"{kind}{format_ & 255}")
            yield _Entry(
                site, np.frombuffer(data, dtype).reshape(sizes), is_memref=rank >= 0, is_shown=rank != _QUIET
            )
        elif site.type is None:
            yield _Entry(site, text=site.text)
        else:
            array = np.frombuffer(data, dtype_of(site.type)).reshape([n or 0 for n in shape_of(site.type)])
            yield _Entry(site, from_stored(array, site.type), text=site.text)


def _heading(sizes: tuple[int, ...]) -> str:
    return f"Unranked Memref rank = {len(sizes)} sizes = {list(sizes)}"


def _show(entry: _Entry) -> str:
    assert entry.array is not None
    if entry.is_memref:
        return f"{_heading(entry.array.shape)} data =\n{_nested(np.atleast_1d(entry.array), '[', ']')}\n"
    return _nested(entry.array, "( ", " )")


def _nested(array: Array, opening: str, closing: str) -> str:
    if array.ndim:
        separator = ",\n" if array.ndim > 1 and opening == "[" else ", "
        return opening + separator.join(_nested(row, opening, closing) for row in array) + closing
    if array.dtype.kind == "c":
        return f"({float(array.real):g},{float(array.imag):g})"
    return str(int(array)) if array.dtype.kind in "biu" else f"{float(array):g}"
