from __future__ import annotations

from typing import Any

import click

from mlirguard.cli import flags, products
from mlirguard.driver.options import options_from_values
from mlirguard.driver.supervision import Watch
from mlirguard.results import Result


@click.command(short_help="Print a module after a pipeline.")
@click.argument("file")
@flags.pipeline
@click.option("-o", "--output", metavar="OUT", help="Write the IR there, not to standard output.")
@flags.limits
def opt(file: str, output: str | None, **given: Any) -> None:
    """Print the IR of FILE after a pipeline. Nothing is checked."""
    job = flags.job_for(file, options_from_values(given))

    def work(watch: Watch) -> list[Result]:
        from mlirguard.driver.transforming import transform

        return transform(watch, job)

    products.write(output, products.make(work, job, output).text)
