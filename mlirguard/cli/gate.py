from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from mlirguard.cli import flags, reporting
from mlirguard.cli.progress import progress_bar
from mlirguard.report import text
from mlirguard.report.outcome import Outcome
from mlirguard.support import files
from mlirguard.support.errors import InputError

if TYPE_CHECKING:
    from mlirguard.gate.running import Done


@click.command(short_help="Check a whole corpus against a baseline.")
@click.option(
    "--config", "-c", metavar="FILE", help="[default: the nearest mlirguard.toml or pyproject.toml]"
)
@click.option("--update-baseline", is_flag=True, help="Record what is found now as known.")
@click.option(
    "--opt", metavar="TOOL", help="Run every pipeline in this program, whatever the configuration says."
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@flags.workers
@reporting.flags
def gate(**given: Any) -> int:
    """Check each configured module under each pipeline.

    The gate fails on a finding that the baseline does not know, on a pass that became unknown, and
    on a pool peak over its budget.
    """
    reports = reporting.Reports.take(given)
    try:
        outcome = _run(reports, **given)
    except InputError as error:
        return reports.refuse([given["config"] or "mlirguard.toml"], error)
    return conclude(outcome, reports)


def conclude(outcome: Outcome, reports: reporting.Reports) -> int:
    for part in text.render_gate(outcome) if reports.is_text else ():
        click.echo(part)
    reports.deliver(outcome)
    return outcome.verdict.exit_status


def _run(
    reports: reporting.Reports,
    config: str | None,
    update_baseline: bool,
    opt: str | None,
    no_cache: bool,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    jobs: int | None,
) -> Outcome:
    from mlirguard.gate import baseline as baselines
    from mlirguard.gate import config as configuration
    from mlirguard.gate import merging, running
    from mlirguard.gate.cache import Cache

    if update_baseline and shard:
        raise InputError("--update-baseline needs the whole gate, not a --shard")
    loaded = configuration.load(config, opt)
    checks, part = merging.shard_of(loaded, *shard) if shard else (loaded.checks, None)
    baseline = baselines.Baseline.read(loaded.baseline)
    # The first format never saw what lies behind its findings, so it could not excuse that.
    is_current = update_baseline or baseline.version == baselines.VERSION

    def inputs() -> Iterator[str | None]:
        yield loaded.path
        for check in loaded.checks:
            yield from flags.files_read(check.job)

    reports.require_writable(itertools.chain([loaded.baseline], inputs()))
    if update_baseline:
        files.require_writable(loaded.baseline, inputs())
    with progress_bar("checking", len(checks)) as bar:

        def announce(done: Done) -> None:
            standings = baseline.judge(done.check, done.results, done.cached).standings
            bar.advance([text.render_standing(standing) for standing in standings] if reports.is_text else [])

        cache = None if no_cache else Cache(loaded.cache)
        finished = running.run(checks, running.executor(scheduler, jobs), cache, announce, is_current)
    if update_baseline:
        baselines.write(loaded.baseline, [(done.check, done.results) for done in finished])
        baseline = baselines.Baseline.read(loaded.baseline)
        click.echo(f"wrote {loaded.baseline}", err=True)
    if not is_current:
        click.echo(
            f"note: {loaded.baseline} is in format {baseline.version}, where a known fault can hide a new "
            "one; while the gate passes, run `mlirguard gate --update-baseline`",
            err=True,
        )
    outcome = Outcome.joined(baseline.judge(done.check, done.results, done.cached) for done in finished)
    outcome.gone += baseline.gone_from(loaded.checks)
    outcome.shard = part
    return outcome
