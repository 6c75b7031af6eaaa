from __future__ import annotations

import contextlib
import hashlib
import os
import time
from typing import TYPE_CHECKING, Any

import click

from mlirguard.cli import flags, reporting
from mlirguard.cli.progress import status_line
from mlirguard.driver.batch import available_cores
from mlirguard.driver.job import Job
from mlirguard.driver.options import FLAG_NAMES, Options, options_from_values
from mlirguard.report import text
from mlirguard.report.outcome import Outcome, Shard
from mlirguard.results import Result, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError

if TYPE_CHECKING:
    from mlirguard.hunt.campaign import Campaign
    from mlirguard.hunt.faults import Found
    from mlirguard.hunt.workers import Workers

_SECONDS_BETWEEN_LINES = 30


@click.command(short_help="Find a pipeline's faults with generated programs.")
@flags.pipeline
@click.option(
    "-o", "--output", default="mlirguard-found", show_default=True, metavar="DIR", help="Where the tests go."
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0, max=10**7, min_open=True),
    default=60,
    show_default=True,
    metavar="S",
    help="Seconds for the search and the reductions.",
)
@click.option(
    "--programs", type=click.IntRange(min=1), metavar="N", help="Stop after about this many programs."
)
@click.option("--seed", type=int, default=0, metavar="N", help="Seed for the programs.")
@click.option(
    "--corpus", metavar="PATH", multiple=True, help="Also mutate these modules, or those in this folder."
)
@click.option(
    "--baseline", metavar="FILE", help="The faults in this file are known, and do not fail the hunt."
)
@click.option("--update-baseline", is_flag=True, help="Add what is found to that file.")
@flags.workers
@flags.skip_inputs
@flags.comparison
@flags.runtime
@reporting.flags
@flags.limits
def hunt(**given: Any) -> int:
    """Write random programs, check those that the pipeline changes, and leave a reduced lit test in DIR
    for each distinct fault. With no --pipeline, try upstream's passes and transform schedules.

    Ctrl-C ends the hunt, and reports what it has found.
    """
    reports = reporting.Reports.take(given)
    # Here the seed is that of the programs, and not that of a check's inputs.
    values = {name: given.pop(name) for name in FLAG_NAMES if name in given and name != "seed"}
    try:
        outcome, summary = _run(reports, options_from_values(values), **given)
    except InputError as error:
        return reports.refuse([given["output"]], error)
    if reports.is_text:
        for standing in outcome.standings:
            if standing.verdict != Verdict.PASS:
                click.echo(text.render_result(standing.result))
    for line in summary:
        click.echo(text.printable(line), err=not reports.is_text)
    reports.deliver(outcome)
    return outcome.verdict.exit_status


def _run(
    reports: reporting.Reports,
    options: Options,
    output: str,
    budget: float,
    programs: int | None,
    seed: int,
    corpus: tuple[str, ...],
    baseline: str | None,
    update_baseline: bool,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    jobs: int | None,
) -> tuple[Outcome, list[str]]:
    started = time.monotonic()
    if update_baseline and (shard or not baseline):
        raise InputError("--update-baseline needs a --baseline, and the whole hunt, not a --shard")
    read = [*flags.files_read(Job("", options)), *corpus]
    reports.require_writable([baseline, *read])
    if baseline and update_baseline:
        files.require_writable(baseline, read)

    from mlirguard.hunt import conclusion, signatures
    from mlirguard.hunt.campaign import Campaign, Plan, hunting_options
    from mlirguard.hunt.preparing import prepare
    from mlirguard.hunt.programs.corpus import read_corpus

    known = signatures.read_baseline(baseline) if baseline else []
    options = hunting_options(options)
    prepare(options, output)
    seeds, notes = read_corpus(corpus, options)
    left = budget - (time.monotonic() - started)
    campaign = Campaign(Plan(f"{seed} {shard[0] if shard else 1}", output, left, programs, seeds))
    with contextlib.closing(_workers(options, scheduler, jobs)) as workers:
        notes += _follow(campaign, workers)
    if baseline and update_baseline:
        known = signatures.write_baseline(baseline, known, [found.signature for found in campaign.found])
        notes.append(f"wrote {baseline}")
    standings = conclusion.standings_of(
        campaign, Result(output, pipeline=options.pipeline, notes=notes), known
    )
    outcome = Outcome(standings, is_gate=bool(baseline or shard))
    if shard:
        plan = hashlib.sha256(repr(("hunt", seed, options.pipeline)).encode()).hexdigest()[:16]
        outcome.shard = Shard(*shard, plan)
    spent = f"{time.monotonic() - started:.0f} s, {sum(os.times()[:4]):.0f} s of CPU here"
    remarks = [f"note: {note}" for note in (*notes, *conclusion.remarks_on(campaign))]
    return outcome, [*remarks, f"hunt: {outcome.verdict} ({outcome.tally()}): {campaign}, in {spent}"]


def _workers(options: Options, scheduler: str | None, jobs: int | None) -> Workers:
    if scheduler is None:
        from mlirguard.hunt.workers import LocalWorkers

        return LocalWorkers(options, jobs or available_cores())
    from mlirguard.hunt.cluster import ClusterWorkers

    return ClusterWorkers(options, scheduler)


def _follow(campaign: Campaign, workers: Workers) -> list[str]:
    """Run it and show its progress. Gives a note if it was interrupted."""
    last = time.monotonic()
    with status_line() as show:

        def announce(found: Found | None) -> None:
            nonlocal last
            is_news = found is not None or time.monotonic() - last > _SECONDS_BETWEEN_LINES
            last = time.monotonic() if is_news else last
            show(f"{campaign}{f'; wrote {text.printable(found.result.file)}' if found else ''}", is_news)

        try:
            campaign.run(workers, announce)
        except KeyboardInterrupt:
            return ["the hunt was interrupted"]
    return []
