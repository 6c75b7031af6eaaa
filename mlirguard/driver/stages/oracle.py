"""What an entry should compute, and on which inputs."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mlirguard import inputs, plugins, reference
from mlirguard.compare import Comparator, Tolerance
from mlirguard.driver.options import Options
from mlirguard.ir.bindings import Module, Type, Value
from mlirguard.ir.evaluation import Arithmetic, Circumstances, Evaluation, Evaluator, LaneEvaluator
from mlirguard.ir.structure import body
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array
from mlirguard.model.trial import Trial
from mlirguard.reference.overlaps import OverlapAudit
from mlirguard.support.errors import InputError, Unsupported


class Oracle:
    """Nothing is computed until it is asked for; Unsupported then says that the source cannot be."""

    def __init__(self, source: Module, entry: str, options: Options) -> None:
        self.source, self._entry, self._options = source, entry, options
        self.function = functions(source)[entry]
        self.signature = signature(self.function)
        self.tolerance = Tolerance(options.rtol, options.atol, options.exact)
        count = len(self.signature.arguments)
        for position in (*options.shape, *options.range, *options.arg_strides):
            if not 0 <= position < count:
                raise InputError(f"no argument {position}: @{entry} has {count}, counted from 0")
        inputs.refuse_huge_tensors(source, entry, options.max_tensor_bytes)
        arguments = list(body(self.function).arguments)
        self.given = self._arrays(options.inputs, self.signature.arguments, "argument", arguments)
        self.expected = self._arrays(options.expect, self.signature.results, "result")
        if self.expected is not None and self.given is None and self.signature.arguments:
            raise InputError("--expect needs the --inputs that it belongs to")
        self._generation = inputs.InputOptions(
            options.seed, options.shape, options.range, options.max_tensor_bytes, options.skip_inputs
        )

    def new_comparator(self) -> Comparator:
        # The interpreter may not know every op, and expected outputs can be compared without it.
        evaluator = self.evaluator if self._options.reference else self.evaluate
        return Comparator(self.source, self._entry, evaluator, self.tolerance)

    @property
    def chooses_inputs(self) -> bool:
        """False if the inputs are the user's or there are none; then no fault is due to our choice."""
        return self.given is None and bool(self.signature.arguments)

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        if self._options.reference:
            return reference.user_reference(plugins.load_function(self._options.reference), self.signature)
        return reference.Reference(self.source, self._entry, max_bytes=self._options.max_tensor_bytes)

    def evaluate(self, arguments: Sequence[Array], arithmetic: Arithmetic) -> Evaluation:
        return self.evaluator(arguments, arithmetic)

    def under(self, circumstances: Circumstances, trial: Trial) -> Trial:
        """The same arguments, and what the source gives now. The user's own function cannot tell."""
        if not isinstance(self.evaluator, reference.Reference):
            return replace(trial, circumstances=circumstances)
        evaluator = functools.partial(self.evaluator, circumstances=circumstances)
        listener = OverlapAudit().listener if circumstances.overlap else None
        expected = evaluator(trial.arguments, Arithmetic(), listener)
        return replace(trial, expected=expected, circumstances=circumstances, evaluator=evaluator)

    def trials(
        self, compiled: Module | None = None, lowered: Module | None = None, read: Collection[int] = ()
    ) -> Iterator[Trial]:
        if self.given is not None:
            yield inputs.given_trial(self.given, self.evaluator)
            return
        target = None
        if compiled is not None:
            target = inputs.Target(compiled, lowered, functools.partial(self._in_lanes, compiled))
        options = replace(self._generation, read=read)
        yield from inputs.generate_trials(self.source, self._entry, self.evaluator, options, target)

    def _in_lanes(self, compiled: Module) -> tuple[LaneEvaluator, LaneEvaluator] | None:
        if signature(functions(compiled)[self._entry]) != self.signature:
            return None
        try:
            before, after = (reference.Reference(each, self._entry) for each in (self.source, compiled))
        except Unsupported:
            return None
        return (before.in_lanes, after.in_lanes) if before.fits_lanes() and after.fits_lanes() else None

    def any_arguments(self) -> list[Array]:
        """Inputs that the reference has not vouched for."""
        if self.given is not None:
            return self.given
        return inputs.generate_arguments(self.source, self._entry, self._generation)

    def _arrays(
        self,
        given: str | Sequence[Any] | None,
        types: Sequence[Type],
        what: str,
        values: Sequence[Value] = (),
    ) -> list[Array] | None:
        if given is None:
            return None
        from mlirguard.inputs.data_files import conform_arrays, load_arrays

        if isinstance(given, str):
            return load_arrays(given, types, what, values=values, max_bytes=self._options.max_tensor_bytes)
        return conform_arrays(given, types, what)
