"""Judges one trial's results, going to slower and more lenient rungs only for what is still open."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from mlirguard.compare.closeness import Agreement, Allowance, compare_within, tight_allowance
from mlirguard.compare.float_freedom import Freedom
from mlirguard.compare.noise import Noise, resolution_if_as_close, rounds_alike
from mlirguard.compare.streams import Comparand, comparands_of, line_up, printed_count
from mlirguard.ir.evaluation import Arithmetic, Evaluator, UndefinedBehaviour
from mlirguard.ir.formats import NARROW_BITS, is_discrete
from mlirguard.ir.types import Array
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.model.trial import Trial

# After how many jittered runs the results are judged.
_ROUNDS = (4, 8, 16, 32, 64)
# While a trial's runs have taken less work than this, more of them cost nothing that matters.
_CHEAP_WORK = 10**9
# From this much work in one run, the jittered runs would take minutes.
_COSTLY_WORK = 10**10
# In f32, a shorter sum has no bias that jitter would not cover, and the written order can be spared.
_BIASED_TERMS = 1 << 14
_HOPELESS_COUNT = 32
_AMPLIFIED = 4.0
# On rows that are all alike, errors add up and do not average out. The faults that they aim at are gross.
_AIMED_SLACK = 4.0

# If each op on the way to the results is right on the compiled code's own operands: how sharply that shows.
OpByOp = Callable[[], float | None]


class Ladder:
    """Keeps the slower evaluations of a trial, so that a second run on the same inputs reuses them."""

    def __init__(
        self, trial: Trial, evaluator: Evaluator, freedom: Freedom, measured: MeasuredOutputs | None = None
    ) -> None:
        self._arguments, self._expected = trial.arguments, trial.expected
        self._is_aimed = trial.is_aimed
        self._evaluator, self._freedom, self._measured = evaluator, freedom, measured
        self.comparands = comparands_of(trial.expected.outputs)
        self._noise: dict[int, Noise] = {}
        self._runs = 0
        # The highest rung that the last verdict needed.
        self.rung = 1

    @functools.cached_property
    def written(self) -> list[Comparand]:
        """The results in the source's own order."""
        if not self._expected.longest_sum:
            return self.comparands
        found = self._evaluate(Arithmetic(order="written"))
        return [other or own for other, own in zip(found, self.comparands, strict=True)]

    def judge(self, results: Mapping[int, Array], op_by_op: OpByOp | None = None) -> dict[int, Agreement]:
        """`results` has an array of the right shape for some of the comparands, by position."""
        self.rung, longest = 1, self._expected.longest_sum
        verdicts = {n: self._compare(got, self.comparands[n], longest) for n, got in results.items()}
        if not self._freedom.rounds:
            return verdicts
        if longest and op_by_op and self._unsettled(verdicts) and (resolution := op_by_op()):
            for number in self._unsettled(verdicts):
                if self.comparands[number].first.kind == "result":
                    verdicts[number] = replace(verdicts[number], wrong=None, resolution=resolution)
        if longest and self._unsettled(verdicts) and self._needs_written():
            self.rung = 2
            for number in self._unsettled(verdicts):
                verdicts[number] = self._compare(results[number], self.written[number], 0)
        if self._expected.work >= _COSTLY_WORK and self._freedom.fewest_bits > NARROW_BITS:
            for number in self._unsettled(verdicts):
                verdicts[number] = self._against_wide(number, results[number], verdicts[number])
        if unsettled := self._unsettled(verdicts):
            self.rung = 3
            verdicts |= self._against_noise({number: results[number] for number in unsettled})
        return verdicts

    def explains(self, number: int, other: Array) -> bool:
        """Whether another implementation, which rounds at other points, may well have given this."""
        if not self._freedom.rounds or other.shape != self.comparands[number].array.shape:
            return False
        return self._against_noise({number: other}, is_lenient=True)[number].wrong is None

    def admits_shapes(self, shapes: list[tuple[int, ...]], printed: int) -> bool:
        """Whether rounding alone can give these shapes, as when a comparison selects the elements."""
        if not self._freedom.rounds:
            return False
        modes = [
            Arithmetic(order="written"),
            Arithmetic(wide=True),
            *(Arithmetic(jitter=n, jitter_scale=_AMPLIFIED) for n in range(8)),
        ]
        own = [comparand.array.shape for comparand in self.comparands if comparand.first.kind != "printed"]
        for mode in modes:
            try:
                outputs = self._evaluator(self._arguments, mode).outputs
            except UndefinedBehaviour:
                continue
            found = [output.array.shape for output in outputs if output.kind != "printed"]
            moved = [n for n, (a, b) in enumerate(zip(found, own, strict=True)) if a != b]
            wanted = [n for n, (a, b) in enumerate(zip(shapes, own, strict=True)) if a != b]
            count = printed_count(self._expected.outputs)
            if set(wanted) <= set(moved) and (printed == count or printed_count(outputs) != count):
                return True
        return False

    def is_moved_by_rounding(self, number: int) -> bool:
        """Whether a jittered run gives the comparand `number` other values."""
        if not self._freedom.rounds or (other := self._jittered[number]) is None:
            return False
        own = self.comparands[number]
        return compare_within(other.array, own.array, own.undefined, Allowance()).wrong is not None

    @functools.cached_property
    def _wide(self) -> list[Comparand | None]:
        return self._evaluate(Arithmetic(wide=True))

    @functools.cached_property
    def _jittered(self) -> list[Comparand | None]:
        return self._evaluate(Arithmetic(jitter=1))

    @staticmethod
    def _unsettled(verdicts: Mapping[int, Agreement]) -> list[int]:
        return [number for number, agreement in verdicts.items() if agreement.wrong is not None]

    def _needs_written(self) -> bool:
        small = max(array.size for array in (*self._arguments, *(s.array for s in self.comparands))) < 1 << 16
        return (
            small or self._freedom.fewest_bits <= NARROW_BITS or self._expected.longest_sum >= _BIASED_TERMS
        )

    def _allowance(self, comparand: Comparand, longest_sum: int) -> Allowance:
        signed_zero = self._freedom.fixes_sign_of_zero and comparand.first.kind != "printed"
        if not self._freedom.rounds:
            return Allowance(signed_zero=signed_zero)
        allowance = tight_allowance(comparand.array, comparand.undefined, longest_sum, signed_zero)
        if not self._is_aimed:
            return allowance
        absolute = allowance.absolute + allowance.relative * self._freedom.is_loose
        return Allowance(allowance.relative, absolute, signed_zero)

    def _compare(self, got: Array, comparand: Comparand, longest_sum: int) -> Agreement:
        return compare_within(
            got, comparand.array, comparand.undefined, self._allowance(comparand, longest_sum)
        )

    def _evaluate(self, arithmetic: Arithmetic) -> list[Comparand | None]:
        """Another correct result for each comparand; None where rounding led to another shape, or to none."""
        try:
            outputs = self._evaluator(self._arguments, arithmetic).outputs
        except UndefinedBehaviour:
            return [None] * len(self.comparands)
        masks: dict[tuple[str, int], Array | None] = {
            (o.kind, o.index): o.undefined for o in outputs if o.kind != "printed"
        }
        same_count = printed_count(outputs) == printed_count(self._expected.outputs)
        found: list[Comparand | None] = []
        for own, array in zip(
            self.comparands, line_up(self.comparands, outputs, arithmetic.wide), strict=True
        ):
            if (
                array is None
                or array.shape != own.array.shape
                or (own.first.kind == "printed" and not same_count)
            ):
                found.append(None)
                continue
            mask = masks.get((own.first.kind, own.first.index), own.undefined)
            found.append(
                Comparand(
                    own.parts, array, None if mask is None else np.broadcast_to(mask, array.shape), own.start
                )
            )
        return found

    def _against_wide(self, number: int, got: Array, verdict: Agreement) -> Agreement:
        self.rung, own = 3, self.comparands[number]
        if own.undefined is not None or is_discrete(got.dtype):
            return verdict
        for wide in self._in_f64(number):
            if (resolution := resolution_if_as_close(got, own.array, wide)) is not None:
                return replace(
                    verdict, wrong=None, resolution=max(resolution, verdict.resolution), is_noisy=True
                )
        return verdict

    def _in_f64(self, number: int) -> Iterator[Array]:
        """Eager's f64 run is far quicker than ours, so it is tried first."""
        own, measured = self.comparands[number].array, self._measured
        if (
            measured
            and number < len(measured)
            and rounds_alike(own, measured[number], measured.wider(number))
        ):
            yield measured.wider(number)
        if (ours := self._wide[number]) is not None:
            yield ours.array

    def _against_noise(self, results: Mapping[int, Array], is_lenient: bool = False) -> dict[int, Agreement]:
        if not results.keys() <= self._noise.keys():
            self._start_noise([*self._noise, *results])
        allowances = {n: self._allowance(self.comparands[n], self._expected.longest_sum) for n in results}
        before, slack = None, _AIMED_SLACK if self._is_aimed or is_lenient else 1.0
        for runs in (runs for runs in _ROUNDS if runs >= self._runs):
            self._sample(runs)
            work = runs * self._expected.work
            is_cheap = work < _CHEAP_WORK / 2
            # More runs narrow the bound, which an aimed trial does not need.
            if runs == _ROUNDS[0] and not self._is_aimed and work < _CHEAP_WORK / 4:
                continue
            verdicts = {n: self._noise[n].judge(got, allowances[n], slack) for n, got in results.items()}
            wrong = sum(int(np.count_nonzero(v.wrong)) for v in verdicts.values() if v.wrong is not None)
            # A result that hangs on a rare tie needs many runs to show it. A real fault does not shrink.
            is_hopeless = before is not None and wrong >= before and (wrong >= _HOPELESS_COUNT or runs >= 32)
            if not wrong or (is_hopeless and (not is_cheap or runs >= 32)):
                break
            before = wrong
        return verdicts

    def _start_noise(self, numbers: list[int]) -> None:
        self._noise, self._runs = {}, 0
        for number in numbers:
            comparand, center = self.comparands[number], self._wide[number]
            noise = Noise(comparand.array, comparand.undefined, None if center is None else center.array)
            if self._needs_written():
                noise.add_unjittered(self.written[number].array, self.written[number].undefined)
            self._noise[number] = noise

    def _sample(self, runs: int) -> None:
        while self._runs < runs:
            self._runs += 1
            # The first runs measure the usual noise. Of the rest, every second one looks for its rare tails.
            is_amplified = self._runs > _ROUNDS[0] and self._runs % 2 == 0
            found = self._evaluate(
                Arithmetic(jitter=self._runs, jitter_scale=_AMPLIFIED if is_amplified else 1.0)
            )
            for number, noise in self._noise.items():
                if (other := found[number]) is not None:
                    (noise.add_amplified if is_amplified else noise.add_jittered)(
                        other.array, other.undefined
                    )
