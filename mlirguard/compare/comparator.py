"""Compares the compiled code's outputs with the reference's, or with the user's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mlirguard.compare.closeness import Agreement, Allowance, compare_within
from mlirguard.compare.float_freedom import find_freedom
from mlirguard.compare.ladder import Ladder, OpByOp
from mlirguard.compare.mismatch import element_mismatch, plain_mismatch
from mlirguard.compare.noise import OWN_ERRORS
from mlirguard.compare.streams import Comparand, comparands_of, line_up, printed_count
from mlirguard.compare.tally import Conclusion, Tally
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import Evaluator, Output
from mlirguard.ir.formats import bits_of, format_of, is_discrete, show_shape, slabs
from mlirguard.ir.symbols import signature
from mlirguard.ir.types import Array, DType, dtype_of
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.model.scope import Scope
from mlirguard.model.trial import Trial
from mlirguard.results import Finding
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.wording import listed

# (rtol, atol) against another implementation, by significant bits: f64, f32, f16 and bf16.
_PLAIN = {53: (1e-7, 1e-9), 24: (1e-4, 1e-5), 11: (4e-3, 4e-3), 8: (3e-2, 3e-2)}
_MEASURED = "a difference from the expected values that is within measured rounding is none"
_SOURCE, _EXPECTED = "the source gives", "the expected value is"
# The slower evaluations that comparisons have needed, kept for as long as their trial lives.
_LADDERS: WeakKeyDictionary[Trial, Ladder] = WeakKeyDictionary()


class Tolerance(NamedTuple):
    """The user's override of the ladder. If only one of `rtol` and `atol` is given, the other is 0."""

    rtol: float | None = None
    atol: float | None = None
    exact: bool = False

    @property
    def is_given(self) -> bool:
        return self.exact or self.rtol is not None or self.atol is not None


