"""Runs a hunt's tasks in forked workers."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Protocol

from mlirguard.driver.extensions import extended
from mlirguard.driver.options import Options
from mlirguard.support import worker
from mlirguard.support.errors import Unsupported

# It tells what it finds by `worker.report_progress`.
Task = Callable[[Options], None]


class Workers(Protocol):
    @property
    def has_room(self) -> bool: ...

    def start(self, task: Task) -> None: ...

    def next_done(self, deadline: float) -> tuple[Task, list[object]] | None:
        """A task with all that it told. One that is cut off at the deadline has told a part. None if idle."""

    def close(self) -> None: ...


class LocalWorkers:
    def __init__(self, options: Options, count: int) -> None:
        self._options, self._count = options, count
        self._running: dict[worker.Child[None], Task] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._count

    def start(self, task: Task) -> None:
        self._running[_started(task, self._options)] = task

    def next_done(self, deadline: float) -> tuple[Task, list[object]] | None:
        if not self._running:
            return None
        # A child that only sleeps is the alarm clock.
        with worker.Child(lambda: time.sleep(max(deadline - time.monotonic(), 0))) as alarm:
            child = worker.wait_any([*self._running, alarm]) if deadline > time.monotonic() else alarm
        if child is alarm:
            child = next(iter(self._running))
            child.close()
            return self._running.pop(child), child.progress
        return self._running.pop(child), _told(child)

    def close(self) -> None:
        for child in self._running:
            child.close()


def perform(task: Task, options: Options) -> list[object]:
    return _told(_started(task, options))


def _started(task: Task, options: Options) -> worker.Child[None]:
    def work() -> None:
        with extended(options):
            task(options)

    return worker.Child(work)


def _told(child: worker.Child[None]) -> list[object]:
    """After its progress, what ended it early, as text."""
    with child:
        try:
            child.result()
        except (worker.Stopped, worker.InternalError, Unsupported) as error:
            return [*child.progress, f"its worker stopped: {error}"]
    return child.progress
