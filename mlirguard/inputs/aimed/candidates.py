"""What the kinds of aimed input share: ordinary arguments to start from, and a budget."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlirguard import ops
from mlirguard.inputs.aimed.pools import MOST_BITS, bits_in
from mlirguard.inputs.argument_needs import Argument, Caution
from mlirguard.inputs.drawing import Drawer, Recipe
from mlirguard.inputs.filling import as_memory_holds
from mlirguard.inputs.plans import Plan
from mlirguard.inputs.size_choice import allowed_integers
from mlirguard.inputs.survey.changes import Changes
from mlirguard.inputs.survey.folds import Folds, find_folds
from mlirguard.inputs.survey.landmarks import find_seams, find_thresholds, find_tiles
from mlirguard.inputs.value_styles import FRACTIONS, INFINITY, NAN
from mlirguard.ir.evaluation import LaneEvaluator
from mlirguard.ir.formats import is_discrete, widen
from mlirguard.ir.types import Array
from mlirguard.model.scope import Scope, is_shaped
from mlirguard.ops import Role

# In multiply-adds: what one kind of input may cost, and what any run does.
BUDGET, RUN_COST = 3e7, 2e5
# Of a dynamic axis that no tile speaks for.
_ROOMY = 67
_FEWEST_RUNS = 24


class Candidate(NamedTuple):
    arguments: list[Array]
    label: str


def in_turn(*sources: Iterator[Candidate | None]) -> Iterator[Candidate]:
    return (each for group in itertools.zip_longest(*sources) for each in group if each)


class Aim:
    """The two programs, and the means to make arguments for them."""

    def __init__(
        self, source: Scope, compiled: Scope, changes: Changes, drawer: Drawer, caution: Caution
    ) -> None:
        self._source, self._compiled = source, compiled
        self.changes, self.drawer, self.caution = changes, drawer, caution
        self.random = drawer.random(0, 0, 0, 0)
        # The arguments that are values to compute with.
        self.data = [a for a in drawer.arguments if a.usage.is_read and (a.is_flag or not a.usage.steers)]
        # The positions of the integers that say how much work there is, or where an element lies.
        self.counts = [
            a.position
            for a in drawer.arguments
            if a.usage.steers and drawer.is_integer_scalar(a) and not a.is_flag
        ]
        # For both programs, if the interpreter can try many values at once.
        self.lanes: tuple[LaneEvaluator, LaneEvaluator] | None = None
        self._bases: dict[tuple[int | None, ...], Candidate] = {}

    @functools.cached_property
    def tiles(self) -> list[int]:
        return find_tiles(self._source, self._compiled)

    @functools.cached_property
    def seams(self) -> list[int]:
        return find_seams(self._source, self._compiled)

    @functools.cached_property
    def thresholds(self) -> list[float]:
        """Those that only one of the programs has come first."""
        old, new = find_thresholds(self._source), find_thresholds(self._compiled)
        return sorted([*new, *old], key=lambda number: number in old and number in new)

    @property
    def branches_in_parallel(self) -> bool:
        entries = [ops.facts(op.name) for op in self._compiled.ops]
        has_branch = any(facts.role in (Role.CHOICE, Role.SWITCH, Role.TWO_WAY_BRANCH) for facts in entries)
        return has_branch and any(facts.is_unordered for facts in entries)

    @functools.cached_property
    def folds(self) -> Folds:
        return find_folds(self._source)

    @functools.cached_property
    def changed(self) -> list[Argument]:
        """The arguments whose arithmetic the pipeline may have changed. Flags have no rare values."""
        changes = self.changes

        def is_changed(argument: Argument) -> bool:
            if not is_discrete(argument.dtype):
                return changes.complexes if argument.dtype.kind == "c" else changes.floats
            # A lone integer may be a key, or be computed with as an index.
            is_lone = self.drawer.is_integer_scalar(argument)
            return changes.integers or (is_lone and (changes.indices or changes.structure))

        changed = [a for a in self.data if not a.is_flag and is_changed(a)]
        return [a for a in changed if self.runs and self.base().arguments[a.position].size]

    @property
    def enumerable(self) -> list[Argument]:
        """The changed arguments that are narrow enough to get all their values."""
        narrow = (a for a in self.changed if bits_in(a) <= MOST_BITS)
        return [a for a in narrow if is_discrete(a.dtype) or not self.folds.reorder]

    @property
    def takes_real_scalars(self) -> bool:
        is_complex = any(argument.dtype.kind == "c" for argument in self.drawer.arguments)
        return not is_complex and not any(map(is_shaped, self._source.arguments))

    @property
    def runs(self) -> int:
        """How many runs one kind of value gets."""
        return int(BUDGET // (self._start[1] + RUN_COST))

    @functools.cached_property
    def _start(self) -> tuple[Recipe, float]:
        """Sizes at which whole tiles and a remainder run, if that is affordable; and the cost of a run."""
        drawer = self.drawer
        plain = Recipe(Plan(FRACTIONS.without(drawer.options.skipped), {}), 0, self.caution)
        wanted = [size for tile in self.tiles[:1] for size in (2 * tile + 1, tile + 1)]
        for size in (*wanted, _ROOMY) if drawer.axes else wanted if self.counts else ():
            sizes = tuple(size + 2 * number for number in range(len(drawer.axes)))
            counts = {} if drawer.axes else dict.fromkeys(self.counts, size)
            recipe = replace(plain, plan=replace(plain.plan, row=counts), sizes=sizes)
            if (cost := drawer.cost_under(drawer.choose(recipe))) <= BUDGET / _FEWEST_RUNS:
                return recipe, cost
        return plain, drawer.cost

    def base(self, turn: int = 0) -> Candidate:
        """Ordinary arguments, with flags that take turns. They are shared, and must not be changed."""
        recipe, plans = self._start[0], self.drawer.plans
        planned = plans[turn % len(plans)].row
        flags = {a.position: planned[a.position] for a in self.data if a.is_flag and a.position in planned}
        key = tuple(flags.values())
        if key not in self._bases:
            row = {**recipe.plan.row, **flags}
            self._bases[key] = Candidate(
                *self.drawer.draw(replace(recipe, plan=replace(recipe.plan, row=row)))
            )
        return self._bases[key]

    def with_values(self, name: str, values: Mapping[int, Array], turn: int = 0) -> Candidate:
        """`values` are by position."""
        arguments = list(self.base(turn).arguments)
        for position, wanted in values.items():
            kept = self.admitted(position, np.broadcast_to(wanted, arguments[position].shape))
            arguments[position] = as_memory_holds(kept, self.drawer.arguments[position].type)
        return Candidate(arguments, self.drawer.label(name, arguments))

    def admitted(self, position: int, wanted: Array) -> Array:
        """In the argument's type. Where a value is not allowed, the ordinary one stays."""
        argument = self.drawer.arguments[position]
        with np.errstate(all="ignore"):
            typed = wanted.astype(argument.dtype)
        return np.where(self._allows(argument, typed), typed, self.base().arguments[position]).astype(
            argument.dtype
        )

    def _allows(self, argument: Argument, values: Array) -> Array:
        admitted: Array
        if is_discrete(argument.dtype):
            low, high = allowed_integers(argument.type, argument.range)
            admitted = (values >= low) & (values <= high)
            if argument.usage.is_divisor and values.size > 1:
                # One zero, or one -1 under the lowest integer, would leave the whole run undefined.
                admitted &= (values != 0) & (values.astype(np.int64) != -1)
            return admitted
        wide = widen(values)
        if argument.range is not None:
            parts = np.stack([wide.real, wide.imag] if wide.dtype.kind == "c" else [wide])
            return np.asarray(((parts >= argument.range[0]) & (parts <= argument.range[1])).all(axis=0))
        specials = self.drawer.specials
        admitted = (~np.isnan(wide) | (NAN in specials)) & (~np.isinf(wide) | (INFINITY in specials))
        return admitted
