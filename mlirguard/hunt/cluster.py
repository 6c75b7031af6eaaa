"""Runs a hunt's tasks on a Dask cluster, by the gate's parcels: each travels with the user's files."""

from __future__ import annotations

import functools
import os
from dataclasses import replace
from typing import Any

from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.gate import parcels
from mlirguard.gate.cluster import Cluster, answer_of
from mlirguard.gate.remote import without_root
from mlirguard.hunt.faults import Found
from mlirguard.hunt.preparing import warm_up_fully
from mlirguard.hunt.workers import Task, perform
from mlirguard.support.errors import InputError, Unsupported


class ClusterWorkers:
    def __init__(self, options: Options, address: str) -> None:
        # Tasks hand the pipeline on to each other, so its path must mean the same on every machine.
        if options.pipeline and os.path.isabs(options.pipeline):
            options = replace(options, pipeline=os.path.join(os.curdir, os.path.relpath(options.pipeline)))
        self._parcel = parcels.first_parcel(Job("", options, b""))
        self._cluster = Cluster(address)
        self._running: dict[Any, Task] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < max(self._cluster.size, 1)

    def start(self, task: Task) -> None:
        parcel = replace(self._parcel, errand=functools.partial(_errand, task))
        self._running[self._cluster.send(parcel)] = task

    def next_done(self, deadline: float) -> tuple[Task, list[object]] | None:
        if not self._running:
            return None
        job = self._parcel.job
        if (future := self._cluster.first_done(list(self._running), job.options.timeout, deadline)) is None:
            return self._running.popitem()[1], []
        answer = answer_of(future, job)
        if answer.results:
            # An errand gives a result only where it could not be run.
            raise Unsupported.of(answer.results[0].gaps[0])
        for told in answer.told:
            if isinstance(told, InputError):
                raise told
        return self._running.pop(future), list(answer.told)

    def close(self) -> None:
        self._cluster.close()


def _errand(task: Task, job: Job, root: str) -> list[object]:
    warm_up_fully()
    try:
        told = perform(task, replace(job.options, trace_reads=False))
    except InputError as error:
        return [error]
    return [_without(root, each) if isinstance(each, Found) else each for each in told]


def _without(root: str, found: Found) -> Found:
    return replace(found, result=without_root(found.result, root), test=found.test.replace(root, ""))
