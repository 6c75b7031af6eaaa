"""Faults and gaps in a form that outlives moved lines and renamed values, and tells old from new."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import field
from typing import Any, NamedTuple

from mlirguard.results import Finding, Result
from mlirguard.support.records import dataclass

# Details that describe a fault to its reader, or how large it is. All others say which fault it is.
_DESCRIPTIVE = frozenset(
    {"faults", "extent", "timeline", "error_map", "worst", "wrong", "inputs", "count", "certain"}
    | {"file", "line", "column", "text", "residues"}
)
_INCIDENTAL = re.compile(r"%[\w$.#-]+|\S+:\d+:\d+|\bline \d+|\S*/\S+|\S+\.(?:mlir|py|npz|txt)\b")
_NUMBER = re.compile(r"(?<![\w@.])-?(?:0x[\da-f]+|\d[\d,.]*(?:e[-+]?\d+)?)s?\b")
# A measured figure, unlike a count, varies with the machine's rounding.
_SLACK = 2


class Name(NamedTuple):
    """What tells an op from those that look like it: its values' names, and its rank among `of` such."""

    text: str
    rank: int
    of: int

    def may_be(self, other: Name) -> bool:
        if self.text and self.text == other.text:
            return True
        if self.of == other.of:
            return self.rank == other.rank
        # Ops like it came or went, which shifts the numbers that a printer gives.
        return re.sub(r"_?\d+", "", self.text) == re.sub(r"_?\d+", "", other.text)


@dataclass(frozen=True)
class Fault:
    rule: str
    ops: tuple[str, ...]
    guilty: str | None
    inputs: str | None
    details: dict[str, Any]
    names: tuple[Name, ...]
    # Figures that may shrink, where None is infinite; and the bands of an array that are wrong, as bits.
    extent: dict[str, float | None]
    bands: int
    # Likewise the wrong positions modulo a prime. 0 if they are not recorded.
    residues: int = 0
    at: str = field(default="", compare=False)

    def __str__(self) -> str:
        words = [self.rule]
        words += [f"at {self.first_name} ({self.ops[0]})".replace("  ", " ")] if self.ops else []
        words += [f"on {self.inputs} inputs"] if self.inputs else []
        return " ".join(words + ([f"from {self.guilty}"] if self.guilty else []))

    @property
    def kind(self) -> str:
        """What two records of one fault have in common exactly."""
        return json.dumps([self.rule, self.ops, self.guilty, self.inputs, self.details], sort_keys=True)

    @property
    def first_name(self) -> str | None:
        return self.names[0].text if self.names else None

    def is_at(self, other: Fault) -> bool:
        return all(map(Name.may_be, self.names, other.names))

    def excuses(self, other: Fault) -> bool:
        is_within = all(_is_within(size, self.extent.get(key, 0)) for key, size in other.extent.items())
        is_within &= not self.residues or not other.residues & ~self.residues
        return is_within and not other.bands & ~self.bands and self.is_at(other)

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"rule": self.rule, "ops": self.ops, "names": self.names, "pass": self.guilty}
        row |= {"inputs": self.inputs, "details": self.details, "extent": self.extent}
        bits = {"bands": self.bands, "residues": self.residues}
        row |= {key: hex(value) for key, value in bits.items() if value}
        return {key: value for key, value in row.items() if value}

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> Fault:
        ops = tuple(map(str, row.get("ops", ())))
        names = tuple(Name(str(text), int(rank), int(of)) for text, rank, of in row.get("names", ()))
        if len(ops) != len(names):
            raise ValueError("a fault needs a name for each op")
        # Adding refuses what is no number, and keeps a count apart from a measured figure.
        extent = {key: size and size + 0 for key, size in row.get("extent", {}).items()}
        details = row.get("details", {})
        bands, residues = (int(row.get(key, "0"), 16) for key in ("bands", "residues"))
        return cls(
            str(row["rule"]), ops, row.get("pass"), row.get("inputs"), details, names, extent, bands, residues
        )


class Blank(NamedTuple):
    """Something left unchecked: a gap, or with the kind `error`, a module that was refused."""

    kind: str
    op: str
    # The symbols concerned; or where no op is named, the reason without its figures and places.
    about: str

    def __str__(self) -> str:
        return " ".join(filter(None, [f"{self.kind}:", self.op, self.about]))


def faults_of(finding: Finding) -> list[Fault]:
    """One for each fault that the finding stands for."""
    details = _identifying(finding.details)
    if not finding.details.keys() - {"faults"}:
        details = {"says": _gist(finding.message)}
    guilty = "/".join(filter(None, [finding.pass_name, finding.inner_pass])) or None
    extent = {
        key: size if size is not None and math.isfinite(size) else None
        for key, size in finding.details.get("extent", {}).items()
    }
    bands = _bands(finding.details.get("error_map", {}).get("cells", ()))
    return [
        Fault(
            finding.rule.value,
            tuple(place["op"] for place in member["places"]),
            guilty,
            finding.input_kind,
            details | ({"type": member["buffer"]} if member.get("buffer") else {}),
            tuple(Name(place["name"], place["rank"], place["of"]) for place in member["places"]),
            extent,
            bands,
            int(finding.details.get("residues", "0"), 16),
            member.get("at", ""),
        )
        for member in finding.details.get("faults", [{"places": []}])
    ]


def blanks_of(result: Result) -> list[Blank]:
    """In the order of `result.reasons`."""
    gaps = [
        Blank(gap.kind.value, gap.op, " ".join(re.findall(r"@[\w$.]*\w", _INCIDENTAL.sub("", gap.message))))
        if gap.op
        else Blank(gap.kind.value, "", _gist(gap.message))
        for gap in result.gaps
    ]
    return gaps + [Blank("error", "", _gist(error)) for error in result.errors]


def pair_up(known: Sequence[Fault], found: Sequence[Fault]) -> dict[int, int]:
    """As many found faults as can be, each with a known one of its own that excuses it; by positions."""
    alike = defaultdict(list)
    for position, fault in enumerate(known):
        alike[fault.kind].append(position)
    choices = [[old for old in alike[fault.kind] if known[old].excuses(fault)] for fault in found]
    taken_by: dict[int, int] = {}

    def seat(new: int, tried: set[int]) -> bool:
        free = next((old for old in choices[new] if old not in taken_by), None)
        if free is None:
            others = [old for old in choices[new] if old not in tried]
            tried.update(others)
            free = next((old for old in others if seat(taken_by[old], tried)), None)
        if free is not None:
            taken_by[free] = new
        return free is not None

    # Those that kept their names come first, so that it is the newcomer that is left over.
    names = {fault.first_name for fault in known}
    for new in sorted(range(len(found)), key=lambda n: found[n].first_name not in names):
        seat(new, set())
    return {new: old for old, new in taken_by.items()}


def _is_within(size: float | None, bound: float | None) -> bool:
    return bound is None or (size is not None and size <= bound * (_SLACK if isinstance(bound, float) else 1))


def _bands(cells: Sequence[Sequence[float]]) -> int:
    """A bit for each row, and for each column, of an error map that has a wrong element."""
    lines = [*cells, *zip(*cells, strict=True)]
    return sum(any(line) << position for position, line in enumerate(lines))


def _identifying(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _identifying(item) for key, item in value.items() if key not in _DESCRIPTIVE}
    if isinstance(value, list | tuple):
        return [_identifying(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return _INCIDENTAL.sub("_", value) if isinstance(value, str) else value


def _gist(message: str) -> str:
    return " ".join(_NUMBER.sub("_", _INCIDENTAL.sub("_", message)).split())
