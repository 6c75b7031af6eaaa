from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import click

from mlirguard.cli import flags, reporting
from mlirguard.cli.progress import status_line
from mlirguard.driver.batch import available_cores, run_jobs
from mlirguard.driver.job import Job
from mlirguard.driver.options import options_from_values
from mlirguard.report import text
from mlirguard.report.outcome import Outcome
from mlirguard.results import Result, Verdict
from mlirguard.support.errors import InputError

_QUIET_SECONDS = 2


@click.command(short_help="Compile, prove, run and compare modules.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@flags.pipeline
@click.option(
    "--against", metavar="OTHER.mlir", help="OTHER is the compiled form of FILE; no pipeline is under test."
)
@click.option(
    "--dumps",
    is_flag=True,
    help="FILE is a log of --mlir-print-ir-after-all; judge each dump against the one before.",
)
@flags.entry
@flags.inputs
@click.option("--expect", metavar="Y.npz", help="The results that those inputs should give.")
@flags.comparison
@flags.runtime
@flags.stages
@click.option(
    "--split-input-file/--no-split-input-file",
    default=True,
    help="Check the modules between `// -----` lines apart (the default).",
)
@click.option(
    "--verify-diagnostics",
    is_flag=True,
    help="Pass if the findings are just those that expected-error and expected-note comments name.",
)
@reporting.flags
@click.option("--artifacts", metavar="DIR", help="Keep the inputs, both outputs and the IR there.")
@click.option("--timing", is_flag=True, help="Show the CPU time of each step.")
@flags.jobs
@flags.limits
def check(
    files: tuple[str, ...],
    verify_diagnostics: bool,
    timing: bool,
    jobs: int | None,
    **given: Any,
) -> int:
    """Run a pipeline on each FILE, prove its buffers safe and its frees in stack order, run the
    result under guards, and compare it with a NumPy reference.

    FILE is MLIR text or bytecode, `-` for standard input, or `model.py:factory` for a PyTorch model.
    With no --pipeline, a module that holds tensors and no frees gets `default`, and any other `none`.
    """
    results: list[Result] = []
    workers = jobs or available_cores()
    reports = reporting.Reports.take(given)
    try:
        options = options_from_values(given)
        options = replace(options, timeline="html" in reports.paths, workers=max(workers // len(files), 1))
        work = [flags.job_for(file, options) for file in files]
        reports.require_writable(path for job in work for path in flags.files_read(job))
    except InputError as error:
        return reports.refuse(files, error)
    for job, found in in_order(work, workers):
        if verify_diagnostics:
            from mlirguard.driver.expectations import verified

            found = verified(job, found)
        results += found
        for result in found if reports.is_text else ():
            click.echo(text.render_result(result, timing), err=result.verdict == Verdict.ERROR)
    outcome = Outcome.of(results)
    reports.deliver(outcome)
    if reports.is_text and len(results) > 1:
        click.echo(f"{len(results)} results: {outcome.tally()}")
    return outcome.verdict.exit_status


def in_order(work: Sequence[Job], workers: int) -> Iterator[tuple[Job, list[Result]]]:
    done: dict[int, list[Result]] = {}
    following = 0
    started = time.monotonic()

    def show(doing: str) -> None:
        if (seconds := time.monotonic() - started) > _QUIET_SECONDS:
            status(text.printable(f"[{len(done) + following}/{len(work)}] {doing}, {seconds:.0f} s"), False)

    with status_line() as status, contextlib.closing(run_jobs(work, workers, show)) as finished:
        for position, results in finished:
            status("", False)
            done[position] = results
            while following in done:
                yield work[following], done.pop(following)
                following += 1
