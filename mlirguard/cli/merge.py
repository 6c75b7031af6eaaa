from __future__ import annotations

from typing import Any

import click

from mlirguard.cli import reporting
from mlirguard.cli.gate import conclude


@click.command(short_help="Join the reports of a gate's shards.")
@click.argument("shards", nargs=-1, required=True, metavar="SHARD.json...")
@reporting.flags
def merge(shards: tuple[str, ...], **given: Any) -> int:
    """Join the JSON reports of a gate's or a hunt's shards into one verdict. A missing shard is an error."""
    from mlirguard.gate import merging
    from mlirguard.hunt.signatures import without_repeats

    reports = reporting.Reports.take(given)
    reports.require_writable(shards)
    return conclude(without_repeats(merging.merge(shards)), reports)
