"""The compiled code may hold a rounded value in a buffer, and yet go on with it from before the rounding.

So a value is wrong only if it is also wrong given buffers from further back.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from mlirguard.driver.stepwise.graph import Course, Graph, Pins, as_output
from mlirguard.driver.stepwise.holdings import distance
from mlirguard.driver.stepwise.substituting import Substitution
from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.formats import sample_of, widen

# How many buffers back a fused kernel may have begun.
_DEEPEST = 8
_NEARER = 2.0


def earlier_pins(graph: Graph, pins: Pins, tried: Substitution) -> Iterator[Pins]:
    """`pins`, without some of the last before the value."""
    freed, pending = set(), list(_pinned_behind(graph, pins, [tried.slot]))
    while pending:
        freed.add(slot := pending.pop())
        pending += [each for each in _pinned_behind(graph, pins, [slot]) - freed if _moves(pins, each, slot)]
    yield _without(pins, freed)
    # Going further back blunts the test, so it takes a sign that roundings were skipped.
    freed, apart = set(), distance(tried.got, tried.wanted)
    for _ in range(_DEEPEST):
        freed |= _pinned_behind(graph, pins, [tried.slot, *freed])
        unrounded = as_output(Course(graph, _without(pins, freed), Arithmetic(wide=True))[tried.slot])
        if unrounded.array.shape == tried.got.shape and _NEARER * distance(tried.got, unrounded) < apart:
            yield _without(pins, freed)
            return


def _pinned_behind(graph: Graph, pins: Pins, slots: Collection[int]) -> set[int]:
    inputs = (each for slot in slots for each in graph.maker(slot).inputs)
    return graph.ancestry(inputs, pins.__contains__) & pins.keys()


def _moves(pins: Pins, source: int, target: int) -> bool:
    """Whether `target` has nothing but elements of `source`, perhaps widened or padded with zeros."""
    elements = widen(sample_of(pins[target](), 64))
    return bool(np.all((elements == 0) | ~np.isfinite(elements) | np.isin(elements, widen(pins[source]()))))


def _without(pins: Pins, slots: Collection[int]) -> Pins:
    return {slot: pin for slot, pin in pins.items() if slot not in slots}
