"""What makes two failing programs show the same fault, and the baseline of known ones."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlirguard.report.outcome import Outcome
from mlirguard.results import Rule, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

VERSION = 1
HANG = "hang"
WRONG_CODE = "wrong-code"
# One fault shows under any of these, depending on the program.
_KIND_OF_RULE = {
    **dict.fromkeys((Rule.MISMATCH, Rule.OUT_OF_BOUNDS, Rule.UNINITIALIZED_READ, Rule.CRASH), WRONG_CODE),
    **dict.fromkeys((Rule.DOUBLE_FREE, Rule.USE_AFTER_FREE, Rule.INVALID_FREE), "bad-free"),
}
_LOUD = (HANG, Rule.PASS_CRASH.value, Rule.INVALID_IR.value)


@dataclass(frozen=True)
class Signature:
    # The pass, or the step of a schedule.
    culprit: str
    kind: str
    # The ops that the culprit changed.
    ops: frozenset[str] = frozenset()
    # What the verifier or an assertion said, without the program's particulars.
    complaint: str = ""

    @property
    def is_silent(self) -> bool:
        return self.kind not in _LOUD

    @property
    def name(self) -> str:
        digest = hashlib.sha256(repr(self.to_json()).encode()).hexdigest()[:6]
        culprit = re.sub(r"\W+", "-", self.culprit.removeprefix("transform.")).strip("-")[:70]
        return f"{culprit}-{self.kind}-{digest}"

    def is_same(self, other: Signature) -> bool:
        """For two reduced tests."""
        if (self.culprit, self.kind, self.complaint) != (other.culprit, other.kind, other.complaint):
            return False
        shared, either = self.ops & other.ops, self.ops | other.ops
        return self.is_certain or shared in (self.ops, other.ops) or 2 * len(shared) > len(either)

    def may_explain(self, other: Signature) -> bool:
        """Whether this known fault may be what a program shows that is not reduced yet."""
        is_alike = self.kind == other.kind or (self.is_silent and other.kind == WRONG_CODE)
        return is_alike and self.complaint == other.complaint and (self.is_certain or self.ops <= other.ops)

    @property
    def is_certain(self) -> bool:
        """The ops are not needed to tell it."""
        return bool(self.complaint) or self.kind == HANG

    def to_json(self) -> dict[str, Any]:
        return {
            "culprit": self.culprit,
            "kind": self.kind,
            "ops": sorted(self.ops),
            "complaint": self.complaint,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Signature:
        return cls(data["culprit"], data["kind"], frozenset(data["ops"]), data["complaint"])


def kind_of(rule: Rule | None) -> str:
    return HANG if rule is None else _KIND_OF_RULE.get(rule, rule.value)


def without_particulars(said: str) -> str:
    """A diagnostic without its types and numbers, or an assertion without its place."""
    if "Assertion" in said:
        return said[said.index("Assertion") :]
    words = re.sub(r"(?<=[\w!])<.*|[:(\[].*", "", said, flags=re.DOTALL)
    return re.sub(r"\b(i|f|bf)?\d+\b", "N", words).strip()


def read_baseline(path: str) -> list[Signature]:
    """Empty if there is no such file."""
    if not os.path.exists(path):
        return []
    text = files.read_text(path)
    try:
        document = json.loads(text)
        if document["version"] != VERSION:
            raise ValueError(f"its version is not {VERSION}")
        return [Signature.from_json(row) for row in document["faults"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a baseline of `mlirguard hunt` ({error!r:.100})") from None


def write_baseline(path: str, known: Sequence[Signature], found: Sequence[Signature]) -> list[Signature]:
    """A fault that one hunt did not meet may still be there, so none is dropped."""
    kept = [*known, *(each for each in found if not any(map(each.is_same, known)))]
    rows = sorted(json.dumps(signature.to_json()) for signature in kept)
    files.write_whole(path, f'{{"version": {VERSION}, "faults": [\n' + ",\n".join(rows) + "\n]}\n")
    return kept


def without_repeats(outcome: Outcome) -> Outcome:
    """Each fault that several shards found, once. Beside a fault, a shard's plain `pass` says nothing."""
    seen: list[Signature] = []
    kept = []
    # A known fault must not stand in for one like it that failed its own shard.
    for standing in sorted(outcome.standings, key=lambda standing: standing.verdict == Verdict.PASS):
        findings = standing.result.findings
        if findings and "signature" in findings[0].details:
            signature = Signature.from_json(findings[0].details["signature"])
            if not any(map(signature.is_same, seen)):
                seen.append(signature)
                kept.append(standing)
        elif standing.verdict != Verdict.PASS:
            kept.append(standing)
    return replace(outcome, standings=kept) if seen else outcome
