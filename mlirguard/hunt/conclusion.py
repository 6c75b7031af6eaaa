"""A hunt's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlirguard.hunt.campaign import Campaign
from mlirguard.hunt.catalogue import CUT_OFF
from mlirguard.hunt.learning import Fate
from mlirguard.hunt.signatures import Signature
from mlirguard.report.outcome import Standing
from mlirguard.results import CHECK_STAGES, Gap, GapKind, Result, Status, Verdict
from mlirguard.support.wording import counted


def standings_of(campaign: Campaign, blank: Result, known: Sequence[Signature]) -> list[Standing]:
    """One for each fault. The hunt has its own if there is none, or if known ones would hide a doubt."""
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
    result = _without_faults(campaign, blank)
    if not standings or (result.gaps and all(standing.verdict == Verdict.PASS for standing in standings)):
        standings.append(Standing(result, result.verdict))
    return standings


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


def _without_faults(campaign: Campaign, blank: Result) -> Result:
    metrics: dict[str, float] = {
        "programs": campaign.fates.total(),
        "changed": campaign.changed,
        "checked": campaign.fates[Fate.CHECKED],
    }
    result = replace(blank, notes=[*blank.notes, *remarks_on(campaign)], metrics=metrics)
    doubts = campaign.catalogue.doubts(campaign.waiting)
    # A pipeline that changed nothing cannot have been the cause.
    if doubts and campaign.changed:
        kind = GapKind.RESOURCES if doubts[0] == CUT_OFF else GapKind.UNDECIDED
        result.gaps = [Gap(kind, f"a program failed, but {doubts[0]}")]
    elif not campaign.fates[Fate.CHECKED]:
        gaps = [gap for gap, _ in campaign.gaps.most_common(1)]
        result.gaps = gaps or [Gap(GapKind.RESOURCES, "no program was checked in time; raise --budget")]
    else:
        result.verdict, result.stages = Verdict.PASS, dict.fromkeys(CHECK_STAGES, Status.PASS)
        result.values = "tested"
    return result
