"""The process on a cluster's machine that unpacks checks and runs them, until its input ends."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from mlirguard._version import __version__
from mlirguard.driver.batch import run_job
from mlirguard.driver.job import Job
from mlirguard.driver.warming import warm_up
from mlirguard.gate import reads
from mlirguard.report.json import result_from_json, result_to_json
from mlirguard.results import Gap, GapKind, Result
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class Parcel:
    job: Job
    version: str
    # Where the gate runs, which relative paths start from.
    folder: str
    # Digests by path: of the files that are sent along, and of those that the machine must have.
    files: dict[str, str]
    installed: dict[str, str]
    # Where each symbolic link among the files leads, and the folders to make even if they stay empty.
    links: dict[str, str]
    folders: tuple[str, ...]
    # What to do in place of the check, given the job and the folder that stands for the root there.
    errand: Callable[[Job, str], list[object]] | None = None


@dataclass(frozen=True)
class Answer:
    results: list[Result]
    # What the check read, by the gate's own paths; as far as it is known.
    manifest: reads.Manifest
    is_complete: bool
    # What an errand gave.
    told: Sequence[object] = ()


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
            pickle.dump(_unpack_and_run(parcel, os.path.realpath(store)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def unchecked(job: Job, kind: GapKind, reason: str) -> Answer:
    return Answer([Result(job.file, pipeline=job.options.pipeline, gaps=[Gap(kind, reason)])], {}, False)


def without_root(result: Result, root: str) -> Result:
    """With the paths that the sender knows."""
    return result_from_json(_replaced(result_to_json(result), {root: ""}))


def _unpack_and_run(parcel: Parcel, store: str) -> Answer:
    job = parcel.job
    other = [p for p, known in parcel.installed.items() if not os.path.isfile(p) or reads.digest(p) != known]
    if other or parcel.version != __version__:
        needed = other[0] if other else f"mlirguard {parcel.version}"
        return unchecked(job, GapKind.SET_UP, f"a machine of the cluster does not have the same {needed}")
    with tempfile.TemporaryDirectory(dir=store) as root:
        libraries = _unpack(parcel, store, root)
        os.chdir(root + parcel.folder)
        inherited = os.environ.get("LD_LIBRARY_PATH", "")
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [*libraries, inherited]))
        try:
            absolute = filter(os.path.isabs, [*parcel.files, *parcel.links])
            moves = {path: root + path for path in absolute}
            options = {f.name: _replaced(getattr(job.options, f.name), moves) for f in fields(job.options)}
            folder = job.options.folder
            options["folder"] = root + folder if os.path.isabs(folder) else folder
            job = replace(job, file=_replaced(job.file, moves), options=replace(job.options, **options))
            if parcel.errand:
                return Answer([], {}, False, parcel.errand(job, root))
            results = run_job(job)
            manifest, is_complete = reads.manifest_of(job, results)
        finally:
            os.environ["LD_LIBRARY_PATH"] = inherited
            os.chdir(store)
    return Answer(
        [without_root(result, root) for result in results],
        {(way, name.removeprefix(root)): known for (way, name), known in manifest.items()},
        is_complete,
    )


def _unpack(parcel: Parcel, store: str, root: str) -> list[str]:
    """Gives the folders that hold libraries."""

    def placed(path: str) -> Path:
        target = Path(root + os.path.normpath(os.path.join(parcel.folder, path)))
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    for folder in (os.curdir, *parcel.folders):
        placed(folder).mkdir(exist_ok=True)
    for path, content in parcel.files.items():
        with contextlib.suppress(FileExistsError):
            os.link(Path(store, content), placed(path))
    for path, real in parcel.links.items():
        with contextlib.suppress(FileExistsError):
            placed(path).symlink_to(placed(real))
    return [
        str(placed(path).parent) for path in (*parcel.files, *parcel.links) if ".so" in Path(path).suffixes
    ]


def _replaced(value: Any, moves: dict[str, str]) -> Any:
    """`value` with the first of the paths that each string holds replaced."""
    if type(value) is str:
        return next((value.replace(old, new) for old, new in moves.items() if old in value), value)
    if isinstance(value, dict):
        return {key: _replaced(item, moves) for key, item in value.items()}
    return type(value)(_replaced(item, moves) for item in value) if isinstance(value, list | tuple) else value
