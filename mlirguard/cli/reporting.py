"""The flags that choose reports, and their delivery."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable
from typing import Any

import click

from mlirguard.cli.flags import group
from mlirguard.report.outcome import Outcome
from mlirguard.results import Result, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

# Each is a module of mlirguard.report with a `render(outcome)`.
_FILE_FORMATS = {
    "json": "the JSON report",
    "junit": "JUnit XML",
    "sarif": "SARIF 2.1.0",
    "html": "a self-contained HTML page",
    "markdown": "a Markdown summary",
}

flags = group(
    click.option(
        "--format",
        "format_",
        type=click.Choice(["text", "json"]),
        default="text",
        show_default=True,
        help="json: one document on standard output, and nothing else.",
    ),
    *(
        click.option(f"--{name}", metavar="FILE", help=f"Also write {what}.")
        for name, what in _FILE_FORMATS.items()
    ),
    click.option("--github", is_flag=True, help="Print GitHub annotations, and add to the job's summary."),
)


@dataclass
class Reports:
    is_text: bool
    github: bool
    paths: dict[str, str]

    @classmethod
    def take(cls, given: dict[str, Any]) -> Reports:
        """Remove these flags from a command's arguments."""
        paths = {name: path for name in _FILE_FORMATS if (path := given.pop(name)) is not None}
        return cls(given.pop("format_") == "text", given.pop("github"), paths)

    def require_writable(self, inputs: Iterable[str | None]) -> None:
        if len(set(map(os.path.realpath, self.paths.values()))) < len(self.paths):
            raise InputError("two reports are to go to the same file")
        read = list(inputs) if self.paths else []
        for path in self.paths.values():
            files.require_writable(path, read)

    def refuse(self, names: Iterable[str], error: InputError) -> int:
        """Bad usage, as the JSON report if that was asked for. No file is written."""
        if self.is_text:
            raise error
        self.paths.clear()
        self.deliver(Outcome.of(Result(name, verdict=Verdict.ERROR, errors=[str(error)]) for name in names))
        return Verdict.ERROR.exit_status

    def deliver(self, outcome: Outcome) -> None:
        for name, path in self.paths.items():
            files.write_whole(path, _render(name, outcome))
        if self.github:
            click.echo(_render("github", outcome), nl=False, err=not self.is_text)
            if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
                with open(summary, "a", encoding="utf-8") as file:
                    file.write(_render("markdown", outcome))
        if not self.is_text:
            click.echo(_render("json", outcome), nl=False)


def _render(name: str, outcome: Outcome) -> str:
    return str(importlib.import_module(f"mlirguard.report.{name}").render(outcome))
