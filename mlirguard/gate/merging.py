"""Joins the reports of a gate's shards."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.report import json
from mlirguard.report.outcome import Outcome, Shard
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.wording import listed

_LARGEST_REPORT = 4 << 30


def merge(paths: Sequence[str]) -> Outcome:
    """Refuses anything but each shard of one gate, once."""
    shards: dict[int, tuple[str, Outcome]] = {}
    first: Shard | None = None
    for path in paths:
        outcome = json.parse(files.decode(files.read_bytes(path, _LARGEST_REPORT), path), path)
        if (shard := outcome.shard) is None:
            raise InputError(f"{path}: is not the report of `mlirguard gate --shard`")
        first = first or shard
        if (shard.count, shard.plan) != (first.count, first.plan):
            raise InputError(
                f"{path}: is from another gate than {paths[0]}: other checks, or another number of shards"
            )
        if shard.index in shards:
            raise InputError(
                f"{path} and {shards[shard.index][0]} are both shard {shard.index}/{shard.count}"
            )
        shards[shard.index] = (path, outcome)
    assert first is not None
    if missing := [f"{index}/{first.count}" for index in range(1, first.count + 1) if index not in shards]:
        raise InputError(f"missing shard {listed(missing)}")
    outcomes = [outcome for _, outcome in (shards[index] for index in sorted(shards))]
    standings = [standing for outcome in outcomes for standing in outcome.standings]
    standings.sort(key=lambda standing: standing.result.file)
    return Outcome(standings, True, [line for outcome in outcomes for line in outcome.fixed])
