"""JUnit XML: a suite for each pipeline, a case for each entry."""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree

from mlirguard.report.outcome import Outcome, Standing
from mlirguard.report.text import plain_finding, printable
from mlirguard.results import Verdict

_COUNTED = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render(outcome: Outcome) -> str:
    root = ElementTree.Element("testsuites", name="mlirguard")
    suites: dict[str, ElementTree.Element] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for standing in outcome.standings:
        name = printable(standing.result.pipeline or "no pipeline")
        if name not in suites:
            suites[name] = ElementTree.SubElement(root, "testsuite", name=name)
        case = _case(standing)
        # GitLab keeps only the first case of a name, whichever suite it is in.
        key = (case.attrib["classname"], case.attrib["name"])
        seen[key] += 1
        if seen[key] > 1:
            case.set("name", f"{key[1]} #{seen[key]}")
        suites[name].append(case)
    for group in (root, *suites.values()):
        group.set("tests", str(len(group.findall(".//testcase"))))
        for tag, attribute in _COUNTED.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _case(standing: Standing) -> ElementTree.Element:
    result = standing.result
    name = (result.entry or "module") + (f":{result.chunk_line}" if result.chunk_line else "")
    name += f" [{' '.join(result.pipeline.split())}]" if result.pipeline else ""
    seconds = f"{sum(result.timings.values()):.3f}"
    case = ElementTree.Element(
        "testcase", classname=printable(result.file), name=printable(name), time=seconds
    )
    if standing.is_tolerated:
        ElementTree.SubElement(case, "skipped", message=f"{result.verdict}, as the baseline records")
    elif findings := standing.new_findings:
        failure = ElementTree.SubElement(
            case, "failure", type=findings[0].rule.value, message=printable(findings[0].message)
        )
        failure.text = "\n".join(plain_finding(finding, result.file) for finding in findings)
    elif standing.verdict != Verdict.PASS:
        # Not `skipped`, which CI systems show as green: unchecked is never a pass.
        tag = "failure" if standing.verdict == Verdict.FAIL else "error"
        ElementTree.SubElement(case, tag, type=result.verdict.value, message=printable(standing.explanation))
    return case
