"""A hunt's results, and the baseline that sets known faults aside."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace

from mlirguard.hunt.campaign import Campaign
from mlirguard.hunt.faults import Signature
from mlirguard.hunt.learning import Fate
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.results import CHECK_STAGES, Gap, GapKind, Result, Status, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.wording import counted

VERSION = 1


def read_baseline(path: str) -> list[Signature]:
    """Empty if there is no such file."""
    if not os.path.exists(path):
        return []
    text = files.read_text(path)
    try:
        document = json.loads(text)
        if document["version"] != VERSION:
            raise ValueError(f"its version is not {VERSION}")
        return [Signature.from_json(row) for row in document["faults"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a baseline of `mlirguard hunt` ({error!r:.100})") from None


def write_baseline(path: str, known: Sequence[Signature], found: Sequence[Signature]) -> list[Signature]:
    """A fault that one hunt did not meet may still be there, so none is dropped."""
    kept = [*known, *(each for each in found if not any(map(each.is_same, known)))]
    rows = sorted(json.dumps(signature.to_json()) for signature in kept)
    files.write_whole(path, f'{{"version": {VERSION}, "faults": [\n' + ",\n".join(rows) + "\n]}\n")
    return kept


def standings_of(campaign: Campaign, blank: Result, known: Sequence[Signature]) -> list[Standing]:
    """One for each fault, or else one for the hunt."""
    standings = []
    for entry in campaign.catalogue.entries:
        if not entry.found.is_own:
            result = entry.found.result
            result = replace(
                result, notes=[*result.notes, f"{counted(entry.programs, 'program')} showed this"]
            )
            is_known = any(map(entry.found.signature.is_same, known))
            standings.append(
                Standing(result, Verdict.PASS, [0]) if is_known else Standing(result, Verdict.FAIL)
            )
    if standings:
        return standings
    result = _without_faults(campaign, blank)
    return [Standing(result, result.verdict)]


def remarks_on(campaign: Campaign) -> list[str]:
    own = [entry.found.result.file for entry in campaign.catalogue.entries if entry.found.is_own]
    lines = [f"{file} shows a fault of mlirguard itself, and of no pass; please report it" for file in own]
    lines += [
        f"set aside {counted(n, 'failing program')}: {why}" for why, n in campaign.catalogue.dismissed.items()
    ]
    if not campaign.changed and campaign.fates[Fate.CHECKED]:
        lines.append("the pipeline changed none of the programs; --corpus or --load can give it its own ops")
    commonest = campaign.gaps.most_common(3) if campaign.gaps.total() > campaign.fates[Fate.CHECKED] else []
    return lines + [f"{counted(count, 'program')} went unchecked: {gap.message}" for gap, count in commonest]


def without_repeats(outcome: Outcome) -> Outcome:
    """Of the faults that several shards found, the first. Once there is one, no shard's `pass`."""
    seen: list[Signature] = []
    kept = []
    for standing in outcome.standings:
        for data in filter(None, (finding.details.get("signature") for finding in standing.result.findings)):
            if not any(map(Signature.from_json(data).is_same, seen)):
                seen.append(Signature.from_json(data))
                kept.append(standing)
    return replace(outcome, standings=kept) if kept else outcome


def _without_faults(campaign: Campaign, blank: Result) -> Result:
    metrics = {
        "programs": campaign.fates.total(),
        "changed": campaign.changed,
        "checked": campaign.fates[Fate.CHECKED],
    }
    result = replace(blank, notes=[*blank.notes, *remarks_on(campaign)], metrics=dict(metrics))
    if campaign.waiting or campaign.catalogue.is_unfinished:
        result.gaps = [
            Gap(GapKind.RESOURCES, "a program failed, but could not be confirmed in time; raise --budget")
        ]
    elif not campaign.fates[Fate.CHECKED]:
        gaps = [gap for gap, _ in campaign.gaps.most_common(1)]
        result.gaps = gaps or [Gap(GapKind.RESOURCES, "no program was checked in time; raise --budget")]
    else:
        result.verdict, result.stages = Verdict.PASS, dict.fromkeys(CHECK_STAGES, Status.PASS)
        result.values = "tested"
    return result
