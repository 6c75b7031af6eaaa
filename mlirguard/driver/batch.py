"""Checks files side by side, a forked worker each."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlirguard.driver.options import Options
from mlirguard.driver.supervision import Supervised, Watch
from mlirguard.results import Result
from mlirguard.support import importing, worker


@dataclass(frozen=True)
class Job:
    """A file to check. With `content`, `file` is only its name, and nothing is looked for beside it."""

    file: str
    options: Options
    content: bytes | None = None

    @property
    def is_pytorch(self) -> bool:
        return self.content is None and re.search(r"\.py(:\w*)?$", self.file) is not None

    @property
    def path(self) -> str:
        """`file`, without the function that follows a PyTorch model's."""
        return re.sub(r":\w*$", "", self.file) if self.is_pytorch else self.file

    @property
    def python_files(self) -> list[str]:
        """The user's passes and reference."""
        reference = (self.options.reference or "").rpartition(":")[0]
        return [path for path in (*self.options.load, reference) if path]

    def data_beside(self) -> tuple[str | None, str | None]:
        """`NAME.in.npz` and `NAME.out.npz` for `NAME.mlir` or `NAME.*.mlir`, where they exist."""
        if self.content is None and Path(self.file).name:
            stem = Path(self.file)
            while stem.suffix:
                stem = stem.with_suffix("")
                inputs, expected = (_if_present(f"{stem}.{kind}.npz") for kind in ("in", "out"))
                if inputs or expected:
                    return inputs, expected
        return None, None


def _if_present(path: str) -> str | None:
    return path if os.path.isfile(path) else None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job], workers: int = 1) -> Generator[tuple[int, list[Result]], None, None]:
    """Each job's position and results, as they come. Closing the iterator ends every worker."""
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
            position, task = running.pop(worker.wait_any(list(running)))
            yield position, task.results()
    finally:
        for child in running:
            child.close()


def run_job(job: Job) -> list[Result]:
    return _start(job).results()


def warm_up() -> None:
    """Load here, once, what every worker needs, so that a fork starts with it."""
    from mlirguard.driver import warming

    warming.warm_up()


def _start(job: Job) -> Supervised:
    def work(watch: Watch) -> list[Result]:
        with importing.quickly():
            from mlirguard.driver.checking import check_job

        return check_job(watch, job)

    return Supervised(work, Result(job.file, pipeline=job.options.pipeline), job.options.timeout)
