"""A module with its pipeline, and the lit test that it becomes."""

from __future__ import annotations

import shlex
from dataclasses import replace

from mlirguard.driver.options import Options
from mlirguard.pipeline.syntax import Element, as_flags, as_text
from mlirguard.results import Rule
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class Fault:
    """What every smaller case must still show."""

    rule: Rule
    pass_name: str | None

    def __str__(self) -> str:
        return f"{self.rule}, brought in by {self.pass_name}" if self.pass_name else str(self.rule)


@dataclass(frozen=True)
class Case:
    text: str
    elements: tuple[Element, ...]
    op_count: int

    @property
    def pipeline(self) -> str:
        if not self.elements:
            return "none"
        flags = as_flags(self.elements)
        return shlex.join(flags) if flags else as_text(self.elements)


def lit_test(case: Case, fault: Fault, options: Options) -> str:
    lines = [
        f"Shows a fault: {fault}.",
        *run_lines(replace(options, pipeline=case.pipeline)),
        f"CHECK-DAG: [{fault.rule}]",
        *([f"CHECK-DAG: {{{{by|inside|pass}}}} {fault.pass_name}"] if fault.pass_name else []),
    ]
    return "".join(f"// {line}\n" for line in lines) + case.text


def run_lines(options: Options) -> list[str]:
    """For a test that expects a check with these options to fail."""
    flags = shlex.join(options.flags()).replace("%", "%%").replace("\n", " ")
    return [
        "Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.",
        f"RUN: not mlirguard check %s {flags} | FileCheck %s",
    ]
