"""Checks files side by side, a forked worker each."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence

from mlirguard.driver.job import Job
from mlirguard.driver.supervision import Supervised, Watch, side_by_side, supervised
from mlirguard.driver.warming import warm_up
from mlirguard.results import Result
from mlirguard.support import importing


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    jobs: Sequence[Job], workers: int = 1, show: Callable[[str], None] | None = None
) -> Generator[tuple[int, list[Result]], None, None]:
    if len(jobs) > 1:
        warm_up()
    return side_by_side(jobs, _start, workers, show)


def run_job(job: Job) -> list[Result]:
    return _start(job).results()


def _start(job: Job) -> Supervised:
    def work(watch: Watch) -> list[Result]:
        with importing.quickly():
            from mlirguard.driver.checking import check_job

        return check_job(watch, job)

    return supervised(work, Result(job.file, pipeline=job.options.pipeline), job.options)
