"""Holds the pipeline's output to its own claims, by interpreting it where the source is defined.

Compiled code cannot show this: it often gives the right value until an optimizer relies on the claim.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.bindings import Module, Op, walk
from mlirguard.ir.evaluation import Arithmetic, Output, UndefinedBehaviour
from mlirguard.ir.formats import is_discrete
from mlirguard.ir.locations import locate
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array
from mlirguard.jit.calling.signature import Origin, find_convention
from mlirguard.model.calls import CallGraph
from mlirguard.model.trial import Trial
from mlirguard.ops.promises import Promise, promise_of
from mlirguard.reference import Reference
from mlirguard.reference.audit import Audit, FalseClaim
from mlirguard.results import Finding, Gap, GapKind, Location, Note, Rule, Stage
from mlirguard.support.errors import InputError, Unsupported

_UNCHECKED = "the flags, alignments and slices in the pipeline's output also hold where they were not checked"
_LOWERED = "the ops of the LLVM dialect have no false flag or alignment"
_ALIGNED_ARGUMENTS = "the caller aligns the memref arguments as the compiled code claims"
# Ops to interpret for one entry: for a kind of promise that the source never makes, for one that it does,
# and for the routine ones alone. One run may take up to half of them.
_OPS_FOR_NEW, _OPS_FOR_KEPT, _OPS_FOR_ROUTINE = 200_000, 20_000, 1_500
# What a run costs before its first op, and how much data costs as much as an op.
_OPS_A_RUN, _BYTES_AN_OP = 10, 4096
_MALLOC_ALIGNMENT = 16
_MOST_SUSPECTS = 16
_FINITE = (Promise.FINITE, Promise.LOOSELY_FINITE)

_Outputs = dict[tuple[str, int], Output]
_Heeds = Callable[[Op], bool]


class _Outcome(NamedTuple):
    """`outputs` are in the source's terms. There are none if the run met `fault`."""

    audit: Audit
    outputs: _Outputs
    fault: UndefinedBehaviour | None


