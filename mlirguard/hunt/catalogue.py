"""The faults so far, and which failing programs are worth reducing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import field

from mlirguard.hunt.faults import Found, Hit
from mlirguard.hunt.signatures import HANG
from mlirguard.support.records import dataclass

CUT_OFF = "its reduction was cut off"
UNSOUND = "it does not pass with no pipeline either"


@dataclass
class Entry:
    found: Found
    # What was run on the programs that showed it.
    suspects: set[str] = field(default_factory=set)
    programs: int = 1


class Catalogue:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        # The failing programs that gave no finding, and why.
        self._unconfirmed: list[tuple[Hit, str]] = []
        # By suspect and kind: reductions that brought nothing new, and programs passed over since the last.
        self._wasted: Counter[tuple[str, str]] = Counter()
        self._passed_over: Counter[tuple[str, str]] = Counter()

    @property
    def dismissed(self) -> Counter[str]:
        return Counter(reason for _, reason in self._unconfirmed)

    @property
    def hanging(self) -> frozenset[str]:
        return frozenset(s for e in self.entries if e.found.signature.kind == HANG for s in e.suspects)

    def doubts(self, waiting: Iterable[Hit]) -> list[str]:
        """Why sound programs that failed gave no finding, unless a pass's fault here may explain them."""
        return [
            reason
            for hit, reason in (*self._unconfirmed, *((hit, CUT_OFF) for hit in waiting))
            if reason != UNSOUND and all(entry.found.is_own for entry in self._explaining(hit))
        ]

    def _explaining(self, hit: Hit) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if hit.signature.culprit in entry.suspects and entry.found.signature.may_explain(hit.signature)
        ]

    def is_worth_reducing(self, hit: Hit) -> bool:
        """Now and then even one that a known fault may explain, since that may hide another."""
        key, known = (hit.signature.culprit, hit.signature.kind), self._explaining(hit)
        wait = 2 * 3 ** self._wasted[key] if known else 2 ** self._wasted[key] - 1
        if self._passed_over[key] >= wait and not any(entry.found.signature.is_certain for entry in known):
            self._passed_over[key] = 0
            return True
        self._passed_over[key] += 1
        for entry in known[:1]:
            entry.programs += 1
        return False

    def add(self, hit: Hit, outcome: Found | str) -> bool:
        """True for a fault that is not in the catalogue yet."""
        if isinstance(outcome, str):
            self._unconfirmed.append((hit, outcome))
        else:
            same = next((e for e in self.entries if e.found.signature.is_same(outcome.signature)), None)
            if same is None:
                self.entries.append(Entry(outcome, {hit.signature.culprit}))
                return True
            same.suspects.add(hit.signature.culprit)
            same.programs += 1
        self._wasted[hit.signature.culprit, hit.signature.kind] += 1
        return False
