"""Runs checks on a Dask cluster. Each travels with its files, so no file system is shared."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlirguard.driver.job import Job
from mlirguard.gate import parcels, reads
from mlirguard.gate.remote import Answer, Parcel, unchecked
from mlirguard.results import GapKind
from mlirguard.support.errors import InputError

_CONNECT_SECONDS = 30
_WORKER_SECONDS = 60
_POLL_SECONDS = 1
_servers = threading.local()


class Cluster:
    """Sends parcels, and gives their answers as they come."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: install mlirguard with its `distributed` extra"
            ) from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: {error}") from None
        self._contents: dict[str, Any] = {}

    @property
    def size(self) -> int:
        """How many parcels it works on at once."""
        return int(sum(self._client.nthreads().values()))

    def send(self, parcel: Parcel) -> Any:
        """Gives a future."""
        for path, content in parcel.files.items():
            if content not in self._contents:
                # A task, not a scatter, so that the scheduler can make it again when a worker dies.
                key = f"mlirguard-file-{content}"
                self._contents[content] = self._client.submit(bytes, Path(path).read_bytes(), key=key)
        needed = [self._contents[content] for content in parcel.files.values()]
        return self._client.submit(_check, parcel, *needed, pure=False)

    def first_done(self, futures: list[Any], patience: float, deadline: float = math.inf) -> Any:
        """None at the deadline. `patience` is how long the cluster may be without workers."""
        import distributed

        alone_since, patience = None, min(patience, _WORKER_SECONDS)
        while time.monotonic() < deadline:
            try:
                return next(iter(distributed.wait(futures, _POLL_SECONDS, "FIRST_COMPLETED").done))
            except distributed.TimeoutError:
                if self.size:
                    alone_since = None
                elif alone_since is None:
                    alone_since = time.monotonic()
                    print(f"the cluster has no workers; waiting {patience:g} s for one", file=sys.stderr)
                elif time.monotonic() - alone_since > patience:
                    address = self._client.scheduler.address
                    raise InputError(
                        f"--scheduler {address}: the cluster had no workers for {patience:g} s"
                    ) from None
        return None

    def close(self) -> None:
        self._client.close()


def run_on_cluster(address: str, jobs: Sequence[Job]) -> reads.Finished:
    with contextlib.closing(Cluster(address)) as cluster:
        pending: dict[Any, tuple[int, Parcel]] = {}

        def send(position: int, parcel: Parcel) -> None:
            pending[cluster.send(parcel)] = (position, parcel)

        for position, job in enumerate(jobs):
            send(position, parcels.first_parcel(job))
        while pending:
            future = cluster.first_done(list(pending), min(job.options.timeout for job in jobs))
            position, parcel = pending.pop(future)
            answer = answer_of(future, jobs[position])
            if not (missed := parcels.differing(answer.manifest)):
                here = {(way, name): reads.fingerprint(way, name) for way, name in answer.manifest}
                yield position, answer.results, here if answer.is_complete else None
            elif (fuller := parcels.completed(parcel, missed)) != parcel:
                send(position, fuller)
            elif paths := [name for _, name in parcels.of_the_user(missed) if os.path.isfile(name)]:
                reason = f"a machine of the cluster does not have the same {paths[0]}"
                yield position, unchecked(jobs[position], GapKind.SET_UP, reason).results, None
            else:
                yield position, answer.results, None


def answer_of(future: Any, job: Job) -> Answer:
    try:
        answer: Answer = future.result()
    except Exception as error:
        return unchecked(job, GapKind.SET_UP, f"the cluster failed: {type(error).__name__}: {error}")
    return answer


def _check(parcel: Parcel, *contents: bytes) -> Answer:
    """On a Dask worker, whose threads must not fork: each has a warm process that does."""
    if getattr(_servers, "process", None) is None or _servers.process.poll() is not None:
        # With `-m`, the worker's own folder would be searched for imports.
        program = "import sys; del sys.path[0]; from mlirguard.gate.remote import serve; serve()"
        command = [sys.executable, "-c", program]
        _servers.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        _servers.holds = set()
    pairs = zip(parcel.files.values(), contents, strict=True)
    new = {name: content for name, content in pairs if name not in _servers.holds}
    pickle.dump((parcel, new), _servers.process.stdin)
    _servers.process.stdin.flush()
    _servers.holds.update(new)
    answer: Answer = pickle.load(_servers.process.stdout)
    return answer
