"""Runs checks on a Dask cluster. Each travels with its files, so no file system is shared."""

from __future__ import annotations

import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlirguard._version import __version__
from mlirguard.driver.job import Job
from mlirguard.gate import dependencies
from mlirguard.gate.cache import digest
from mlirguard.gate.remote import Parcel
from mlirguard.pipeline.loading import named_pipelines
from mlirguard.results import Gap, GapKind, Result
from mlirguard.support.errors import InputError

_INSTALLED = re.compile(r"^/(usr|lib\w*|s?bin)/|/(site|dist)-packages/")
_CONNECT_SECONDS = 30
_servers = threading.local()


def run_on_cluster(address: str, jobs: Sequence[Job]) -> Generator[tuple[int, list[Result]], None, None]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: install mlirguard with its `distributed` extra") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    with client:
        contents: dict[str, Any] = {}
        positions = {}
        for position, job in enumerate(jobs):
            parcel = _parcel(job)
            for path, content in parcel.files.items():
                if content not in contents:
                    # A task, not a scatter, so that the scheduler can make it again when a worker dies.
                    contents[content] = client.submit(
                        bytes, Path(path).read_bytes(), key=f"mlirguard-file-{content}"
                    )
            needed = [contents[content] for content in parcel.files.values()]
            positions[client.submit(_check, parcel, *needed, pure=False)] = position
        for future in distributed.as_completed(list(positions)):
            job = jobs[positions[future]]
            try:
                results = future.result()
            except Exception as error:
                reason = f"internal error on the cluster: {type(error).__name__}: {error}"
                results = [
                    Result(
                        job.file, pipeline=job.options.pipeline, gaps=[Gap(GapKind.INTERNAL_ERROR, reason)]
                    )
                ]
            yield positions[future], results


def _parcel(job: Job) -> Parcel:
    try:
        code = dependencies.code_of(job)
    except dependencies.Untraceable:
        code = []
    options = job.options
    tool = shutil.which(options.opt) if options.opt else None
    if tool and not _INSTALLED.search(os.path.abspath(tool)):
        job = replace(job, options=replace(options, opt=os.path.join(os.curdir, tool)))
        code.append(tool)
    ours = {str(path.parent) for path in named_pipelines().values()}
    own = [path for path in dependencies.files_of(job) if os.path.dirname(path) not in ours]
    sent = own + [path for path in code if not _INSTALLED.search(os.path.abspath(path))]
    # The C library may differ from machine to machine; the compiler may not.
    installed = [
        path for path in code if path not in sent and (path == tool or re.search("mlir|llvm", path, re.I))
    ]
    return Parcel(
        job, __version__, os.getcwd(), {p: digest(p) for p in sent}, {p: digest(p) for p in installed}
    )


def _check(parcel: Parcel, *contents: bytes) -> list[Result]:
    """On a Dask worker, whose threads must not fork: each has a warm process that does."""
    if getattr(_servers, "process", None) is None or _servers.process.poll() is not None:
        command = [sys.executable, "-m", "mlirguard.gate.remote"]
        _servers.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        _servers.holds = set()
    pairs = zip(parcel.files.values(), contents, strict=True)
    new = {name: content for name, content in pairs if name not in _servers.holds}
    pickle.dump((parcel, new), _servers.process.stdin)
    _servers.process.stdin.flush()
    _servers.holds.update(new)
    results: list[Result] = pickle.load(_servers.process.stdout)
    return results
