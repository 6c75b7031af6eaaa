"""Results with what a baseline makes of them: the input of every report format."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field

from mlirguard.results import Finding, Result, Verdict, overall
from mlirguard.support.records import dataclass


@dataclass
class Standing:
    result: Result
    # What counts for the exit status: `pass` for a failure that the baseline knows.
    verdict: Verdict
    # Positions of the findings that the baseline knows.
    known: list[int] = field(default_factory=list)
    # Why `verdict` differs from the result's own, if it does.
    remark: str = ""
    cached: bool = False

    @property
    def new_findings(self) -> list[Finding]:
        """Of those that one op shows on one input after another, only the first."""
        first: dict[object, Finding] = {}
        for position, f in enumerate(self.result.findings):
            if position not in self.known:
                place = (f.rule, f.location, f.allocation, f.pass_name, str(f.details.get("output")))
                first.setdefault(place if f.input_kind else position, f)
        return list(first.values())

    @property
    def is_tolerated(self) -> bool:
        return self.verdict == Verdict.PASS and self.result.verdict != Verdict.PASS

    @property
    def label(self) -> str:
        return "known" if self.is_tolerated else self.verdict.value

    @property
    def explanation(self) -> str:
        """What stands against it, where no finding does."""
        return "; ".join(filter(None, [self.remark, *self.result.reasons]))


@dataclass(frozen=True)
class Shard:
    # From 1.
    index: int
    count: int
    # A digest of the whole gate's files and options, which all shards of one gate share.
    plan: str


@dataclass
class Outcome:
    standings: list[Standing]
    is_gate: bool = False
    # What the baseline lists and this run no longer found, a line each.
    fixed: list[str] = field(default_factory=list)
    shard: Shard | None = None
    # The modules and entries that the baseline knows and the gate no longer has.
    gone: list[str] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: Iterable[Outcome]) -> Outcome:
        whole = cls([], is_gate=True)
        for part in parts:
            whole.standings += part.standings
            whole.fixed += part.fixed
            whole.gone += [line for line in part.gone if line not in whole.gone]
        return whole

    @classmethod
    def of(cls, results: Iterable[Result]) -> Outcome:
        return cls([Standing(result, result.verdict) for result in results])

    @property
    def verdict(self) -> Verdict:
        if self.shard is not None and not self.standings:
            # More shards than checks; `merge` sees to it that the whole is not empty.
            return Verdict.PASS
        return overall(standing.verdict for standing in self.standings)

    def tally(self) -> str:
        labels = [standing.label for standing in self.standings]
        order = ("fail", "error", "unknown", "known", "pass")
        return (
            ", ".join(f"{labels.count(label)} {label}" for label in order if label in labels) or "no results"
        )
