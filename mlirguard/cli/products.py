"""What the commands that make something from one file share."""

from __future__ import annotations

import click

from mlirguard.cli import flags
from mlirguard.driver.job import Job
from mlirguard.driver.supervision import Product, Work, supervised
from mlirguard.report import text
from mlirguard.results import Result, Verdict
from mlirguard.support import files


def make(work: Work, job: Job, output: str | None) -> Product:
    """Run `work` in a worker. If nothing comes of it, say why on stderr and exit."""
    if output is not None and output != "-":
        files.require_writable(output, flags.files_read(job))
    (result,) = supervised(work, Result(job.file), job.options).results()
    if isinstance(result, Product) and result.verdict == Verdict.PASS:
        for note in result.notes:
            click.echo(f"note: {note}", err=True)
        return result
    gaps = [f"unknown: {reason}" for reason in result.reasons if result.verdict == Verdict.UNKNOWN]
    click.echo("\n".join([*text.render_problems(result), *gaps]), err=True)
    raise click.exceptions.Exit(result.verdict.exit_status)


def write(output: str | None, content: str | bytes) -> None:
    if output is None or output == "-":
        click.echo(content, nl=False)
    else:
        files.write_whole(output, content)
