"""The process on a cluster's machine that unpacks checks and runs them, until its input ends."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import tempfile
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from mlirguard._version import __version__
from mlirguard.driver.batch import run_job, warm_up
from mlirguard.driver.job import Job
from mlirguard.gate.cache import digest
from mlirguard.report.json import result_from_json, result_to_json
from mlirguard.results import Result, Verdict


@dataclass(frozen=True)
class Parcel:
    job: Job
    version: str
    # Where the gate runs, which relative paths start from.
    folder: str
    # Digests by path: of the files that are sent along, and of those that the machine must have.
    files: dict[str, str]
    installed: dict[str, str]


def serve() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warm_up()
    with (
        tempfile.TemporaryDirectory(prefix="mlirguard-") as store,
        contextlib.suppress(EOFError, BrokenPipeError),
    ):
        while True:
            parcel, contents = pickle.load(sys.stdin.buffer)
            for name, content in contents.items():
                Path(store, name).write_bytes(content)
                Path(store, name).chmod(0o500)
            pickle.dump(_unpack_and_run(parcel, store), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _unpack_and_run(parcel: Parcel, store: str) -> list[Result]:
    job = parcel.job
    other = [
        path
        for path, content in parcel.installed.items()
        if not os.path.isfile(path) or digest(path) != content
    ]
    if other or parcel.version != __version__:
        needed = other[0] if other else f"mlirguard {parcel.version}"
        reason = f"a machine of the cluster does not have the same {needed}"
        return [Result(job.file, pipeline=job.options.pipeline, verdict=Verdict.ERROR, errors=[reason])]
    with tempfile.TemporaryDirectory(dir=store) as root:
        libraries = []
        for path, content in parcel.files.items():
            target = Path(root + os.path.normpath(os.path.join(parcel.folder, path)))
            target.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.link(Path(store, content), target)
            libraries += [str(target.parent)] if ".so" in target.suffixes else []
        os.makedirs(root + parcel.folder, exist_ok=True)
        os.chdir(root + parcel.folder)
        inherited = os.environ.get("LD_LIBRARY_PATH", "")
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [*libraries, inherited]))
        try:
            moves = {path: root + path for path in parcel.files if os.path.isabs(path)}
            options = {f.name: _replaced(getattr(job.options, f.name), moves) for f in fields(job.options)}
            results = run_job(Job(_replaced(job.file, moves), replace(job.options, **options)))
        finally:
            os.environ["LD_LIBRARY_PATH"] = inherited
            os.chdir(store)
    return [result_from_json(_replaced(result_to_json(result), {root: ""})) for result in results]


def _replaced(value: Any, moves: dict[str, str]) -> Any:
    """`value` with the first of the paths that each string holds replaced."""
    if type(value) is str:
        return next((value.replace(old, new) for old, new in moves.items() if old in value), value)
    if isinstance(value, dict):
        return {key: _replaced(item, moves) for key, item in value.items()}
    return type(value)(_replaced(item, moves) for item in value) if isinstance(value, list | tuple) else value


if __name__ == "__main__":
    serve()
