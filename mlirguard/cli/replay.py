from __future__ import annotations

from typing import Any

import click

from mlirguard.cli import flags, reporting
from mlirguard.cli.check import in_order
from mlirguard.driver.batch import available_cores
from mlirguard.driver.options import options_from_values
from mlirguard.replay import table
from mlirguard.replay.planning import plan_of, tests_in
from mlirguard.report import text
from mlirguard.report.outcome import Outcome
from mlirguard.results import Pool, Result, Verdict
from mlirguard.support.errors import InputError
from mlirguard.support.wording import counted


@click.command(
    short_help="Check what the RUN lines of lit tests do.",
    context_settings={"default_map": {"pool": Pool.NONE.value}},
)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@flags.tool
@flags.entry
@flags.generated_inputs
@flags.comparison
@flags.runtime
@flags.stages
@reporting.flags
@click.option("--verbose", "-v", is_flag=True, help="Show every result, not only the failures.")
@flags.jobs
@flags.limits
def replay(paths: tuple[str, ...], verbose: bool, jobs: int | None, **given: Any) -> int:
    """Find each call of an opt tool in the RUN lines of lit tests, and check its output against its
    input. No other command is run. A PATH is a test, or a folder of tests.

    Only faults that the passes brought in are reported. The order of frees counts with --pool lifo.
    """
    reports = reporting.Reports.take(given)
    try:
        plan = plan_of(tests_in(paths), options_from_values(given))
        reports.require_writable(path for job in plan.jobs for path in flags.files_read(job))
    except InputError as error:
        return reports.refuse(paths, error)
    results: list[Result] = []
    for _, found in in_order(plan.jobs, jobs or available_cores()):
        results += found
        for result in found if reports.is_text else ():
            if verbose or result.verdict in (Verdict.FAIL, Verdict.ERROR):
                click.echo(text.render_result(result), err=result.verdict == Verdict.ERROR)
    outcome = Outcome.of(results)
    reports.deliver(outcome)
    if reports.is_text:
        click.echo(table.render(results, plan))
        click.echo(f"{counted(len(results), 'result')}: {outcome.tally()}")
    return outcome.verdict.exit_status
