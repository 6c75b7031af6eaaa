"""What a corpus is known to have wrong, in a form that stays the same when lines move."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

from mlirguard.gate.config import Check
from mlirguard.report.outcome import Standing
from mlirguard.results import Finding, Result, Rule, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError

VERSION = 1


@dataclass(frozen=True, order=True)
class Key:
    module: str
    pipeline: str
    # With `#2` and so on where a split file has several of one name; empty if there is none.
    entry: str

    def __str__(self) -> str:
        return f"{self.module}{f' @{self.entry}' if self.entry else ''} (pipeline {self.pipeline})"


@dataclass(frozen=True)
class Record:
    verdict: Verdict
    # Whether something was left unchecked, which a failure can hide.
    has_gaps: bool = False
    # Each is the rule, and the text of the op that it is about.
    findings: tuple[tuple[str, str], ...] = ()


@dataclass
class Baseline:
    records: dict[Key, Record] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str) -> Baseline:
        """Empty if there is no such file."""
        if not os.path.exists(path):
            return cls()
        text = files.read_text(path)
        try:
            document = json.loads(text)
            if document["version"] != VERSION:
                raise InputError(
                    f"{path}: has version {document['version']}, and this mlirguard reads {VERSION}"
                )
            return cls(
                {
                    Key(row["module"], row["pipeline"], row["entry"]): Record(
                        Verdict(row["verdict"]),
                        row["has_gaps"],
                        tuple((rule, at) for rule, at in row["findings"]),
                    )
                    for row in document["results"]
                }
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path}: is not a baseline of mlirguard ({error!r:.100})") from None

    def write(self, path: str) -> None:
        """A line for each result, which keeps diffs and merges small."""
        rows = [json.dumps(asdict(key) | asdict(self.records[key])) for key in sorted(self.records)]
        files.write_whole(path, f'{{"version": {VERSION}, "results": [\n' + ",\n".join(rows) + "\n]}\n")

    def record(self, check: Check, results: Sequence[Result]) -> None:
        for key, result in _keyed(check, results):
            # A budget is a number to raise in the configuration; known as a finding, it would bound nothing.
            findings = sorted(_fingerprint(f) for f in result.findings if f.rule != Rule.POOL_BUDGET)
            self.records[key] = Record(result.verdict, bool(result.reasons), tuple(findings))

    def judge(
        self, check: Check, results: Sequence[Result], cached: bool
    ) -> tuple[list[Standing], list[str]]:
        """How each result stands, and what got fixed."""
        standings, fixed = [], []
        for key, result in _keyed(check, results):
            record = self.records.get(key)
            unmatched = Counter(record.findings if record else ())
            standing = Standing(result, result.verdict, cached=cached)
            for position, finding in enumerate(result.findings):
                if unmatched[_fingerprint(finding)] > 0:
                    unmatched[_fingerprint(finding)] -= 1
                    standing.known.append(position)
            if not standing.new_findings:
                self._judge_gaps(standing, key, record)
            # A finding that is not seen in a check that stopped early is not known to be gone.
            if record and not standing.new_findings and not result.reasons:
                fixed += [f"{key}: {rule} at `{at}`" for rule, at in unmatched.elements()]
                fixed += [f"{key}: is checked in full now"] if record.has_gaps else []
            standings.append(standing)
        return standings, fixed

    def _judge_gaps(self, standing: Standing, key: Key, record: Record | None) -> None:
        result = standing.result
        is_new_error = result.verdict == Verdict.ERROR and not (record and record.verdict == Verdict.ERROR)
        if not result.reasons or (record and record.has_gaps and not is_new_error):
            standing.verdict = Verdict.PASS
            return
        # A module that gave no entry at all stands for each of the entries that it had.
        earlier = (
            [record]
            if record
            else [
                r
                for k, r in self.records.items()
                if not key.entry and (k.module, k.pipeline) == (key.module, key.pipeline)
            ]
        )
        if not is_new_error and any(not before.has_gaps for before in earlier):
            standing.verdict = Verdict.FAIL
            standing.remark = "the baseline has this checked in full, and now it is not"
        elif result.verdict == Verdict.FAIL:
            standing.verdict = Verdict.UNKNOWN


def _keyed(check: Check, results: Sequence[Result]) -> Iterator[tuple[Key, Result]]:
    seen: Counter[str | None] = Counter()
    for result in results:
        seen[result.entry] += 1
        number = f"#{seen[result.entry]}" if seen[result.entry] > 1 else ""
        yield Key(check.module, check.label, (result.entry or "") + number), result


def _fingerprint(finding: Finding) -> tuple[str, str]:
    """Without line numbers, comments, spacing, or the numbers that a printer gives to values."""
    place = finding.allocation or finding.location
    code = re.sub(r"//.*", "", place.text) if place else ""
    return finding.rule.value, " ".join(re.sub(r"(%[A-Za-z_]*?)_?\d+\b", r"\1", code).split())
