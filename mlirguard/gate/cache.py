"""Results by the contents of all that went into them."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import json
import os
from collections.abc import Sequence
from pathlib import Path

from mlirguard._version import __version__
from mlirguard.driver.job import Job
from mlirguard.gate import dependencies
from mlirguard.report.json import result_from_json, result_to_json
from mlirguard.results import Result
from mlirguard.support import files
from mlirguard.support.errors import InputError


class Cache:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def get(self, key: str) -> list[Result] | None:
        """None for an entry that is missing or damaged."""
        try:
            checksum, _, body = self._path(key).read_bytes().partition(b"\n")
            if checksum != _checksum(key, body):
                return None
            return [result_from_json(result) for result in json.loads(body)]
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, results: Sequence[Result]) -> None:
        """A cache that cannot be written only costs time."""
        if not all(result.is_repeatable for result in results):
            return
        body = json.dumps([result_to_json(result) for result in results]).encode()
        with contextlib.suppress(OSError, InputError):
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                files.write_whole(self._folder / ".gitignore", "*\n")
            files.write_whole(self._path(key), _checksum(key, body) + b"\n" + body)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.result"


def key_of(job: Job) -> str | None:
    """None for a check whose result cannot safely be reused."""
    try:
        paths = [*dependencies.files_of(job), *dependencies.code_of(job)]
        parts = [own_digest(), job.file, job.options.flags(), [(path, digest(path)) for path in paths]]
    except (dependencies.Untraceable, OSError, InputError):
        return None
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def digest(path: str) -> str:
    status = os.stat(path)
    return _digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.cache
def _digest(path: str, *_status: int) -> str:
    hashed = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


@functools.cache
def own_digest() -> str:
    """Our version, our files, which a checkout changes without a new version, and our libraries' versions."""
    parts = [__version__]
    for package in ("mlirguard", "mlirguard.passes"):
        for folder in _folders(package):
            paths = sorted(p for p in folder.rglob("*") if p.suffix in (".py", ".so", ".mlir", ".pipeline"))
            parts += [digest(str(path)) for path in paths]
    for package in ("torch_mlir", "numpy", "ml_dtypes"):
        parts += [
            path.name for folder in _folders(package) for path in folder.parent.glob(f"{package}-*-info")
        ]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _folders(package: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    folders = sorted(Path(folder) for folder in (spec.submodule_search_locations or () if spec else ()))
    # An editable install also lists the whole checkout, with its environments and modules.
    return [folder for folder in folders if not any(folder in other.parents for other in folders)]


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
