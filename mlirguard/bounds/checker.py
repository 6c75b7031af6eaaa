"""Finds overruns and false layouts that constants show for certain. Run-time guards find the rest."""

from __future__ import annotations

import contextlib

from mlirguard.bounds import dialects  # noqa: F401 (enters the rules)
from mlirguard.bounds.sure_path import PathEnds, SurePath
from mlirguard.bounds.views import argument_view
from mlirguard.model.program import Program
from mlirguard.ops import Role
from mlirguard.results import Finding, Rule


def check_bounds(program: Program, ignored: frozenset[Rule]) -> list[Finding]:
    """At most one finding for each rule and buffer."""
    can_overrun = not program.roles.isdisjoint((Role.LOAD, Role.STORE, Role.ATOMIC, Role.VIEW, Role.LAUNCH))
    if {Rule.OUT_OF_BOUNDS, Rule.LAYOUT} <= ignored or not can_overrun:
        return []
    walk = SurePath(program)
    entry = program.entries[0]
    arguments = [argument_view(program.type_of(value), value) for value in entry.parameters]
    with contextlib.suppress(PathEnds, RecursionError):
        walk.call(entry, arguments)
    return [finding for finding in walk.findings.values() if finding.rule not in ignored]
