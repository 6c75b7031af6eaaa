"""`--verify-diagnostics`: findings against the `expected-error` and `expected-note` comments of a file."""

from __future__ import annotations

import re
from dataclasses import replace

from mlirguard.driver.job import Job
from mlirguard.driver.verdict import fold
from mlirguard.results import Finding, GapKind, Location, Result, Rule, Stage, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

_COMMENT = re.compile(
    r"expected-(error|note|warning|remark)(-re)?\s*(?:@([+-]\d{1,9}|above|below|unknown))?\s*(?:\{\{(.*)\}\}\s*$)?"
)
# An escaped character, or the inside of a bracket expression.
_BRACKETS = re.compile(r"\\.|\[(\^?\]?(?:\[:\w+:\]|(?!\[:\w+:\])[^]])*)\]")
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


@dataclass(frozen=True)
class Expectation:
    kind: str
    # None: a diagnostic that has no place in this file.
    line: int | None
    pattern: re.Pattern[str]
    written: str
    place: Location


@dataclass(frozen=True)
class _Diagnostic:
    kind: str
    message: str
    location: Location | None


def parse(text: str, name: str) -> list[Expectation]:
    lines = text.split("\n")
    found = {
        n: m
        for n, line in enumerate(lines, 1)
        if "//" in line and (m := _COMMENT.search(line, line.index("//")))
    }
    expectations = []
    for number, match in found.items():
        kind, is_regex, offset, written = match.groups()
        place = Location(name, number, match.start() + 1, lines[number - 1])
        if written is None:
            if offset or match.string[match.end() :].startswith("{"):
                raise InputError(
                    f"{place}: expected-{kind} needs its text in {{{{...}}}} at the end of the line"
                )
            continue
        line: int | None = number
        if offset in ("above", "below"):
            step, target = 1 if offset == "below" else -1, number
            while target == number or (target in found and lines[target - 1].lstrip().startswith("//")):
                target += step
            line = target
        elif offset:
            line = None if offset == "unknown" else number + int(offset)
        expectations.append(Expectation(kind, line, _pattern(written, bool(is_regex), place), written, place))
    return expectations


def _pattern(written: str, is_regex: bool, place: Location) -> re.Pattern[str]:
    parts = re.split(r"\{\{(.*?)\}\}", written) if is_regex else [written]
    try:
        return re.compile(
            "".join(f"(?:{_from_posix(part)})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
        )
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: not a regular expression: {error}") from None


def _from_posix(expression: str) -> str:
    """mlir-opt's expressions are POSIX, whose named classes Python lacks."""

    def ranges(found: re.Match[str]) -> str:
        if found[1] and found[1] not in _POSIX_CLASSES:
            raise re.error(f"no class is named {found[0]}")
        return _POSIX_CLASSES.get(found[1], r"\[")

    def brackets(found: re.Match[str]) -> str:
        return "[" + re.sub(r"\[:(\w+):\]|\\?\[", ranges, found[1]) + "]" if found[1] else found[0]

    return _BRACKETS.sub(brackets, expression)


def verified(job: Job, results: list[Result]) -> list[Result]:
    """The results with expected findings taken out, and a failure for each expectation not met."""
    name = job.options.against or job.file
    try:
        data = job.content if name == job.file else None
        text = files.decode(data or files.read_bytes(name, job.options.max_file_bytes), name)
        expectations = parse(text, name)
    except InputError as error:
        return [Result(job.file, verdict=Verdict.ERROR, errors=[str(error)])]
    met: set[Expectation] = set()

    def is_expected(diagnostic: _Diagnostic) -> bool:
        line = diagnostic.location.line if diagnostic.location and diagnostic.location.file == name else None
        fitting = [
            e
            for e in expectations
            if (e.kind, e.line) == (diagnostic.kind, line) and e.pattern.search(diagnostic.message)
        ]
        met.update(([e for e in fitting if e not in met] or fitting)[:1])
        return bool(fitting)

    # Notes are many, so they are held to the comments only in a file that expects any.
    notes_count = any(expectation.kind == "note" for expectation in expectations)
    judged = []
    for result in results:
        unexpected = []
        for finding in result.findings:
            known = is_expected(_Diagnostic("error", f"{finding.message} [{finding.rule}]", finding.location))
            strays = [
                n
                for n in finding.notes
                if not is_expected(_Diagnostic("note", n.message, n.location)) and n.location
            ]
            if not known:
                unexpected.append(replace(finding, message=f"unexpected error: {finding.message}"))
            elif notes_count:
                unexpected += [
                    Finding(Rule.EXPECTATION, finding.stage, f"unexpected note: {n.message}", n.location)
                    for n in strays
                ]
        first = result.diagnostics[0] if result.diagnostics else None
        if first and is_expected(_Diagnostic("error", first.message, first.location)):
            result = replace(
                result, verdict=Verdict.PASS, errors=[], diagnostics=[], notes=["rejected as expected"]
            )
        elif unexpected:
            result = replace(result, findings=unexpected)
        elif result.findings or (result.verdict == Verdict.UNKNOWN and result.reasons):
            result = _as_expected(result)
        judged.append(result)
    missing = [
        Finding(Rule.EXPECTATION, Stage.STATIC, f'expected {e.kind} "{e.written}" was not produced', e.place)
        for e in expectations
        if e not in met
    ]
    if missing and not any(result.verdict == Verdict.ERROR for result in judged):
        judged.append(Result(job.file, verdict=Verdict.FAIL, findings=missing))
    return judged


def _as_expected(result: Result) -> Result:
    """A gap could hide a finding that no comment names, unless there was nothing to compare."""
    gaps = [gap for gap in result.gaps if gap.kind != GapKind.NOTHING_TO_COMPARE]
    notes = [*result.notes, *(gap.message for gap in result.gaps if gap not in gaps)]
    notes += ["every finding was expected"] * bool(result.findings)
    return fold(replace(result, findings=[], gaps=gaps, notes=notes), [], planned=())
