"""Runs a gate's checks, from the cache where it can, and judges them against the baseline."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from mlirguard.driver.job import Job
from mlirguard.gate import dependencies
from mlirguard.gate.baseline import Baseline
from mlirguard.gate.cache import Cache, key_of
from mlirguard.gate.config import Check
from mlirguard.report.outcome import Outcome, Shard, Standing
from mlirguard.results import Finding, Result, Rule, Stage, Verdict

# Gives each job's position and results, in any order.
Executor = Callable[[Sequence[Job]], Generator[tuple[int, list[Result]], None, None]]


@dataclass
class Done:
    check: Check
    results: list[Result]
    cached: bool


def shard_of(checks: list[Check], index: int, count: int) -> tuple[list[Check], Shard]:
    plan = hashlib.sha256(repr([(check.module, check.label) for check in checks]).encode()).hexdigest()[:16]
    return checks[index - 1 :: count], Shard(index, count, plan)


def run(
    checks: Sequence[Check], execute: Executor, cache: Cache | None, announce: Callable[[Done], None]
) -> list[Done]:
    """In the order of `checks`; `announce` hears of each as it ends."""
    dependencies.forget()
    keys = [key_of(check.job) if cache else None for check in checks]
    done: dict[int, Done] = {}

    def finish(position: int, results: list[Result], cached: bool) -> None:
        done[position] = Done(
            checks[position], [_within_budget(r, checks[position]) for r in results], cached
        )
        announce(done[position])

    for position, key in enumerate(keys):
        if cache and key and (results := cache.get(key)):
            finish(position, results, True)
    left = [position for position in range(len(checks)) if position not in done]
    if left:
        with contextlib.closing(execute([checks[position].job for position in left])) as finished:
            for number, results in finished:
                key = keys[left[number]]
                # A file that changed while it was being checked has no result under either key.
                if cache and key and key == key_of(checks[left[number]].job):
                    cache.put(key, results)
                finish(left[number], results, False)
    return [done[position] for position in range(len(checks))]


def judge(finished: Sequence[Done], baseline: Baseline, shard: Shard | None = None) -> Outcome:
    standings: list[Standing] = []
    fixed: list[str] = []
    for done in finished:
        more, mended = baseline.judge(done.check, done.results, done.cached)
        standings += more
        fixed += mended
    return Outcome(standings, True, fixed, shard)


def baseline_of(finished: Sequence[Done]) -> Baseline:
    baseline = Baseline()
    for done in finished:
        baseline.record(done.check, done.results)
    return baseline


def _within_budget(result: Result, check: Check) -> Result:
    peak = int(result.metrics.get("pool_peak_bytes", 0))
    if check.pool_budget is not None and peak > check.pool_budget:
        message = f"the pool's peak is {peak:,} bytes, over the budget of {check.pool_budget:,}"
        result.findings.append(Finding(Rule.POOL_BUDGET, Stage.EXECUTE, message))
        result.verdict = Verdict.FAIL
    return result