class Auditor:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._output = subject, subject.form.as_left
        self.assumptions: dict[str, None] = {}
        self._spent = 0
        self._last: Callable[[], Trial | None] = lambda: None
        # No run is begun on as many bytes as one that did not end.
        self._too_many_bytes = np.inf

    def findings(self, trial: Trial) -> list[Finding]:
        if self._subject.form.lowered or self._output.contents.uses("llvm"):
            self.assumptions[_LOWERED] = None
        if not self._promises or self._last() is trial:
            return []
        self._last = weakref.ref(trial)
        size = sum(a.nbytes for a in (*trial.arguments, *(o.array for o in trial.expected.outputs)))
        outlay = _OPS_A_RUN + (size + len(self._output.bytecode)) // _BYTES_AN_OP
        is_owed = self._budget == _OPS_FOR_NEW and not self._spent
        if size >= self._too_many_bytes or (self._spent + outlay > self._budget and not is_owed):
            self.assumptions[f"{_UNCHECKED}: on inputs too large or too many to interpret"] = None
            return []
        self._spent += outlay
        try:
            with self._subject.watch.step("reference"):
                return self._examine(trial, max(self._budget - self._spent, self._budget // 2) // 2)
        except (Unsupported, InputError) as error:
            is_long = isinstance(error, Unsupported) and error.gap.kind == GapKind.LIMIT
            self._too_many_bytes = size if is_long else 0
            why = "on inputs too large or too many to interpret" if is_long else error
            self.assumptions[f"{_UNCHECKED}: {why}"] = None
            return []

    def shows(self, trial: Trial) -> bool | Gap:
        """For blame, which asks about one run."""
        try:
            return bool(self._promises and self._examine(trial, _OPS_FOR_NEW))
        except Unsupported as error:
            return error.gap
        except InputError as error:
            return Gap(GapKind.UNSUPPORTED, str(error))

    # ---- How much to spend ----

    @functools.cached_property
    def _promises(self) -> set[Promise]:
        subject = self._subject
        if subject.is_source or self._output.bytecode == subject.source.bytecode:
            return set()
        return _promises_in(self._output.module, subject.entry)

    @functools.cached_property
    def _promises_of_source(self) -> set[Promise]:
        return _promises_in(self._subject.source.module, self._subject.entry)

    @functools.cached_property
    def _budget(self) -> int:
        if not (rare := self._promises - {Promise.ROUTINE}):
            return _OPS_FOR_ROUTINE
        return _OPS_FOR_KEPT if rare <= self._promises_of_source else _OPS_FOR_NEW

    # ---- Judging ----

    def _examine(self, trial: Trial, most_ops: int) -> list[Finding]:
        # A legal reordering may overflow on extreme values, where the source's order does not.
        is_lenient = trial.is_aimed and (
            Promise.LOOSELY_FINITE in self._promises_of_source
            or (Promise.FINITE in self._promises_of_source and trial.expected.longest_sum > 0)
        )
        outcome = self._run_output(
            trial, most_ops, lambda op: not is_lenient or promise_of(op) not in _FINITE
        )
        if outcome.audit.trusts_the_caller:
            self.assumptions[_ALIGNED_ARGUMENTS] = None
        is_false = isinstance(outcome.fault, FalseClaim)
        if not is_false and not (outcome.audit.poisoners and _harm(outcome, _by_key(trial.expected.outputs))):
            return []
        # The trial's own run took each buffer to be as aligned as anything claims.
        source = self._run(self._source, trial, trial.arguments, self._audit(_OPS_FOR_NEW))
        if source.fault is not None:
            return []
        if outcome.fault is not None and is_false:
            message = f"{outcome.fault}, on inputs for which the source is defined"
            return [_finding(message, outcome.fault.location, trial)]
        return self._poison(trial, most_ops, outcome, source.outputs)

    def _poison(self, trial: Trial, most_ops: int, outcome: _Outcome, wanted: _Outputs) -> list[Finding]:
        """Only what goes away without poison counts: fresh memory and fast-math leave values open too."""
        clean = self._run_output(trial, most_ops, lambda _: False)
        if clean.fault is not None or not (harm := _harm(outcome, wanted, clean.outputs)):
            return []
        suspects = outcome.audit.poisoners
        culprit = next(iter(suspects))
        for suspect in list(suspects)[:_MOST_SUSPECTS] if len(suspects) > 1 else ():
            if alone := _harm(self._run_output(trial, most_ops, suspect.__eq__), wanted, clean.outputs):
                culprit, harm = suspect, alone
                break
        return [_finding(f"{culprit.name} {suspects[culprit]}, and {harm}", locate(culprit), trial)]

    # ---- Running ----

    def _audit(self, most_ops: int, heeds: _Heeds = lambda _: True) -> Audit:
        options = self._subject.options
        # Nothing says what the user's own allocator aligns to.
        alignment = None if options.runtime_lib or options.alloc_op else _MALLOC_ALIGNMENT
        return Audit(most_ops, heeds, alignment, knows_layouts=not options.arg_strides)

    def _reference(self, module: Module) -> Reference:
        subject = self._subject
        return Reference(module, subject.entry, subject.options.max_tensor_bytes, audit=Audit(0))

    @functools.cached_property
    def _source(self) -> Reference:
        return self._reference(self._subject.source.module)

    @functools.cached_property
    def _compiled(self) -> Reference:
        return self._reference(self._output.module)

    @functools.cached_property
    def _origins(self) -> tuple[Origin, ...]:
        module, entry, source = self._output.module, self._subject.entry, self._subject.oracle().signature
        if signature(functions(module)[entry]) == source:
            return tuple(Origin("result", position) for position in range(len(source.results)))
        return find_convention(source, module, None, entry, self._subject.source.module).results

    def _run_output(self, trial: Trial, most_ops: int, heeds: _Heeds) -> _Outcome:
        results = [output.array for output in trial.expected.outputs if output.kind == "result"]
        out_parameters = [
            np.zeros_like(result)
            for result, (kind, position) in zip(results, self._origins, strict=True)
            if kind == "argument" and position >= len(trial.arguments)
        ]
        audit = self._audit(most_ops, heeds)
        try:
            outcome = self._run(self._compiled, trial, [*trial.arguments, *out_parameters], audit)
        finally:
            self._spent += most_ops - audit.ops_left
        if outcome.fault is None:
            outputs = outcome.outputs
            outputs |= {("result", index): outputs[origin] for index, origin in enumerate(self._origins)}
        return outcome

    @staticmethod
    def _run(reference: Reference, trial: Trial, arguments: list[Array], audit: Audit) -> _Outcome:
        circumstances = trial.circumstances
        if (earlier := circumstances.earlier) is not None and len(arguments) > len(trial.arguments):
            # The out-parameters fit these arguments, so the earlier call gets them too.
            circumstances = circumstances._replace(earlier=earlier._replace(arguments=arguments))
        try:
            evaluation = reference.audited(audit)(arguments, Arithmetic(), None, circumstances)
            return _Outcome(audit, _by_key(evaluation.outputs), None)
        except UndefinedBehaviour as fault:
            return _Outcome(audit, {}, fault)


def _finding(message: str, location: Location | None, trial: Trial) -> Finding:
    return Finding(Rule.BROKEN_PROMISE, Stage.EXECUTE, message, location, (Note(f"on {trial.label}"),))


def _promises_in(module: Module, entry: str) -> set[Promise]:
    graph = CallGraph(functions(module))
    if entry not in graph.functions:
        return set()
    inside = (op for name in graph.reachable([entry]) for op in walk(graph.functions[name]))
    return set(filter(None, map(promise_of, inside)))


def _by_key(outputs: list[Output]) -> _Outputs:
    return {(output.kind, output.index): output for output in outputs}


def _harm(outcome: _Outcome, wanted: _Outputs, *also_open: _Outputs) -> str | None:
    """What poison did in `outcome`, leaving out the elements that are open in the other runs."""
    if outcome.fault is not None:
        is_poison = outcome.fault.kind in ("undefined-value", "undefined-dividend")
        return f"because of that poison {outcome.fault}" if is_poison else None
    # Approximations of exp convert their exponent even if it is NaN, and then give NaN whatever that was.
    only_converts = set(map(promise_of, outcome.audit.poisoners)) == {Promise.FITS}
    for key, output in wanted.items():
        got = outcome.outputs.get(key)
        if got is None or got.undefined is None or got.array.shape != output.array.shape:
            continue
        poison = got.undefined
        for mask in _masks(key, poison.shape, wanted, *also_open):
            poison = poison & ~mask
        if only_converts and not is_discrete(output.array.dtype):
            poison = poison & ~(np.isnan(output.array) & np.isnan(got.array))
        if poison.any():
            index = tuple(map(int, np.unravel_index(np.argmax(poison), poison.shape)))
            name = "a printed value" if output.kind == "printed" else f"{output.kind} {output.index}"
            where = f" at {list(index)}" if index else ""
            return f"that poison reaches {name}{where}, where the source gives {output.array[index]}"
    return None


def _masks(key: tuple[str, int], shape: tuple[int, ...], *runs: _Outputs) -> Iterator[Array]:
    masks = (outputs[key].undefined for outputs in runs if key in outputs)
    return (mask for mask in masks if mask is not None and mask.shape == shape)