class Comparator:
    """The comparisons of one entry. `conclusion` says what they are worth together."""

    def __init__(
        self, module: Module, entry: str, evaluator: Evaluator, tolerance: Tolerance | None = None
    ) -> None:
        scope = Scope(module, entry)
        self._signature, self._freedom = signature(scope.function), find_freedom(scope)
        self._evaluator, self._tolerance = evaluator, tolerance or Tolerance()
        self._tally = Tally()

    def conclusion(self) -> Conclusion:
        return self._tally.conclusion()

    def compare(
        self,
        trial: Trial,
        outputs: Sequence[Output],
        op_by_op: OpByOp | None = None,
        measured: MeasuredOutputs | None = None,
    ) -> list[Finding]:
        """A finding for each output that no legal rounding of the source explains."""
        if trial not in _LADDERS:
            _LADDERS[trial] = Ladder(trial, trial.evaluator or self._evaluator, self._freedom, measured)
        ladder = _LADDERS[trial]
        comparands, arrays = ladder.comparands, line_up(ladder.comparands, outputs)
        findings = _shape_findings(comparands, arrays, trial.label, _SOURCE)
        if (printed := printed_count(outputs)) != (wanted := printed_count(trial.expected.outputs)):
            last = next((s for s in reversed(comparands) if s.first.kind == "printed"), None)
            message = f"the compiled code printed {printed:,} numbers, but the source prints {wanted:,}"
            findings.append(plain_mismatch(message, trial.label, last.location() if last else None))
        named = [a for s, a in zip(comparands, arrays, strict=True) if s.first.kind != "printed"]
        shapes = [array.shape for array in named if array is not None]
        if findings and len(shapes) == len(named) and ladder.admits_shapes(shapes, printed):
            return _new_aliases(trial, outputs)
        results = {
            n: a for n, a in enumerate(arrays) if a is not None and a.shape == comparands[n].array.shape
        }
        if printed != wanted:
            results = {n: array for n, array in results.items() if comparands[n].first.kind != "printed"}
        untouched = _judge_untouched(ladder, results, trial)
        verdicts, judged, bar = self._judge(
            ladder, {n: a for n, a in results.items() if n not in untouched}, trial, op_by_op
        )
        self._tally.add_run()
        if not trial.is_aimed:
            self._tally.rung = max(self._tally.rung, ladder.rung)
        for number, got in results.items():
            comparand, note = judged[number], bar
            if number in untouched:
                comparand, note = comparands[number], "the source leaves this argument unchanged"
                verdicts[number] = untouched[number]
            if trial.is_aimed:
                self._tally.add_aimed(verdicts[number])
            else:
                self._tally.add(comparand.name, verdicts[number], trial.is_generated, number not in untouched)
            if not got.size and not trial.is_generated:
                self._tally.add_shape()
            if (wrong := verdicts[number].wrong) is not None:
                findings.append(element_mismatch(comparand, got, wrong, trial.label, _SOURCE, note))
        return findings or _new_aliases(trial, outputs)

    def compare_expected(
        self,
        wanted: Sequence[Array],
        outputs: Sequence[Output],
        trial: Trial | None = None,
        measured: MeasuredOutputs | None = None,
    ) -> list[Finding]:
        """`wanted` holds the results, and may go on with the final contents of the memref arguments.

        `measured` is the same, where its own rounding is known.
        """
        named = [output for output in outputs if output.kind != "printed"]
        results = sum(output.kind == "result" for output in named)
        if len(wanted) not in (results, len(named)):
            raise InputError(f"{len(wanted)} arrays are expected, but the function has {results} results")
        known = {(o.kind, o.index): o for o in (trial.expected.outputs if trial else ())}
        expected = []
        for output, array in zip(named, wanted, strict=False):
            source = known.get((output.kind, output.index), output)
            undefined = source.undefined if source.array.shape == array.shape else None
            expected.append(replace(source, array=array, undefined=undefined))
        comparands, label = comparands_of(expected), trial.label if trial else "the given inputs"
        arrays = line_up(comparands, named)
        findings = _shape_findings(comparands, arrays, label, "the expected one has")
        allowance = self._assume(self._fixed_allowance())
        if trial is None:
            self._tally.add_run()
        for number, (comparand, got) in enumerate(zip(comparands, arrays, strict=True)):
            if got is None or got.shape != comparand.array.shape:
                continue
            agreement = compare_within(got, comparand.array, comparand.undefined, allowance)
            bar = _bar(allowance)
            if agreement.wrong is not None and not self._tolerance.is_given:
                if measured:
                    agreement = _within_own_error(got, comparand, allowance, measured, number)
                if agreement.wrong is not None and self._is_rounding(trial, number, comparand.array):
                    agreement.wrong = None
                bar = "rounding does not explain it" if trial or measured else bar
                self._tally.assumptions[_MEASURED] = None
            self._tally.add(comparand.name, agreement, is_generated=False)
            if not got.size:
                self._tally.add_shape()
            if agreement.wrong is not None:
                findings.append(element_mismatch(comparand, got, agreement.wrong, label, _EXPECTED, bar))
        return findings

    def _is_rounding(self, trial: Trial | None, number: int, wanted: Array) -> bool:
        """Whether the expected values lie within the source's own measured rounding."""
        ladder = _LADDERS.get(trial) if trial and not trial.has_user_reference else None
        return ladder is not None and ladder.explains(number, wanted)

    def _judge(
        self, ladder: Ladder, results: dict[int, Array], trial: Trial, op_by_op: OpByOp | None
    ) -> tuple[dict[int, Agreement], list[Comparand], str]:
        """The verdicts, the values that they were reached against, and the bar in words."""
        if not self._tolerance.is_given and not trial.has_user_reference:
            may_round = self._freedom.rounds or self._freedom.only_narrows
            bar = "rounding does not explain it" if may_round else "the source rounds nothing"
            return ladder.judge(results, op_by_op), ladder.comparands, bar
        allowance = self._assume(self._fixed_allowance())

        def against(comparands: list[Comparand]) -> dict[int, Agreement]:
            return {
                n: compare_within(a, comparands[n].array, comparands[n].undefined, allowance)
                for n, a in results.items()
            }

        if not self._tolerance.exact:
            verdicts = against(ladder.comparands)
            if all(agreement.wrong is None for agreement in verdicts.values()):
                return verdicts, ladder.comparands, ""
            if trial.is_aimed:
                # The tolerance was chosen for ordinary values, so what rounding explains passes too.
                open_ = {n: results[n] for n, agreement in verdicts.items() if agreement.wrong is not None}
                return verdicts | ladder.judge(open_), ladder.comparands, _bar(allowance)
        return against(ladder.written), ladder.written, _bar(allowance)

    def _assume(self, allowance: Allowance) -> Allowance:
        """A fixed tolerance is taken on trust, where the ladder's is measured."""
        if allowance.relative or allowance.absolute:
            within = f"rtol {allowance.relative:g}, atol {allowance.absolute:g}"
            self._tally.assumptions[f"floats that differ within {within} count as equal"] = None
        return allowance

    def _fixed_allowance(self) -> Allowance:
        """The user's tolerance, or else the plain one."""
        if not self._tolerance.is_given:
            return self._plain_allowance()
        if self._tolerance.exact:
            return Allowance(signed_zero=True, is_strict=True)
        return Allowance(self._tolerance.rtol or 0.0, self._tolerance.atol or 0.0)

    def _plain_allowance(self) -> Allowance:
        """The loosest tolerance among the entry's types."""
        dtypes: list[DType] = []
        for type_ in (*self._signature.arguments, *self._signature.results):
            try:
                dtypes.append(dtype_of(type_))
            except Unsupported:
                continue
        formats = [format_of(dtype) for dtype in dtypes if not is_discrete(dtype)]
        loosest = min(formats, key=lambda found: found.bits, default=format_of(np.dtype(np.float32)))
        return Allowance(*_PLAIN.get(loosest.bits, (2 * loosest.epsilon, 2 * loosest.epsilon)))


