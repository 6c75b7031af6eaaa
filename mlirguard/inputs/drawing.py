"""Draws whole sets of arguments for one function."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mlirguard.inputs.argument_needs import TAMEST, Argument, Caution
from mlirguard.inputs.dialects import meaning
from mlirguard.inputs.filling import as_memory_holds
from mlirguard.inputs.floats import FloatDraw
from mlirguard.inputs.integers import draw_integers
from mlirguard.inputs.options import InputOptions
from mlirguard.inputs.plans import Plan, make_plans, several
from mlirguard.inputs.size_choice import Choice, Sizes, allowed_integers
from mlirguard.inputs.size_limits import refuse_beyond, refuse_huge_types
from mlirguard.inputs.survey.argument_uses import find_usage
from mlirguard.inputs.survey.cost import ELEMENT_COST, run_cost
from mlirguard.inputs.survey.sums import find_fates
from mlirguard.inputs.value_styles import FRACTIONS, INFINITY, NAN, ZERO
from mlirguard.ir.formats import format_of, is_discrete, show_shape
from mlirguard.ir.locations import name_of
from mlirguard.ir.types import Array, dtype_of
from mlirguard.model.scope import Scope, fast_math_flags, is_shaped
from mlirguard.model.trial import SPECIAL
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

_MOST_LABELLED = 6


@dataclass(frozen=True)
class Recipe:
    """All that decides a set of arguments, so that it can be drawn again in place of being kept."""

    plan: Plan
    turn: int
    caution: Caution
    attempt: int = 0
    # In place of the turn's own, for each of the drawer's `axes`.
    sizes: tuple[int | None, ...] | None = None
    # An access that may overhang its buffer may also start past the end.
    overhangs: bool = False

    def with_style(self, **changes: Any) -> Recipe:
        return replace(self, plan=replace(self.plan, style=replace(self.plan.style, **changes)))

    def with_caution(self, **changes: Any) -> Recipe:
        return replace(self, caution=replace(self.caution, **changes))


class Drawer:
    def __init__(self, scope: Scope, options: InputOptions, exact_sums: bool = False) -> None:
        """With `exact_sums`, no trial lets a long sum in a narrow type round."""
        _check_options(options, len(scope.arguments))
        refuse_huge_types(scope, options.max_bytes)
        self._scope, self.options = scope, options
        self._seed = options.seed % (1 << 64)
        dtypes = [dtype_of(value.type) for value in scope.arguments]
        for position, (low, high) in options.ranges.items():
            if not is_discrete(dtypes[position]) and max(low, -high) > format_of(dtypes[position]).largest:
                raise InputError(f"--range {low:g} to {high:g} holds no value of {dtypes[position]}")
        self.specials = frozenset({ZERO}) if SPECIAL in options.skipped else _defined_specials(scope)
        self._sizes = Sizes(scope, options)
        scalars = {position: several(position, 0) for position in range(len(dtypes))}
        choice = self._sizes.choose(0, scalars, self.random())
        shapes = self._sizes.shapes_under(choice)
        usages = find_usage(scope)
        for position in options.read:
            usages[position].is_read = True
        facts = zip(scope.arguments, dtypes, usages, find_fates(scope, shapes), strict=True)
        self.arguments = [
            Argument(
                n, name_of(value) or f"argument {n}", value.type, dtype, usage, fate, options.ranges.get(n)
            )
            for n, (value, dtype, usage, fate) in enumerate(facts)
        ]
        self.cost = run_cost(scope, shapes, shapes.number) + self._cost_of_arguments(choice)
        self.axes = self._sizes.axes
        self.has_dynamic_sizes = self._sizes.are_dynamic
        plans = make_plans(
            self.arguments, choice.shapes, self.cost, self.has_dynamic_sizes, exact_sums, self.random()
        )
        self.plans = [replace(plan, style=plan.style.without(options.skipped)) for plan in plans]

    def choose(self, recipe: Recipe) -> Choice:
        scalars = {a.position: self._scalar(a, recipe) for a in self.arguments if self.is_integer_scalar(a)}
        random = self.random(recipe.turn, recipe.attempt)
        turn = recipe.turn + recipe.attempt
        return self._sizes.choose(
            turn, scalars, random, recipe.caution.equal_sizes, recipe.sizes, recipe.overhangs
        )

    def cost_under(self, choice: Choice) -> int:
        """To be safe, what could not be followed is taken to be as large as the largest size or count."""
        counts = (abs(n) for position, n in choice.scalars.items() if self.arguments[position].usage.steers)
        largest = max([1, *counts, *(choice.solution[axis] for axis in self.axes)])
        shapes = self._sizes.shapes_under(choice, largest)
        return run_cost(self._scope, shapes, shapes.number, largest) + self._cost_of_arguments(choice)

    def _cost_of_arguments(self, choice: Choice) -> int:
        return ELEMENT_COST * sum(
            math.prod(choice.shapes[a.position]) for a in self.arguments if a.usage.is_read
        )

    def draw(self, recipe: Recipe, choice: Choice | None = None) -> tuple[list[Array], str]:
        """The arguments, and a label that tells them from those of other trials."""
        if not {NAN, INFINITY} <= self.specials:
            recipe = recipe.with_style(specials=recipe.plan.style.specials & {ZERO})
        choice, arguments = choice or self.choose(recipe), self.arguments
        if recipe.sizes and any(a.has_narrow_sum for a in arguments):
            # Longer sums need sparser values to stay exact.
            fates = find_fates(self._scope, self._sizes.shapes_under(choice))
            arguments = [argument._replace(fate=fates[argument.position]) for argument in arguments]
        for argument, shape in zip(self.arguments, choice.shapes, strict=True):
            refuse_beyond(self.options.max_bytes, math.prod(shape) * argument.dtype.itemsize, argument.name)
        arrays = [self._array(argument, choice, recipe) for argument in arguments]
        return arrays, self.label(recipe.plan.style.name, arrays)

    def random(self, *keys: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64([self._seed, len(keys), *keys]))

    def is_integer_scalar(self, argument: Argument) -> bool:
        return is_discrete(argument.dtype) and not is_shaped(self._scope.arguments[argument.position])

    def _scalar(self, argument: Argument, recipe: Recipe) -> int:
        """The value that an integer scalar would like; the function's conditions may move it."""
        random = self.random(recipe.turn, recipe.attempt, argument.position)
        planned, tameness = recipe.plan.row.get(argument.position), recipe.caution.tameness
        if planned is not None and (argument.is_flag or tameness < TAMEST - 1):
            return planned
        if argument.usage.is_count and argument.range is None and tameness < 2:
            return several(argument.position, recipe.turn + recipe.attempt)
        return int(draw_integers(argument, (), None, recipe.plan.style, recipe.caution, random))

    def _array(self, argument: Argument, choice: Choice, recipe: Recipe) -> Array:
        position, shape = argument.position, choice.shapes[argument.position]
        if position in choice.scalars:
            return np.array(choice.scalars[position]).astype(argument.dtype)
        if (planned := recipe.plan.row.get(position)) is not None:
            low, high = allowed_integers(argument.type, argument.range)
            return np.full(shape, min(max(planned, low), high), argument.dtype)
        random = self.random(recipe.turn, recipe.attempt, position)
        style, drawn = (recipe.plan.style, shape) if argument.usage.is_read else (FRACTIONS, ())
        if is_discrete(argument.dtype):
            array = draw_integers(
                argument, drawn, self._index_limit(argument, choice), style, recipe.caution, random
            )
        else:
            array = FloatDraw(argument, style, recipe.caution, self._seed, random).array(drawn)
        return as_memory_holds(array, argument.type) if drawn == shape else np.broadcast_to(array, shape)

    def _index_limit(self, argument: Argument, choice: Choice) -> int | None:
        if not argument.usage.indexes:
            return None
        shapes = self._sizes.shapes_under(choice)
        return max(1, min(shapes(value)[axis] for value, axis in argument.usage.indexes))

    def label(self, name: str, arrays: list[Array]) -> str:
        parts = []
        for argument, array in zip(self.arguments, arrays, strict=True):
            type_ = argument.type
            if not argument.usage.is_read:
                continue
            if is_shaped(self._scope.arguments[argument.position]) and not type_.has_static_shape:
                parts.append(f"{argument.name} of shape {show_shape(array.shape)}")
            elif not array.shape and is_discrete(array.dtype):
                parts.append(f"{argument.name} = {str(array.item()).lower()}")
            elif not array.shape:
                parts.append(f"{argument.name} = {array[()]!s}")
        more = ["..."] if len(parts) > _MOST_LABELLED else []
        return ", ".join([name, *parts[:_MOST_LABELLED], *more])


def _defined_specials(scope: Scope) -> frozenset[str]:
    """The special values of which the source says what they give."""
    flags = fast_math_flags(scope)
    if "fast" in flags or any(meaning(op).needs_finite for op in scope.ops):
        return frozenset({ZERO})
    return frozenset({ZERO, *[NAN] * ("nnan" not in flags), *[INFINITY] * ("ninf" not in flags)})


def _check_options(options: InputOptions, count: int) -> None:
    for option, positions in (("--shape", options.shapes), ("--range", options.ranges)):
        for position in positions:
            if not 0 <= position < count:
                raise InputError(f"{option} names argument {position}, but the function takes {count}")
    for low, high in options.ranges.values():
        if not (low <= high and math.isfinite(high - low)):
            raise InputError(
                f"--range needs two finite numbers, the lower one first, not {low:g} and {high:g}"
            )
