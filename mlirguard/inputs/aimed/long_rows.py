"""Faults that only a long row shows: one element that a fold loses, and a total that outgrows its type."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from mlirguard.inputs.aimed.candidates import BUDGET, Aim, Candidate
from mlirguard.inputs.drawing import Recipe
from mlirguard.inputs.filling import along
from mlirguard.inputs.plans import Plan
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.inputs.value_styles import EXACTS

# In a shorter row, one element shows on ordinary inputs or in the sweep over the edges of tiles.
_LONG = 256
_MOST_PLACES = 4
# So many of the largest i8 overflow an i16, and so does their count an i8.
_OVERFLOWING = 523
_MOST_AXES = 4


def deciding_at_seams(aim: Aim) -> Iterator[Candidate]:
    """Long rows leave few runs for a sweep, so these go where the pipeline's own numbers point."""
    changes = aim.changes
    if not aim.folds.exist or not (changes.structure or changes.indices) or not aim.seams:
        return
    shapes = {a.position: aim.base().arguments[a.position].shape for a in aim.data}
    longest = max((size for shape in shapes.values() for size in shape), default=0)
    if longest < _LONG:
        return
    seams = [seam for seam in aim.seams if 0 < seam < longest]
    places = dict.fromkeys([*seams, *(seam - 1 for seam in seams)])
    for place in itertools.islice(places, _MOST_PLACES):
        for usual, deciding in ((0, 1), (1, 0)):
            values = {position: np.full(shape, usual, np.int8) for position, shape in shapes.items()}
            for array in values.values():
                if array.ndim and max(array.shape) > place:
                    array[along(int(np.argmax(array.shape)), slice(place, place + 1))] = deciding
            yield aim.with_values(f"rows of {usual} with a {deciding} at index {place}", values)


def overflowing_rows(aim: Aim) -> Iterator[Candidate]:
    """Dynamic sizes are otherwise too small for a sum of narrow integers to overflow a narrowed total."""
    drawer = aim.drawer
    if not (drawer.axes and aim.changes.integers and aim.folds.exist):
        return
    narrow = [a for a in aim.data if a.dtype.kind in "iu" and a.dtype.itemsize <= 2]
    for long in range(min(len(drawer.axes), _MOST_AXES) if narrow else 0):
        sizes = tuple(_OVERFLOWING if axis == long else None for axis in range(len(drawer.axes)))
        recipe = Recipe(Plan(EXACTS.without(drawer.options.skipped), {}), 0, aim.caution, sizes=sizes)
        if drawer.cost_under(choice := drawer.choose(recipe)) <= BUDGET / 3:
            arguments = list(drawer.draw(recipe, choice)[0])
            for each in narrow:
                largest = allowed_integers(each.type, each.range)[1]
                arguments[each.position] = np.full_like(arguments[each.position], largest)
            yield Candidate(arguments, drawer.label("long rows of the largest integer", arguments))
