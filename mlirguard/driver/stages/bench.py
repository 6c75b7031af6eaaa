"""What the run and compare stages share while they take turns on one set of inputs after another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.engines import Engine
from mlirguard.driver.stages.promises import Auditor
from mlirguard.driver.stages.source_order import SourceOrder
from mlirguard.driver.stages.stack import StackGauge
from mlirguard.driver.stages.subject import Subject
from mlirguard.equivalence.question import Sample
from mlirguard.ir.evaluation import USUAL, Call
from mlirguard.ir.locations import locate
from mlirguard.results import Finding, InputKind, Note, Rule, Stage

# After these, the runs can still show more.
_PASSING_RULES = (Rule.LEAK, Rule.UNDEFINED_SOURCE)
# A comparison is sharp if it would show an error of this share of a value.
_SHARP = 1e-4


class Bench:
    def __init__(self, subject: Subject, engine: Engine) -> None:
        self.subject, self.engine, self.oracle = subject, engine, subject.oracle()
        self.execution, self.comparison = subject.new_report(Stage.EXECUTE), subject.new_report(Stage.COMPARE)
        self.comparator = self.oracle.new_comparator()
        self.source_order = SourceOrder(subject)
        self.auditor, self.stack = Auditor(subject), StackGauge(subject)
        # The label of each variation that ran.
        self.variations: dict[str, None] = {}
        # What the arguments of the runs were like, and the work that the reference had with each.
        self.samples: dict[Sample, int] = {}
        # What other circumstances have been tried.
        self.tried: Counter[InputKind] = Counter()
        self.last_call: Call | None = None
        self.vscales = {1}
        # A fault or an unfinished run has ended the runs.
        self.is_over = False
        # They went on after a fault, so not all of them were compared.
        self.has_resumed = False

    @property
    def has_matched(self) -> bool:
        """Whether every comparison so far was made, and none gave a finding or a gap."""
        is_compared = not (self.is_over or Rule.MISMATCH in self.subject.options.ignore)
        return is_compared and not (self.comparison.findings or self.comparison.gaps)

    @property
    def is_blunt(self) -> bool:
        """Whether a fault in one term of a sum, or in one layer, could have hidden under the rounding."""
        return self.comparator.conclusion().metrics.get("resolution", 1.0) > _SHARP

    def goes_on(self) -> bool:
        """To the next inputs. Behind a fault that a baseline knows, they may show one that it does not."""
        if self.is_over and self.subject.options.past_faults and not self.execution.gaps:
            self.is_over, self.has_resumed = False, True
        return not self.is_over

    def assume(self, *assumptions: str) -> None:
        self.execution.assumptions = list(dict.fromkeys([*self.execution.assumptions, *assumptions]))

    def report(self, findings: Iterable[Finding], witness: Attempt | None = None) -> None:
        """Record what is not ignored, each finding with its own stage."""
        kinds = witness.trial.kinds if witness and witness.trial else ()
        circumstances = witness.trial.circumstances if witness and witness.trial else USUAL
        for finding in findings:
            if finding.rule in self.subject.options.ignore or self.source_order.excuses(finding, witness):
                continue
            self.is_over |= finding.rule not in _PASSING_RULES
            report = self.comparison if finding.stage == Stage.COMPARE else self.execution
            if circumstances is not USUAL and finding.rule != Rule.LEAK:
                finding = replace(finding, notes=(*finding.notes, Note(f"only {circumstances}")))
            placed = replace(
                finding,
                location=finding.location or locate(self.oracle.function),
                notes=finding.notes + (how_to_repeat(self.subject) if report is self.comparison else ()),
            )
            if any(replace(known, input_kind=None) == placed for known in report.findings):
                continue
            # A trial's kinds are listed from the plainest to the most particular.
            report.findings.append(replace(placed, input_kind=kinds[-1] if kinds else None))
            if witness is not None:
                report.evidence.witnesses[report.findings[-1]] = witness


def how_to_repeat(subject: Subject) -> tuple[Note, ...]:
    options = replace(subject.options, entry=subject.entry)
    if not isinstance(options.inputs, str | None):
        return ()
    if options.only_new and options.against:
        # Both sides are dumps in one log.
        options = replace(options, against=None, dumps=True)
    return (Note(f"to repeat this run: {options.command(subject.watch.result.file)}", kind="command"),)
