"""Cuts a gate into shards, and joins their reports."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from mlirguard._version import __version__
from mlirguard.gate import parcels, reads
from mlirguard.gate.config import Check, Config
from mlirguard.report import json
from mlirguard.report.outcome import Outcome, Shard
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.tracing import Way
from mlirguard.support.wording import listed

_LARGEST_REPORT = 4 << 30


def shard_of(config: Config, index: int, count: int) -> tuple[list[Check], Shard]:
    parts = [__version__, reads.fingerprint(Way.FILE, config.baseline), *map(_described, config.checks)]
    plan = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    return config.checks[index - 1 :: count], Shard(index, count, plan)


def _described(check: Check) -> str:
    """With contents in place of paths, since each shard may have its checkout in another folder."""
    parcel = parcels.first_parcel(check.job)
    contents = parcel.files | parcel.installed
    contents |= {link: contents[real] for link, real in parcel.links.items()}
    flags = ascii(check.job.options.flags())
    for path in sorted(contents, key=len, reverse=True):
        flags = flags.replace(f"={path}", f"={contents[path]}")
    return ascii(
        [
            check.module,
            check.label,
            check.pool_budget,
            flags,
            contents.get(check.job.path),
            sorted(set(contents.values())),
        ]
    )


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
                f"{path}: is from another gate than {paths[0]}: their files, tools, options, baselines, "
                "versions of mlirguard or numbers of shards differ"
            )
        if shard.index in shards:
            raise InputError(
                f"{path} and {shards[shard.index][0]} are both shard {shard.index}/{shard.count}"
            )
        shards[shard.index] = (path, outcome)
    assert first is not None
    if missing := [f"{index}/{first.count}" for index in range(1, first.count + 1) if index not in shards]:
        raise InputError(f"missing shard {listed(missing)}")
    whole = Outcome.joined(shards[index][1] for index in sorted(shards))
    whole.standings.sort(key=lambda standing: standing.result.file)
    return whole
