"""Checks files side by side, a forked worker each."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence

from mlirguard.driver.job import Job
from mlirguard.driver.supervision import Supervised, Watch, supervised
from mlirguard.results import Result
from mlirguard.support import float_mode, importing, worker


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    jobs: Sequence[Job], workers: int = 1, show: Callable[[str], None] | None = None
) -> Generator[tuple[int, list[Result]], None, None]:
    """Each job's position and results, as they come. Closing the iterator ends every worker.

    While they run, `show` is told what the oldest is doing.
    """
    if len(jobs) > 1:
        warm_up()
    waiting = list(enumerate(jobs))[::-1]
    running: dict[worker.Child[list[Result]], tuple[int, Supervised]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                position, job = waiting.pop()
                task = _start(job)
                running[task.child] = (position, task)
            meanwhile = (lambda: show(next(iter(running.values()))[1].doing)) if show else None
            position, task = running.pop(worker.wait_any(list(running), meanwhile))
            yield position, task.results()
    finally:
        for child in running:
            child.close()


def run_job(job: Job) -> list[Result]:
    return _start(job).results()


def warm_up() -> None:
    """Load here, once, what every worker needs, so that a fork starts with it."""
    with float_mode.standard():
        from mlirguard.driver import warming

        warming.warm_up()


def _start(job: Job) -> Supervised:
    def work(watch: Watch) -> list[Result]:
        with importing.quickly():
            from mlirguard.driver.checking import check_job

        return check_job(watch, job)

    return supervised(work, Result(job.file, pipeline=job.options.pipeline), job.options)
