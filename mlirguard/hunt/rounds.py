"""A worker's share of the search: write programs, run the pipeline, and check those that it changed."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable

from mlirguard.driver.options import Options
from mlirguard.hunt import changes, drawing
from mlirguard.hunt.drawing import UPSTREAM, Draw
from mlirguard.hunt.examining import PATIENCE, SHORT_PATIENCE, Compiled, Effort, Specimen
from mlirguard.hunt.faults import Hit, complaint_of
from mlirguard.hunt.learning import Fate, Learning, Try
from mlirguard.hunt.programs.corpus import Seed
from mlirguard.hunt.signatures import Signature, kind_of
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import Gap, GapKind, InputKind, Rule
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

_CHECKS = 20
_DRAWS_FOR_A_CHECK = 40
_LONGEST_PIPELINE = 4
_LONGEST_OUTPUT = 5000
_AIMED = frozenset(InputKind) - {InputKind.EXACT, InputKind.FRACTIONAL, InputKind.SPECIAL}
_FOR_THE_REST = (InputKind.SIZES, InputKind.ROWS, InputKind.THRESHOLD, InputKind.EXTREME)
_OF_THE_REFERENCE = (GapKind.UNKNOWN_OP, GapKind.UNSUPPORTED)
_FOR_ARITHMETIC = (InputKind.EXTREME, InputKind.EXTREME, InputKind.THRESHOLD)


@dataclass(frozen=True)
class Round:
    """Reports a `Try` for each program as it goes, so that a crash loses only the one."""

    seed: str
    learning: Learning
    seeds: list[Seed]
    # The suspects that are known to hang.
    hanging: frozenset[str]

    def __call__(self, options: Options) -> None:
        hunter = _Hunter(self, options)
        for _ in range(_CHECKS):
            if hunter.finds_one():
                # After a failure, the catalogue may change what is worth trying.
                return


class _Hunter:
    def __init__(self, round_: Round, options: Options) -> None:
        self._round, self._options, self._learning = round_, options, round_.learning
        self._chance = random.Random(round_.seed)

    def finds_one(self) -> bool:
        done, output, entry = self._try(self._fresh)
        # With no pipeline given, one grows a pass at a time, each judged against the IR before it.
        for _ in range(0 if self._options.pipeline else _LONGEST_PIPELINE - 1):
            if output is None or done.hits or self._chance.random() < 0.55 or output.contents.uses("llvm"):
                break
            if len(str(output.module)) > _LONGEST_OUTPUT:
                break
            done, output, entry = self._try(self._following(output, entry))
        return bool(done.hits)

    def _fresh(self, chance: random.Random) -> Draw:
        suspect = self._options.pipeline or self._learning.next_suspect(UPSTREAM, chance)
        return drawing.draw(suspect, self._learning, self._round.seeds, chance)

    def _following(self, output: Snapshot, entry: str) -> Callable[[random.Random], Draw]:
        """The output, for a pass that has changed ops like these."""
        text, kinds = str(output.module), changes.essential(changes.kinds_of(output.contents.ops))
        fitting = [name for name in UPSTREAM if self._learning[name].changed_ops.keys() & kinds] or UPSTREAM
        return lambda chance: Draw(self._learning.next_suspect(fitting, chance), text, entry)

    def _try(self, draw: Callable[[random.Random], Draw]) -> tuple[Try, Snapshot | None, str]:
        """What became of the next program that deserves a check, and its output if that is sound."""
        worker.reset_deadline(None)
        if (chosen := self._sift(draw)) is None:
            return Try(""), None, ""
        worker.reset_deadline(self._options.timeout + 3 * PATIENCE)
        drawn, specimen = chosen
        done, output = drawn.blank(Fate.SKIPPED), None
        try:
            output = self._judge(done, drawn, Compiled(specimen, self._options, self._patience(drawn)))
        except InputError as error:
            # The tool may be of another version, and lack this op or this pass.
            done.fate, done.gap = Fate.INVALID, Gap(GapKind.UNSUPPORTED, str(error))
        except Unsupported as error:
            done.fate, done.gap = Fate.UNDECIDED, error.gap
        except Exception as error:
            reason = f"internal error: {worker.describe_bug(error)}"
            done.fate, done.gap = Fate.UNDECIDED, Gap(GapKind.INTERNAL_ERROR, reason)
        self._record(done)
        return done, output, drawn.entry

    def _sift(self, draw: Callable[[random.Random], Draw]) -> tuple[Draw, Specimen] | None:
        """In a child. Where a pass ends that, the program that it was given is the one to look at."""
        chance = random.Random(self._chance.random())

        def sift() -> None:
            for left in reversed(range(_DRAWS_FOR_A_CHECK)):
                drawn = draw(chance)
                outcome: Specimen | Try | None = drawing.specimen_of(drawn, self._options, chance)
                if isinstance(outcome, Specimen):
                    worker.reset_deadline(self._patience(drawn))
                    worker.report_progress((drawn, outcome))
                    if self._options.opt or (self._is_idle and not left):
                        return
                    outcome = drawing.sifted(drawn, outcome)
                if outcome is None or self._deserves_a_check(outcome, chance):
                    return
                self._record(outcome)

        with worker.Child(sift, self._options.timeout) as child, contextlib.suppress(worker.Stopped):
            child.result()
        for told in child.progress:
            if isinstance(told, Try):
                self._record(told)
        return child.progress[-1] if child.progress and isinstance(child.progress[-1], tuple) else None

    @property
    def _is_idle(self) -> bool:
        """The user's pipeline has changed nothing so far, and the hunt is still to check something."""
        return bool(self._options.pipeline and not self._learning[self._options.pipeline].changed_ops)

    def _deserves_a_check(self, done: Try, chance: random.Random) -> bool:
        """What looks like mere folding may be more."""
        if not done.credits:
            return done.is_changed and chance.random() < 0.005
        return chance.random() < self._learning[done.suspect].novelty(done.changed_ops)

    def _effort(self, changed: frozenset[str]) -> Effort:
        """Most faults show on the first inputs, but arithmetic goes wrong only on rare values."""
        chance = self._chance
        # Some faults show only in compiled code, and with no change the reference would only repeat itself.
        interprets = False if chance.random() < 0.1 or not changed else None
        if changed and changes.is_arithmetic(changed):
            return Effort(40, _AIMED - {chance.choice(_FOR_ARITHMETIC)}, interprets, chance.random() < 0.3)
        if chance.random() < 0.3:
            return Effort(14, _AIMED - {chance.choice(_FOR_THE_REST)}, interprets)
        return Effort(4, _AIMED, interprets)

    def _patience(self, drawn: Draw) -> float:
        return SHORT_PATIENCE if drawn.suspect in self._round.hanging else PATIENCE

    def _record(self, done: Try) -> None:
        self._learning[done.suspect].learn(done)
        worker.report_progress(done)

    def _judge(self, done: Try, drawn: Draw, compiled: Compiled) -> Snapshot | None:
        """Fills in `done`, and gives the output if that is sound."""
        output, before = compiled.output, compiled.before.module
        if isinstance(output, PassFault):
            if output.rule == Rule.PASS_FAILED or output.rule in self._options.ignore:
                done.fate, done.gap = Fate.DECLINED, Gap(GapKind.UNSUPPORTED, str(output))
                return None
            done.fate, done.is_changed = Fate.CHECKED, True
            kinds = changes.kinds_of(changes.all_ops(before).values())
            signature = Signature(done.suspect, kind_of(output.rule), kinds, complaint_of(output))
            done.hits.append(Hit(compiled.specimen, signature, Effort()))
            return None
        done.is_changed = compiled.is_changed
        done.credits = drawing.credits_for(drawn, before, output.module) if done.is_changed else {}
        # These were not sifted, so running the pipeline has cost a good part of a check already.
        if (self._options.opt or drawn.seed) and not done.credits and self._chance.random() > 0.05:
            return None
        effort = self._effort(done.changed_ops)
        found = compiled.examine(effort)
        if (
            found.is_interpreted
            and not found.faults
            and any(gap.kind in _OF_THE_REFERENCE for gap in found.gaps)
        ):
            found = compiled.examine(effort._replace(interprets=False))
        done.fate = Fate.UNDECIDED if found.gaps and not found.faults else Fate.CHECKED
        done.gap = next(iter(found.gaps), None)
        for kind in dict.fromkeys(kind_of(fault.finding.rule) for fault in found.faults):
            kinds = changes.kinds_of(changes.changed_ops(before, output.module).values())
            done.hits.append(Hit(compiled.specimen, Signature(done.suspect, kind, kinds), effort))
        return output if done.fate is Fate.CHECKED else None
