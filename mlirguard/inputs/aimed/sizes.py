"""Sizes and trip counts at the edges of tiles, and ranges that are empty or run backwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlirguard.inputs.aimed.candidates import BUDGET, RUN_COST, Aim, Candidate
from mlirguard.inputs.drawing import Recipe
from mlirguard.inputs.plans import Plan, several
from mlirguard.inputs.value_styles import EXACTS
from mlirguard.ir.bindings import ir
from mlirguard.ir.formats import integer_range

_MOST_TILES = 6
_MOST_VARIED = 6
# Past what a narrower type holds. Cut to 32 bits, the second and the third change their signs.
_LARGE = ((1 << 32) + 2, (1 << 31) + 3, -(1 << 32) + 3, (1 << 16) + 5, 259)
_SMALL = (-3, -1, 0, 1, 2, 3, 4, 6, 9)
_MIXTURES = 12
# Each size has the first edges of a tile alone too, while the others are ordinary.
_RANKS_ALONE = 2
_ORDINARY_RUNS = 4

# For each dynamic axis, and then each count. None leaves it ordinary.
Setting = Sequence[int | None]


def edge_sizes(aim: Aim) -> Iterator[Candidate]:
    axes, counts = len(aim.drawer.axes), len(aim.counts)
    if axes + counts:
        yield from _affordable(aim, _edges(aim, axes, counts), "inputs of edge sizes", 2 * BUDGET)


def large_counts(aim: Aim) -> Iterator[Candidate]:
    """Offsets, keys and lower bounds can be huge while the work stays small."""
    axes, counts = len(aim.drawer.axes), len(aim.counts)

    def settings() -> Iterator[Setting]:
        # The difference of two such bounds overflows. No compiler expects that of an `index`.
        types = [aim.drawer.arguments[position].type for position in aim.counts]
        far = [None if isinstance(t, ir.IndexType) else integer_range(t)[1] // 4 * 3 for t in types]
        for sign in (-1, 1) if any(far) else ():
            yield [None] * axes + [n and n * sign * (-1) ** number for number, n in enumerate(far)]
        for large in _LARGE:
            yield [None] * axes + [large + 3 * number for number in range(counts)]
            yield from ([None] * axes + alone for alone in _each_alone(large, counts))

    if counts and (aim.changes.indices or aim.changes.structure):
        yield from _affordable(aim, settings(), "inputs with large counts", BUDGET / 3)


def _edges(aim: Aim, axes: int, counts: int) -> Iterator[Setting]:
    total = axes + counts
    yield [0] * total
    if counts:
        yield [None] * axes + [-2 - number for number in range(counts)]
        # Each in turn is below zero, zero, and above all others, as the lower bound of empty ranges is.
        for value in (-2, 9):
            yield from ([None] * axes + alone for alone in _each_alone(value, counts))
    yield from _each_alone(0, total)
    yield [1] * total
    yield [2] * total
    tiles = aim.tiles[:_MOST_TILES]
    edges = [[tile, 2 * tile + 1, tile + 1, tile - 1, 2 * tile] for tile in tiles]
    # A tile of a tile, or one of each axis, may be the one at fault, so all get their first edges early.
    for rank in range(5):
        for around in edges:
            yield [around[rank]] * total
            yield from _each_alone(around[rank], total) if rank < _RANKS_ALONE else ()
    pool = [size for around in edges[:3] for size in around]
    for number in range(_MIXTURES * (total > 1)):
        values = pool if pool and (number % 2 or not counts) else _SMALL
        drawn = [int(value) for value in aim.random.choice(values, total)]
        yield [abs(size) for size in drawn[:axes]] + drawn[axes:]


def _each_alone(value: int, count: int) -> Iterator[list[int | None]]:
    for varied in range(min(count, _MOST_VARIED)):
        yield [value if number == varied else None for number in range(count)]


def _affordable(aim: Aim, settings: Iterator[Setting], name: str, budget: float) -> Iterator[Candidate]:
    drawer, counts = aim.drawer, aim.counts
    left = max(budget, _ORDINARY_RUNS * drawer.cost)
    most = left / 3
    # With no zeros among the values, any element that is left out shows. A narrow sum needs its zeros.
    is_narrow = any(a.has_narrow_sum for a in drawer.arguments)
    caution = replace(aim.caution, tameness=max(aim.caution.tameness, not is_narrow), equal_sizes=False)
    seen = set()
    for turn, setting in enumerate(settings):
        if left < RUN_COST:
            return
        sizes, values = setting[: len(drawer.axes)], setting[len(drawer.axes) :]
        flags = {
            p: v for p, v in drawer.plans[turn % len(drawer.plans)].row.items() if drawer.arguments[p].is_flag
        }
        row = flags | {p: several(p, 0) if v is None else v for p, v in zip(counts, values, strict=True)}
        style = replace(EXACTS.without(drawer.options.skipped), name=name)
        recipe = Recipe(Plan(style, row), 0, caution, sizes=tuple(sizes), overhangs=True)
        choice = drawer.choose(recipe)
        key = (*choice.shapes, *(choice.scalars[position] for position in counts))
        if key not in seen and (cost := drawer.cost_under(choice) + RUN_COST) <= min(left, most):
            seen.add(key)
            left -= cost
            yield Candidate(*drawer.draw(recipe, choice))
