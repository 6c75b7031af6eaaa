from __future__ import annotations

import shutil
import sys
from typing import Any

import click

from mlirguard.cli import flags, products
from mlirguard.driver.options import options_from_values


@click.command(short_help="Show buffers' lifetimes, before and after the repair.")
@click.argument("file")
@flags.pipeline
@flags.entry
@click.option(
    "-o", "--output", metavar="X.svg", help="Draw them as SVG there, not as text on standard output."
)
@flags.limits
def explain(file: str, output: str | None, **given: Any) -> None:
    """Show when each buffer of FILE is allocated, used and freed, and which frees are out of order.

    Nothing is checked: the picture follows the program's text, not its paths.
    """
    from mlirguard.driver import explain as driver
    from mlirguard.report.timeline import svg as timeline_svg
    from mlirguard.report.timeline import text as timeline_text

    job = flags.job_for(file, options_from_values(given))
    product = products.make(lambda watch: driver.explain(watch, job), job, output)
    assert isinstance(product, driver.Explanation)
    title = f"{job.file}: @{product.entry}"
    if output is None:
        unicode = (sys.stdout.encoding or "").lower().startswith("utf")
        click.echo(
            timeline_text.render(product.panels, title, shutil.get_terminal_size((100, 24)).columns, unicode)
        )
    else:
        products.write(output, timeline_svg.render(product.panels, title))
