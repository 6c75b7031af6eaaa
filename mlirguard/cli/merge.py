from __future__ import annotations

from typing import Any

import click

from mlirguard.cli import reporting
from mlirguard.cli.gate import conclude


@click.command(short_help="Join the reports of a gate's shards.")
@click.argument("shards", nargs=-1, required=True, metavar="SHARD.json...")
@reporting.flags
def merge(shards: tuple[str, ...], **given: Any) -> int:
    """Join the JSON reports of `mlirguard gate --shard` into one verdict. A missing shard is an error."""
    from mlirguard.gate import merging

    reports = reporting.Reports.take(given)
    reports.require_writable(shards)
    return conclude(merging.merge(shards), reports)
