"""Runs a gate's checks, from the cache where it can, and holds them to their budgets."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from mlirguard.driver.batch import available_cores, run_jobs
from mlirguard.driver.job import Job
from mlirguard.gate import dependencies, reads
from mlirguard.gate.cache import Cache, key_of
from mlirguard.gate.config import Check
from mlirguard.results import Finding, Gap, GapKind, Result, Rule, Stage, Verdict
from mlirguard.support.records import dataclass

Executor = Callable[[Sequence[Job]], reads.Finished]


@dataclass
class Done:
    check: Check
    results: list[Result]
    cached: bool


def executor(scheduler: str | None, workers: int | None) -> Executor:
    """On the Dask cluster at that address, or else in workers on this machine."""
    if scheduler is None:
        return functools.partial(_run_here, workers or available_cores())
    from mlirguard.gate.cluster import run_on_cluster

    return functools.partial(run_on_cluster, scheduler)


def _run_here(workers: int, jobs: Sequence[Job]) -> reads.Finished:
    with contextlib.closing(run_jobs(jobs, workers)) as finished:
        for position, results in finished:
            manifest, is_complete = reads.manifest_of(jobs[position], results)
            yield position, results, manifest if is_complete else None


def run(
    checks: Sequence[Check],
    execute: Executor,
    cache: Cache | None,
    announce: Callable[[Done], None],
    past_faults: bool,
) -> list[Done]:
    """In the order of `checks`; `announce` hears of each as it ends."""
    jobs = [
        replace(check.job, options=replace(check.job.options, past_faults=past_faults)) for check in checks
    ]
    done: dict[int, Done] = {}

    def finish(position: int, results: list[Result], cached: bool) -> None:
        check = checks[position]
        done[position] = Done(
            check, [_within_budget(result, check.pool_budget) for result in results], cached
        )
        announce(done[position])

    keys = [key_of(job) for job in jobs] if cache else []
    for position, key in enumerate(keys):
        if cache and (results := cache.get(key)):
            finish(position, results, True)
    if left := [position for position in range(len(checks)) if position not in done]:
        waiting = [dependencies.traced(jobs[position]) if cache else jobs[position] for position in left]
        with contextlib.closing(execute(waiting)) as finished:
            for number, results, manifest in finished:
                if cache and manifest is not None and (key := keys[left[number]]) == key_of(waiting[number]):
                    cache.put(key, results, manifest)
                finish(left[number], results, False)
    return [done[position] for position in range(len(checks))]


def _within_budget(result: Result, budget: int | None) -> Result:
    if budget is None:
        return result
    peak = result.metrics.get("pool_peak_bytes")
    if peak is not None and peak > budget:
        message = f"the pool's peak is {int(peak):,} bytes, over the budget of {budget:,}"
        result.findings.append(Finding(Rule.POOL_BUDGET, Stage.EXECUTE, message))
        result.verdict = Verdict.FAIL
    elif peak is None and result.verdict == Verdict.PASS:
        result.gaps.append(Gap(GapKind.UNSUPPORTED, "no compiled code ran, so `pool-budget` was not checked"))
        result.verdict = Verdict.UNKNOWN
    return result
