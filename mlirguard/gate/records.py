"""What a baseline knows of one result, in each of its formats."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import field
from typing import Any

from mlirguard.gate.faults import Blank, Fault, blanks_of, faults_of, pair_up
from mlirguard.results import Finding, Result, Rule, Verdict
from mlirguard.support.records import dataclass


@dataclass
class Difference:
    # Positions of the findings that are known in full.
    known: list[int] = field(default_factory=list)
    # What is new about a finding that is known in part.
    remarks: list[str] = field(default_factory=list)
    # Why the result has a reason that is not excused, if it has.
    unchecked: str = ""
    fixed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Record:
    faults: tuple[Fault, ...] = ()
    blanks: tuple[Blank, ...] = ()

    @classmethod
    def of(cls, result: Result) -> Record:
        # A budget is a number to raise in the configuration; known as a finding, it would bound nothing.
        faults = [fault for f in result.findings if f.rule != Rule.POOL_BUDGET for fault in faults_of(f)]
        faults.sort(key=lambda fault: (fault.kind, fault.names))
        return cls(tuple(faults), tuple(sorted(blanks_of(result))))

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> Record:
        blanks = tuple(Blank(*map(str, blank)) for blank in row["gaps"])
        return cls(tuple(map(Fault.from_json, row["faults"])), blanks)

    @property
    def expects_all_checked(self) -> bool:
        return not self.blanks

    def compared_with(self, result: Result) -> Difference:
        groups = [faults_of(finding) for finding in result.findings]
        found = [fault for group in groups for fault in group]
        pairs, difference = pair_up(self.faults, found), Difference()
        left = [self.faults[old] for old in sorted(set(range(len(self.faults))) - set(pairs.values()))]
        start = 0
        for position, group in enumerate(groups):
            new = [fault for number, fault in enumerate(group, start) if number not in pairs]
            start += len(group)
            if not new:
                difference.known.append(position)
            elif len(new) < len(group):
                difference.remarks += [f"new among those that the baseline knows: {f.at}: {f}" for f in new]
            elif any(old.kind == new[0].kind and old.is_at(new[0]) for old in left):
                difference.remarks.append(f"worse than the baseline has it: {new[0]}")
        blanks, known = Counter(blanks_of(result)), Counter(self.blanks)
        if new_blanks := blanks - known:
            difference.unchecked = f"the baseline does not know this: {'; '.join(map(str, new_blanks))}"
        difference.fixed = [*map(str, left), *(f"the gap {blank}" for blank in known - blanks)]
        return difference


@dataclass(frozen=True)
class FirstFormatRecord:
    """Knows a finding by its rule and the text of one op, and of gaps only whether there were any."""

    verdict: Verdict
    has_gaps: bool
    findings: tuple[tuple[str, str], ...]

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> FirstFormatRecord:
        findings = tuple((str(rule), str(at)) for rule, at in row["findings"])
        return cls(Verdict(row["verdict"]), row["has_gaps"], findings)

    @property
    def expects_all_checked(self) -> bool:
        return not self.has_gaps

    def compared_with(self, result: Result) -> Difference:
        left, difference = Counter(self.findings), Difference()
        for position, finding in enumerate(result.findings):
            if left[_rule_and_text(finding)] > 0:
                left[_rule_and_text(finding)] -= 1
                difference.known.append(position)
        is_new_error = result.verdict == Verdict.ERROR != self.verdict
        if result.reasons and (is_new_error or not self.has_gaps):
            difference.unchecked = "the baseline does not know this"
        # A finding that is not seen in a check that stopped early is not known to be gone.
        if not result.reasons:
            difference.fixed = [f"{rule} at `{at}`" for rule, at in left.elements()]
            difference.fixed += ["is checked in full now"] if self.has_gaps else []
        return difference


def _rule_and_text(finding: Finding) -> tuple[str, str]:
    """Without line numbers, comments, spacing, or the numbers that a printer gives to values."""
    place = finding.allocation or finding.location
    # This format knows a mismatch by the op that makes the result.
    code = re.sub(r"//.*", "", finding.details.get("result_line", place.text if place else ""))
    return finding.rule.value, " ".join(re.sub(r"(%[A-Za-z_]*?)_?\d+\b", r"\1", code).split())
