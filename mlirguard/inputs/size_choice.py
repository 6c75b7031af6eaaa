"""Chooses the arguments' dynamic sizes and integer scalars, so that they fit together."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import mlirguard.inputs.dialects  # noqa: F401 (enters the rules)
from mlirguard import ops
from mlirguard.inputs.options import InputOptions
from mlirguard.inputs.sizes.demands import Demands, Shape
from mlirguard.inputs.sizes.solver import Expression, System, Term
from mlirguard.ir.bindings import Type, Value, ir
from mlirguard.ir.formats import fits, integer_range, is_discrete, show_shape
from mlirguard.ir.structure import body, uses_of
from mlirguard.ir.types import dtype_of, element_type, shape_of
from mlirguard.model.scope import Scope, constant_number, is_shaped
from mlirguard.results import GapKind
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

# A row a trial, a column an unknown. Mostly odd, and unequal, so that no two axes can be confused.
_PREFERRED = ((5, 7, 3, 11, 9), (7, 3, 9, 5, 13), (3, 9, 5, 7, 11), (1, 6, 4, 8, 2), (37, 19, 67, 21, 35))
# Above every ordinary count, so that a count serves as an index.
_EQUAL = (9, 11, 8)
_ELEMENTS_WANTED = 1 << 13
_LARGEST_SIZE = 1 << 20
_GUESSED_SIZE = 8
_DEFAULT_RANK = 2
# The solver computes in i64.
_LEAST, _GREATEST = -(1 << 63), (1 << 63) - 1


class Choice(NamedTuple):
    """Each argument's shape, and the value of each integer scalar by position."""

    shapes: list[tuple[int, ...]]
    scalars: dict[int, int]
    # The value of every unknown, in the solver's order.
    solution: list[int]


def allowed_integers(type_: Type, given: tuple[float, float] | None) -> tuple[int, int]:
    low, high = integer_range(type_)
    if given is not None:
        low, high = math.ceil(max(low, given[0])), math.floor(min(high, given[1]))
        if low > high:
            raise InputError(f"--range {given[0]:g} to {given[1]:g} holds no value of {element_type(type_)}")
    return low, high


class Sizes:
    def __init__(self, scope: Scope, options: InputOptions) -> None:
        self._system = System()
        self._demands = Demands(scope, self._system)
        self._shapes: list[Shape] = []
        # For each unknown: its argument, and whether it is that argument's value or one of its sizes.
        self._unknowns: dict[Term, tuple[int, bool]] = {}
        for position, argument in enumerate(scope.arguments):
            declared = _declared_shape(argument, position, options.shapes.get(position))
            self._shapes.append(
                [self._unknown(position, 0, _LARGEST_SIZE) if s is None else s for s in declared]
            )
            if is_shaped(argument):
                self._demands.shapes[argument] = self._shapes[-1]
            elif is_discrete(dtype_of(argument.type)):
                low, high = allowed_integers(argument.type, options.ranges.get(position))
                self._demands.numbers[argument] = self._unknown(position, low, min(high, _GREATEST), True)
        if self._unknowns or options.shapes:
            self._demands.run(body(scope.function))

    @property
    def are_dynamic(self) -> bool:
        return not all(is_scalar for _, is_scalar in self._unknowns.values())

    @property
    def axes(self) -> list[int]:
        """The dynamic sizes that can be chosen apart."""
        return self._system.free_sizes()

    def choose(
        self,
        turn: int,
        scalars: Mapping[int, int],
        random: np.random.Generator,
        equal: bool = False,
        sizes: Sequence[int | None] | None = None,
        overhangs: bool = False,
    ) -> Choice:
        """Sizes that differ from turn to turn, and `scalars` as far as the function allows them.

        `sizes` asks for others, one for each of `axes`.
        """
        row, preferred = _PREFERRED[turn % len(_PREFERRED)], []
        for number, (position, is_scalar) in enumerate(self._unknowns.values()):
            if is_scalar:
                preferred.append(min(max(scalars[position], _LEAST), _GREATEST))
            elif equal:
                preferred.append(_EQUAL[turn % len(_EQUAL)])
            else:
                size = row[(number + turn // len(_PREFERRED)) % len(row)]
                preferred.append(min(size, self._largest(position) + 2 * (number % 2)))
        for number, wanted in zip(self.axes, sizes or (), strict=False):
            preferred[number] = preferred[number] if wanted is None else wanted
        is_empty = sizes is not None and 0 in (*sizes, *scalars.values())
        solution = self._system.solve(preferred, random, is_empty, overhangs) if preferred else []
        values = dict(zip(self._unknowns, solution, strict=True))
        shapes = [
            tuple(values[s] if isinstance(s, Term) else s or 0 for s in shape) for shape in self._shapes
        ]
        chosen = {
            position: values[term] for term, (position, is_scalar) in self._unknowns.items() if is_scalar
        }
        return Choice(shapes, chosen, solution)

    def shapes_under(self, choice: Choice, guess: int = _GUESSED_SIZE) -> Shapes:
        return Shapes(
            self._demands.shapes, self._demands.numbers, self._system.evaluate(choice.solution), guess
        )

    def _unknown(self, position: int, low: int, high: int, is_scalar: bool = False) -> Term:
        term = self._system.unknown(low, high, is_scalar)
        self._unknowns[term] = (position, is_scalar)
        return term

    def _largest(self, position: int) -> int:
        """An odd size for an argument's dynamic axes that keeps it small."""
        shape = self._shapes[position]
        static = math.prod(size for size in shape if isinstance(size, int))
        dynamic = sum(isinstance(size, Term) for size in shape)
        return max(3, int((_ELEMENTS_WANTED / max(static, 1)) ** (1 / dynamic)) | 1)


@dataclass(frozen=True)
class Shapes:
    """The shape of any value in the function, with a guess for each size that was not followed."""

    symbolic: Mapping[Value, Shape]
    numbers: Mapping[Value, Expression]
    values: Mapping[Term, int]
    guess: int

    def number(self, value: Value) -> int | None:
        """An integer, if it was followed. Inside a loop, it is that of the last iteration."""
        found = self.numbers.get(value, constant_number(value))
        return self.values[found] if isinstance(found, Term) else None if found is None else int(found)

    def __call__(self, value: Value) -> tuple[int, ...]:
        shape = self.symbolic.get(value)
        if shape is None:
            shape = list(shape_of(value.type)) if is_shaped(value) and value.type.has_rank else []
        return tuple(
            self.guess if s is None else s if isinstance(s, int) else max(0, self.values[s]) for s in shape
        )


def _declared_shape(argument: Value, position: int, given: tuple[int, ...] | None) -> tuple[int | None, ...]:
    type_ = argument.type
    if isinstance(type_, ir.VectorType) and type_.scalable:
        raise Unsupported(
            f"no input can be made for argument {position}, the scalable {type_}", GapKind.NO_VALID_INPUTS
        )
    if given is None:
        return _shape_of_cast(argument) if is_shaped(argument) and not type_.has_rank else shape_of(type_)
    if not fits(given, type_) or min(given, default=0) < 0:
        raise InputError(f"--shape {show_shape(given)} does not fit argument {position}, a {type_}")
    return given


def _shape_of_cast(unranked: Value) -> tuple[int | None, ...]:
    for op, _ in uses_of(unranked):
        if ops.facts(op.name).view is ops.View.WHOLE and op.results[0].type.has_rank:
            return shape_of(op.results[0].type)
    return (None,) * _DEFAULT_RANK
