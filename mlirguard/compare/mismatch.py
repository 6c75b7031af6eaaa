"""Turns wrong elements into a finding: how many, where they lie, and the worst one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirguard.compare.closeness import errors_of
from mlirguard.compare.streams import Comparand
from mlirguard.ir.formats import format_of, is_discrete, show_shape, slabs, widen
from mlirguard.ir.types import Array
from mlirguard.results import Finding, Location, Note, Rule, Stage

_MAP_ROWS, _MAP_COLUMNS = 32, 64
_RESIDUES = 61
_MOST_LISTED = 4


def plain_mismatch(message: str, label: str, location: Location | None) -> Finding:
    return Finding(Rule.MISMATCH, Stage.COMPARE, message, location, (Note(f"on {label}"),))


def element_mismatch(
    comparand: Comparand, got: Array, wrong: Array, label: str, authority: str, bar: str
) -> Finding:
    """`authority` names where the comparand's values come from, and `bar` says what was allowed."""
    wanted, count = comparand.array, int(np.count_nonzero(wrong))
    flat, error = _worst(got, wanted, wrong)
    index = tuple(int(part) for part in np.unravel_index(flat, wanted.shape)) if wanted.shape else ()
    actual, expected = _show(got[index]), _show(wanted[index])
    name, where = comparand.name, f"[{', '.join(map(str, index))}]"
    if comparand.first.kind == "printed":
        name = "the printed output"
        where = f"number {comparand.start + flat + 1}" if wanted.ndim < 2 else where
    notes = [Note(f"on {label}; {bar}")]
    if not wanted.shape and comparand.first.kind != "printed":
        message = f"{name} is {actual}, but {authority} {expected}"
    else:
        message = (
            f"{name} differs in {count:,} of {wanted.size:,} elements; "
            f"{'the worst, ' if count > 1 else ''}at {where}{',' if count > 1 else ' it'} is {actual}, "
            f"but {authority} {expected}"
        )
        if count > 1:
            notes.insert(0, Note(f"wrong: {_pattern(wrong, count)}"))
    details: dict[str, Any] = {
        "output": {"kind": comparand.first.kind, "index": comparand.first.index},
        "wrong": count,
        "elements": wanted.size,
        "extent": {"wrong": count, "error": error},
        "residues": _residues(wrong),
        "worst": {"index": list(index), "actual": actual, "expected": expected},
        "inputs": label,
        "error_map": {"shape": list(wanted.shape), "cells": _error_map(wrong)},
    }
    return Finding(
        Rule.MISMATCH, Stage.COMPARE, message, comparand.location(flat), tuple(notes), details=details
    )


def _worst(got: Array, wanted: Array, wrong: Array) -> tuple[int, float]:
    """The flat index of the largest error among the wrong elements, and that error."""
    best, largest, start = 0, -1.0, 0
    for slab in slabs(wanted.shape):
        places = np.flatnonzero(wrong[slab])
        if len(places):
            errors = errors_of(widen(got[slab][wrong[slab]]), widen(wanted[slab][wrong[slab]]))
            if errors.max() > largest:
                best, largest = start + int(places[np.argmax(errors)]), float(errors.max())
        start += wrong[slab].size
    return best, largest


def _show(value: Any) -> str:
    """With enough digits to tell it from its neighbours."""
    if is_discrete(value.dtype):
        return str(value.item()).lower()
    digits = math.ceil(format_of(value.dtype).bits * math.log10(2)) + 1
    return f"{complex(value) if value.dtype.kind == 'c' else float(value):.{digits}g}"


def _pattern(wrong: Array, count: int) -> str:
    if count == wrong.size:
        return "every element"
    axes = range(wrong.ndim)
    hits = [np.flatnonzero(wrong.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]
    partial = [axis for axis in axes if len(hits[axis]) < wrong.shape[axis]]
    box = math.prod(len(hit) for hit in hits)
    subscript = (
        "[" + ", ".join(_indices(hit, size) for hit, size in zip(hits, wrong.shape, strict=True)) + "]"
    )
    if not partial or "some" in subscript:
        return (
            f"elements all over the {show_shape(wrong.shape)} array"
            if not partial
            else f"scattered, in {subscript}"
        )
    extent = f"{'all' if count == box else 'part'} of {subscript}"
    if len(partial) == 1:
        axis, hit = partial[0], hits[partial[0]]
        if hit[0] == wrong.shape[axis] - len(hit):
            return f"a tail, the last {len(hit)} along axis {axis}: {extent}"
        if len(hit) == 1 and axis == wrong.ndim - 1:
            return f"one column: {extent}"
    if wrong.ndim > 1 and all(len(hit) == 1 for hit in hits[:-1]):
        return f"one row: {extent}"
    return extent


def _indices(hit: Array, size: int) -> str:
    steps = np.diff(hit)
    if len(hit) == size:
        return ":"
    if len(hit) == 1:
        return str(hit[0])
    if (steps == 1).all():
        return f"{hit[0]}:{hit[-1] + 1}"
    if len(hit) <= _MOST_LISTED:
        return "{" + ", ".join(map(str, hit)) + "}"
    return (
        f"{hit[0]}:{hit[-1] + 1}:{steps[0]}"
        if (steps == steps[0]).all()
        else f"some of {hit[0]}:{hit[-1] + 1}"
    )


def _residues(wrong: Array) -> str:
    """A bit for each position, modulo a prime, that is wrong. It tells the elements of one cell apart."""
    flat = wrong.reshape(-1)
    return hex(sum(bool(flat[start::_RESIDUES].any()) << start for start in range(_RESIDUES)))


def _error_map(wrong: Array) -> list[list[float]]:
    """The share of wrong elements in each cell of a grid. Columns are the last axis, rows all the others."""
    table = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1)
    cells = []
    for band in np.array_split(table, min(len(table), _MAP_ROWS)):
        parts = np.array_split(band, min(band.shape[1], _MAP_COLUMNS), axis=1)
        cells.append([float(f"{np.count_nonzero(part) / part.size:.3g}") for part in parts])
    return cells
