"""What makes two failing programs show the same fault."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from mlirguard.hunt.examining import Effort, Specimen
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import Result, Rule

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
        return (self.kind, self.complaint) == (other.kind, other.complaint) and (
            self.is_certain or self.ops <= other.ops
        )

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


@dataclass(frozen=True)
class Hit:
    """A program that failed once. The signature's culprit is all that was run on it."""

    specimen: Specimen
    signature: Signature
    effort: Effort


@dataclass(frozen=True)
class Found:
    """A confirmed fault. The result's `file` is where its test belongs."""

    signature: Signature
    result: Result
    test: str
    op_count: int
    # It is a fault of mlirguard, which shows with no pass.
    is_own: bool = False


def kind_of(rule: Rule | None) -> str:
    return HANG if rule is None else _KIND_OF_RULE.get(rule, rule.value)


def complaint_of(fault: PassFault) -> str:
    said = fault.diagnostics[0].message if fault.diagnostics else ""
    words = re.sub(
        r"(?<=[\w!])<.*|:.*|\(.*|\[.*", "", re.sub(r"^.*?Assertion", "Assertion", said), flags=re.DOTALL
    )
    return (
        said[said.index("Assertion") :]
        if "Assertion" in said
        else re.sub(r"\b[if]?\d+\b", "N", words).strip()
    )
