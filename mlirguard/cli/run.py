from __future__ import annotations

from typing import Any

import click

from mlirguard.cli import flags, products
from mlirguard.driver.options import options_from_values
from mlirguard.driver.supervision import Watch
from mlirguard.results import Result


@click.command(short_help="Run a module once, on one engine.")
@click.argument("file")
@click.option("--engine", type=click.Choice(["reference", "jit"]), default="jit", show_default=True)
@click.option(
    "-o",
    "--output",
    metavar="Y.npz",
    help="Write the results, then each memref argument's final contents, there.",
)
@flags.pipeline
@flags.entry
@flags.inputs
@flags.runtime
@flags.limits
def run(file: str, engine: str, output: str | None, **given: Any) -> None:
    """Run FILE with the NumPy reference, or compile it and run it under guards. Nothing is compared."""
    job = flags.job_for(file, options_from_values(given))

    def work(watch: Watch) -> list[Result]:
        from mlirguard.driver.transforming import run_once

        return run_once(watch, job, engine)

    product = products.make(work, job, output)
    click.echo(product.text, nl=False, err=output == "-")
    if output is None:
        for described in product.outputs:
            click.echo(described)
    else:
        products.write(output, product.npz)
