"""Tells what the machine's limits did to a check from what the module or the passes did."""

from __future__ import annotations

import re
import resource
from dataclasses import replace

from mlirguard.driver.verdict import fold
from mlirguard.results import Gap, GapKind, Result, Rule

_CAPS = {resource.RLIMIT_AS: "address space (ulimit -v)", resource.RLIMIT_DATA: "data (ulimit -d)"}
_NO_MEMORY = re.compile(r"bad_alloc|out of memory|Cannot allocate memory|MemoryError|failed to map segment")
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|File too large|No usable temporary dir")
_ABRUPT = (Rule.CRASH, Rule.PASS_CRASH, Rule.PASS_FAILED)


def memory_caps() -> str:
    """A clause for a message, or nothing if there is no cap."""
    limits = {name: resource.getrlimit(kind)[0] for kind, name in _CAPS.items()}
    caps = [
        f"{name} to {limit >> 20} MB" for name, limit in limits.items() if limit != resource.RLIM_INFINITY
    ]
    return f"; this process is limited in its {' and its '.join(caps)}" if caps else ""


def with_limits_named(result: Result) -> Result:
    gaps, cause = [_if_out_of_room(gap) for gap in result.gaps], memory_caps()
    findings = []
    for finding in result.findings:
        said = (
            f"{finding.message} {[note.message for note in finding.notes]}" if finding.rule in _ABRUPT else ""
        )
        if _NO_ROOM.search(said):
            gaps.append(_if_out_of_room(Gap(GapKind.INTERNAL_ERROR, said)))
        elif cause and _NO_MEMORY.search(said):
            gaps.append(Gap(GapKind.RESOURCES, f"ran out of memory: {finding.message}"))
        else:
            findings.append(finding)
    gaps = [
        replace(gap, kind=GapKind.SET_UP, message=gap.message + cause)
        if cause and gap.transient and "ran out of time" not in gap.message
        else gap
        for gap in gaps
    ]
    errors = [
        error + cause * bool(_NO_MEMORY.search(error) or "died with" in error) for error in result.errors
    ]
    named = replace(result, gaps=gaps, errors=errors, findings=findings)
    return fold(named, []) if len(findings) < len(result.findings) else named


def _if_out_of_room(gap: Gap) -> Gap:
    if gap.kind == GapKind.INTERNAL_ERROR and (found := _NO_ROOM.search(gap.message)):
        advice = "make room in the temporary folder, set TMPDIR, or raise `ulimit -f`"
        return Gap(GapKind.SET_UP, f"cannot write a temporary file ({found[0]}); {advice}")
    if gap.kind == GapKind.INTERNAL_ERROR and "Too many open files" in gap.message:
        return Gap(GapKind.SET_UP, "cannot open another file or pipe; raise `ulimit -n`")
    return gap
