"""Stretches the lifetimes of one block's buffers until they nest, at the least cost in peak bytes.

Cut the block between two steps. The buffers in use on both sides go to the bottom of the stack, and
above them the two sides take turns. Every nesting is a tree of such cuts, so the best one is found by
dynamic programming over ranges of steps. That is cubic: long blocks are first halved at cheap cuts.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlirguard.ir.types import Array

_LONGEST_EXACT_RANGE = 192


class Demand(NamedTuple):
    """A buffer is needed from step `first` through step `last`, and cannot exist before step `earliest`."""

    first: int
    last: int
    size: int
    earliest: int = 0


class Event(NamedTuple):
    """Allocate or free a buffer, just before a step."""

    step: int
    buffer: int
    frees: bool


class _Span(NamedTuple):
    """A demand over peaks: the steps at which the set of needed buffers is about to shrink."""

    first: int
    last: int
    size: int
    buffer: int


def nest(demands: Sequence[Demand]) -> list[Event]:
    """The allocations and frees, in order. Equal demands keep their order; no other order matters."""
    bottom_first = list(_stack_order(_over_peaks(demands)))
    starts = _starts(demands, bottom_first)
    events: list[Event] = []
    stack: list[int] = []

    def free_finished(step: float) -> None:
        while stack and demands[stack[-1]].last < step:
            buffer = stack.pop()
            events.append(Event(max(events[-1].step, demands[buffer].last + 1), buffer, True))

    for buffer in sorted(bottom_first, key=starts.__getitem__):
        free_finished(starts[buffer])
        stack.append(buffer)
        events.append(Event(starts[buffer], buffer, False))
    free_finished(float("inf"))
    return events


def _starts(demands: Sequence[Demand], bottom_first: list[int]) -> list[int]:
    """A buffer starts with the first of those that lie above it, or as soon after as its size is known."""
    starts = [0] * len(demands)
    firsts: list[int] = []
    lasts: list[int] = []
    for buffer in reversed(bottom_first):
        first, last, _, earliest = demands[buffer]
        low, high = bisect.bisect_left(lasts, first), bisect.bisect_right(firsts, last)
        if low < high:
            first, last = min(first, firsts[low]), max(last, lasts[high - 1])
        firsts[low:high], lasts[low:high] = [first], [last]
        starts[buffer] = max(first, earliest)
    return starts


def _over_peaks(demands: Sequence[Demand]) -> list[_Span]:
    firsts = sorted(demand.first for demand in demands)
    peaks, started = [], 0
    for last in sorted({demand.last for demand in demands}):
        if (now := bisect.bisect_right(firsts, last)) > started:
            peaks.append(last)
            started = now
    # Of the buffers that cross one cut, those that are needed longest go lowest.
    order = sorted(range(len(demands)), key=lambda buffer: (-demands[buffer].last, demands[buffer]))
    return [
        _Span(
            bisect.bisect_left(peaks, demands[buffer].first),
            bisect.bisect_right(peaks, demands[buffer].last) - 1,
            demands[buffer].size,
            buffer,
        )
        for buffer in order
    ]


def _stack_order(spans: list[_Span]) -> Iterator[int]:
    pending: list[tuple[list[_Span], tuple[int, Array] | None]] = [(spans, None)]
    while pending:
        spans, table = pending.pop()
        if not spans:
            continue
        low, high = min(span.first for span in spans), max(span.last for span in spans)
        if low == high:
            yield from (span.buffer for span in spans)
            continue
        if table is None and high - low < _LONGEST_EXACT_RANGE:
            table = low, _best_cuts(spans, low, high)
        cut = _cheap_cut(spans, low, high) if table is None else low + table[1][high - low, low - table[0]]
        yield from (span.buffer for span in spans if span.first <= cut < span.last)
        pending.append(([span for span in spans if span.first > cut], table))
        pending.append(([span for span in spans if span.last <= cut], table))


def _best_cuts(spans: list[_Span], low: int, high: int) -> Array:
    """By a range's length less one, and its start: how far after the start to cut it."""
    count = high - low + 1
    exactly = np.zeros((count, count))
    for span in spans:
        exactly[span.first - low, span.last - low] += span.size
    within = exactly[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    # Each table is kept by the range's start and by its end, so that all cuts of a range are two slices.
    peak_from, peak_to, bytes_from, bytes_to = np.zeros((4, count, count))
    cuts = np.zeros((count, count), dtype=np.int64)
    for length in range(count):
        ranges = count - length
        peak = total = within.diagonal(length)
        if length:
            left, right = np.s_[:length, :ranges], np.s_[length - 1 :: -1, length:]
            cost = np.maximum(peak_from[left], peak_to[right]) - bytes_from[left] - bytes_to[right]
            cuts[length, :ranges] = cost.argmin(axis=0)
            peak = total + cost.min(axis=0)
        peak_from[length, :ranges] = peak_to[length, length:] = peak
        bytes_from[length, :ranges] = bytes_to[length, length:] = total
    return cuts


def _cheap_cut(spans: list[_Span], low: int, high: int) -> int:
    """The cut in the middle half that the fewest bytes cross; the most central of equals."""
    change = np.zeros(high - low + 1)
    for span in spans:
        change[span.first - low] += span.size
        change[span.last - low] -= span.size
    quarter = (high - low) // 4
    candidates = np.arange(quarter, 3 * quarter)
    best = np.lexsort((abs(candidates - 2 * quarter), change.cumsum()[candidates]))[0]
    return low + int(candidates[best])
