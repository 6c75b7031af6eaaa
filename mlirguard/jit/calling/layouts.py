"""Chooses the strides and offset with which an argument is passed, among those that its type admits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from mlirguard.ir.formats import dense_strides, may_overlap
from mlirguard.jit.memrefs import Shape
from mlirguard.results import Rule

Wish = Literal["plain", "transposed", "sliced", "offset"]

_OFFSET = 5
_ROW_GAP = 3
# Past this many elements, a slice has gaps only between its rows.
_LARGE = 1 << 22


class Variation(NamedTuple):
    """Another way to run a program, which must give the same outputs. `rule` is broken if it does not."""

    label: str
    rule: Rule
    wish: Wish = "plain"
    backward: bool = False


REVERSED = Variation("parallel loops in reverse order", Rule.MISMATCH, backward=True)


class Layout(NamedTuple):
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def ends(self) -> tuple[int, int]:
        """The lowest element, and one past the highest."""
        if 0 in self.sizes:
            return 0, 0
        reaches = [stride * (size - 1) for size, stride in zip(self.sizes, self.strides, strict=True)]
        below, above = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        return self.offset + below, self.offset + above + 1

    @property
    def overlaps(self) -> bool:
        return may_overlap(self.sizes, self.strides)


def layout_variations(shapes: Sequence[Shape]) -> list[Variation]:
    def free_strides(shape: Shape) -> int:
        pairs = zip(shape.sizes, shape.strides, strict=True)
        return 0 if shape.dense else sum(stride is None and size != 1 for size, stride in pairs)

    admitted: dict[Wish, bool] = {
        "transposed": any(free_strides(shape) > 1 for shape in shapes),
        "sliced": any(map(free_strides, shapes)),
        "offset": any(shape.offset is None for shape in shapes),
    }
    return [Variation(f"{wish} arguments", Rule.LAYOUT, wish) for wish, holds in admitted.items() if holds]


def admits(shape: Shape, strides: Sequence[int]) -> bool:
    """Whether a caller may pass these strides, for some sizes."""
    if 0 in shape.sizes:
        return True
    if not shape.dense:
        triples = zip(shape.sizes, shape.strides, strides, strict=True)
        return all(size == 1 or known in (None, given) for size, known, given in triples)
    unit, exact = 1, True
    for size, stride in zip(reversed(shape.sizes), reversed(strides), strict=True):
        if size == 1:
            continue
        if stride <= 0 or stride % unit or (exact and stride != unit):
            return False
        unit, exact = stride * (size or 1), size is not None
    return True


def choose_layout(shape: Shape, sizes: tuple[int, ...], wish: Wish, given: Sequence[int] | None) -> Layout:
    if shape.dense:
        return Layout(sizes, dense_strides(sizes))
    inner_first = list(reversed(range(shape.rank)))
    fixed_first = sorted(inner_first, key=lambda i: shape.strides[i] is None)
    choices = [_stack(shape, sizes, inner_first, False), _stack(shape, sizes, fixed_first, False)]
    if wish == "transposed":
        order = sorted(range(shape.rank), key=lambda i: shape.strides[i] is None)
        choices.insert(0, _stack(shape, sizes, order, False))
    elif wish == "sliced":
        choices.insert(0, _stack(shape, sizes, inner_first, True))
    elif given is not None and admits(shape, given):
        exact = tuple(s if known is None else known for s, known in zip(given, shape.strides, strict=True))
        # Strides meant for other sizes than ours still say in which order the dimensions lie.
        order = sorted(inner_first, key=lambda i: abs(exact[i]))
        choices = [exact, _stack(shape, sizes, order, False), *choices]
    strides = next((choice for choice in choices if not Layout(sizes, choice).overlaps), _apart(shape, sizes))
    if shape.offset is not None:
        return Layout(sizes, strides, shape.offset)
    return Layout(sizes, strides, _OFFSET * (wish in ("sliced", "offset")) - Layout(sizes, strides).ends[0])


def _apart(shape: Shape, sizes: tuple[int, ...]) -> tuple[int, ...]:
    """The strides that the type fixes overlap. The others then step over all that those reach."""
    strides = [known or 0 for known in shape.strides]
    for i in reversed(range(shape.rank)):
        if shape.strides[i] is None:
            low, high = Layout(sizes, tuple(strides)).ends
            strides[i] = high - low
    return tuple(strides)


def _stack(shape: Shape, sizes: tuple[int, ...], order: Sequence[int], gaps: bool) -> tuple[int, ...]:
    """Lay the dimensions out from the fastest to the slowest, keeping the strides that the type fixes."""
    strides = list(dense_strides(sizes))
    reach = 2 if gaps and (math.prod(sizes) <= _LARGE or len(sizes) == 1) else 1
    for i in order:
        known = shape.strides[i]
        strides[i] = reach if known is None else known
        reach = max(abs(strides[i]) * max(sizes[i], 1), reach if known is None or i != order[0] else 1)
        reach += _ROW_GAP * gaps
    return tuple(strides)
