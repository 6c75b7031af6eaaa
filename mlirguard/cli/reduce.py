from __future__ import annotations

import os
from typing import Any

import click

from mlirguard.cli import flags
from mlirguard.cli.progress import status_line
from mlirguard.driver.options import options_from_values
from mlirguard.support import files
from mlirguard.support.wording import counted


@click.command(short_help="Shrink a failing module to a small lit test.")
@click.argument("file")
@click.option(
    "-o", "--output", required=True, metavar="SMALL.mlir", help="Always holds the best case so far."
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0),
    default=300,
    show_default=True,
    metavar="S",
    help="Seconds to search for.",
)
@flags.pipeline
@flags.entry
@flags.inputs
@flags.comparison
@flags.runtime
@flags.limits
def reduce(file: str, output: str, budget: float, **given: Any) -> None:
    """Shrink the ops, the shapes and the pipeline of FILE's first finding, while the same rule is
    blamed on the same pass and the source stays defined. Ctrl-C keeps the best case so far.

    FILE may be `model.py:factory`; then its export to linalg is shrunk.
    """
    job = flags.job_for(file, options_from_values(given))
    files.require_writable(output, flags.files_read(job))

    from mlirguard.reduce.case import lit_test
    from mlirguard.reduce.exports import exported_job
    from mlirguard.reduce.reducer import Reducer

    examples = f"{output}.inputs.npz"
    if is_exported := job.is_pytorch:
        job = exported_job(job, examples)
    reducer = Reducer(job)
    if is_exported and reducer.options.inputs != examples and job.options.inputs == examples:
        # Generated inputs show the fault too.
        os.remove(examples)

    def save() -> None:
        files.write_whole(output, lit_test(reducer.best, reducer.fault, reducer.options))

    def state() -> str:
        best = reducer.best
        return f"{counted(best.op_count, 'op')}, {counted(len(best.elements), 'pipeline element')}"

    save()
    click.echo(f"reducing {reducer.fault}: {state()}", err=True)
    ending = "stopped early"
    try:
        with status_line() as show:

            def announce(gained: bool) -> None:
                if gained:
                    save()
                show(f"{state()}, after {counted(reducer.attempts, 'attempt')}", gained)

            ending = "nothing more to remove" if reducer.reduce(budget, announce) else "out of time"
    finally:
        save()
        click.echo(f"wrote {output}: {state()}, from {counted(reducer.original.op_count, 'op')} ({ending})")
