"""Holds a module in TOSA or StableHLO to its specification, where the user's passes get it as written.

Our lowering of it still chooses the inputs and measures the rounding. On each set of inputs the reference
also runs the module as written, and where the two differ by more than rounding, that result is the right one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlirguard.compare.closeness import Allowance, compare_within, typical_magnitude
from mlirguard.compare.float_freedom import Freedom, find_freedom
from mlirguard.compare.ladder import Ladder
from mlirguard.ir.bindings import Module
from mlirguard.ir.builder import is_used
from mlirguard.ir.evaluation import USUAL, Arithmetic, Evaluation, Evaluator, Output
from mlirguard.ir.formats import format_of, is_discrete
from mlirguard.ir.structure import body
from mlirguard.ir.symbols import functions
from mlirguard.ir.types import Array
from mlirguard.model.scope import Scope
from mlirguard.model.trial import Trial
from mlirguard.reference import Reference
from mlirguard.reference.signs import IgnoringSigns
from mlirguard.results import Gap
from mlirguard.support.errors import Unsupported

# Both specifications let a target approximate. A difference within this many units of the last place,
# of the value or of a typical one, convicts no lowering.
_APPROXIMATION, _NARROW_APPROXIMATION = 1024, 8


class Specification:
    def __init__(self, written: Module, lowered: Module, entry: str, max_bytes: int) -> None:
        self.written, self._lowered, self._entry = written, lowered, entry
        # Why some inputs were judged by our lowering alone.
        self.gap: Gap | None = None
        self._reference: Evaluator | None = None
        try:
            if entry not in functions(written):
                raise Unsupported(f"the module as written has no func.func @{entry}")
            self._reference = IgnoringSigns(Reference(written, entry, max_bytes), lowered, entry)
        except Unsupported as error:
            self.gap = error.gap

    @functools.cached_property
    def _freedom(self) -> Freedom:
        return find_freedom(Scope(self._lowered, self._entry))

    def used_arguments(self) -> list[int]:
        """Our lowering may have folded every use of one away, as in `x * 0`, and be wrong in that."""
        arguments = body(functions(self.written)[self._entry]).arguments if self._reference else ()
        return [position for position, argument in enumerate(arguments) if is_used(argument)]

    def applied(self, trial: Trial, lowered: Evaluator) -> Trial:
        """With the outputs that the specification demands. Raises UndefinedBehaviour."""
        if self._reference is None or trial.circumstances is not USUAL:
            return trial
        try:
            own = replace(trial, expected=self._reference(trial.arguments, Arithmetic()))
        except Unsupported as error:
            self.gap = error.gap
            return trial
        ours, theirs = _named(trial.expected), _named(own.expected)
        if [output.array.shape for output in ours] != [output.array.shape for output in theirs]:
            return replace(own, evaluator=self._reference)
        unexplained = Ladder(trial, lowered, self._freedom).judge(_arrays(theirs, ours))
        disputed = {n: found.wrong for n, found in unexplained.items() if found.wrong is not None}
        if not disputed and all(output.undefined is None for output in (*ours, *theirs)):
            return trial
        wrong = self._beyond_doubt(own, ours, disputed) if disputed else {}
        taken, left_open = [], []
        for number, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            taken.append(wrong.get(number, np.False_) | _open(our))
            left_open.append(_open(their) | (disputed.get(number, np.False_) & ~taken[-1]))
        corrected = _Corrected(lowered, self._reference, taken, left_open)
        return replace(trial, expected=corrected.merged(trial.expected, own.expected), evaluator=corrected)

    def _beyond_doubt(self, own: Trial, ours: list[Output], disputed: dict[int, Array]) -> dict[int, Array]:
        """Where the specification's own rounding does not explain our lowering's result either."""
        assert self._reference is not None
        theirs, wrong = _named(own.expected), {}
        ladder = Ladder(own, self._reference, self._freedom)
        for number, found in ladder.judge({n: _arrays(ours, theirs)[n] for n in disputed}).items():
            wanted = theirs[number].array
            far = compare_within(ours[number].array, wanted, None, _approximation(wanted)).wrong
            if found.wrong is not None and far is not None:
                wrong[number] = disputed[number] & found.wrong & far
        return wrong


class _Corrected:
    """Our lowering's outputs, with some elements taken from the specification and some left open."""

    def __init__(
        self, lowered: Evaluator, specified: Evaluator, taken: list[Array], left_open: list[Array]
    ) -> None:
        self._lowered, self._specified, self._taken, self._open = lowered, specified, taken, left_open

    def __call__(self, arguments: Sequence[Array], arithmetic: Arithmetic) -> Evaluation:
        ours = self._lowered(arguments, arithmetic)
        is_needed = any(mask.any() for mask in self._taken)
        return self.merged(ours, self._specified(arguments, arithmetic) if is_needed else ours)

    def merged(self, ours: Evaluation, theirs: Evaluation) -> Evaluation:
        outputs = list(ours.outputs)
        for number, (our, their) in enumerate(zip(_named(ours), _named(theirs), strict=True)):
            taken = self._taken[number]
            if our.array.shape == their.array.shape == taken.shape:
                is_open = self._open[number] | np.where(taken, _open(their), _open(our))
                array = np.where(taken, their.array.astype(our.array.dtype), our.array)
                outputs[number] = replace(our, array=array, undefined=is_open if is_open.any() else None)
        return replace(ours, outputs=outputs)


def tamed(arguments: Sequence[Array]) -> Iterator[list[Array]]:
    """With integers that make better indices: distinct along a row, then 0 or 1, then 0."""
    changes: list[Callable[[Array], Array]] = [
        lambda x: np.indices(x.shape)[-1] if x.ndim else x % 2,
        lambda x: x % 2,
        np.zeros_like,
    ]
    for change in changes:
        yield [np.array(change(x), x.dtype) if x.dtype.kind in "iu" else x for x in arguments]


def _named(evaluation: Evaluation) -> list[Output]:
    return [output for output in evaluation.outputs if output.kind != "printed"]


def _open(output: Output) -> Array:
    return np.zeros(output.array.shape, np.bool_) if output.undefined is None else output.undefined


def _arrays(outputs: list[Output], others: list[Output]) -> dict[int, Array]:
    """An element that is left open agrees with anything."""
    pairs = enumerate(zip(outputs, others, strict=True))
    return {n: np.where(_open(output), other.array, output.array) for n, (output, other) in pairs}


def _approximation(wanted: Array) -> Allowance:
    if is_discrete(wanted.dtype):
        return Allowance()
    own = format_of(wanted.dtype)
    relative = (_NARROW_APPROXIMATION if own.is_narrow else _APPROXIMATION) * own.epsilon
    return Allowance(relative, relative * typical_magnitude(wanted))