def _bar(allowance: Allowance) -> str:
    if allowance.signed_zero:
        return "equal bits are demanded"
    return f"the tolerance is rtol {allowance.relative:g}, atol {allowance.absolute:g}"


def _within_own_error(
    got: Array, wanted: Comparand, allowance: Allowance, measured: MeasuredOutputs, number: int
) -> Agreement:
    widened = allowance._replace(absolute=allowance.absolute + OWN_ERRORS * measured.error(number))
    overflows = measured.overflows(number)
    unusable = overflows if wanted.undefined is None else overflows | wanted.undefined
    return compare_within(got, wanted.array, unusable, widened)


def _new_aliases(trial: Trial, outputs: Sequence[Output]) -> list[Finding]:
    """The caller may write to a memref result, keep it or free it, so equal contents are not enough."""
    for got, wanted in zip(outputs, trial.expected.outputs, strict=False):
        if wanted.aliases is not None and got.aliases and (new := got.aliases - wanted.aliases):
            message = (
                f"result {got.index} shares its buffer with {listed(sorted(new))}, but the source's does not"
            )
            return [plain_mismatch(message, trial.label, got.location)]
    return []


def _judge_untouched(ladder: Ladder, results: dict[int, Array], trial: Trial) -> dict[int, Agreement]:
    """What the source leaves alone is judged apart: no rounding can excuse a change to it."""
    verdicts = {}
    for number, got in results.items():
        if _is_untouched(comparand := ladder.comparands[number], trial):
            agreement = compare_within(got, comparand.array, comparand.undefined, Allowance(is_strict=True))
            # `x * 7 / 7` writes back what was there, but need not in another rounding.
            if agreement.wrong is None or not ladder.is_moved_by_rounding(number):
                verdicts[number] = agreement
    return verdicts


def _is_untouched(comparand: Comparand, trial: Trial) -> bool:
    if comparand.first.kind != "argument":
        return False
    before, after = trial.arguments[comparand.first.index], comparand.array
    if before is after:
        return True
    if before.shape != after.shape or before.dtype != after.dtype:
        return False
    same = all(np.array_equal(bits_of(before[slab]), bits_of(after[slab])) for slab in slabs(before.shape))
    # A few elements may be written with what they held, by chance, and another rounding would differ.
    return same and before.size > 16


def _shape_findings(
    comparands: Sequence[Comparand], arrays: Sequence[Array | None], label: str, authority: str
) -> list[Finding]:
    findings = []
    for comparand, got in zip(comparands, arrays, strict=True):
        if comparand.first.kind == "printed" or (got is not None and got.shape == comparand.array.shape):
            continue
        found = "is missing" if got is None else f"has the shape {show_shape(got.shape)}"
        message = f"{comparand.name} {found}, but {authority} the shape {show_shape(comparand.array.shape)}"
        findings.append(plain_mismatch(message, label, comparand.location()))
    return findings
