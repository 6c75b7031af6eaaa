"""Results, each with all that its check read, for as long as none of that changes."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mlirguard._version import __version__
from mlirguard.driver.job import Job
from mlirguard.driver.options import FLAG_NAMES
from mlirguard.gate import dependencies, reads
from mlirguard.report.json import result_from_json, result_to_json
from mlirguard.results import Result
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.tracing import Way

# These decide where code is looked for, before anything is read.
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")


class Cache:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def get(self, key: str) -> list[Result] | None:
        """None for an entry that is missing, damaged or stale."""
        try:
            checksum, _, body = self._path(key).read_bytes().partition(b"\n")
            if checksum != _checksum(key, body):
                return None
            read, results = json.loads(body)
            if not reads.holds({(Way(way), name): known for way, name, known in read}):
                return None
            return [result_from_json(result) for result in results]
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, results: Sequence[Result], manifest: reads.Manifest) -> None:
        """A cache that cannot be written only costs time."""
        read = [(way.value, name, known) for (way, name), known in manifest.items()]
        body = json.dumps([read, [result_to_json(result) for result in results]]).encode()
        with contextlib.suppress(OSError, InputError):
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                files.write_whole(self._folder / ".gitignore", "*\n")
            files.write_whole(self._path(key), _checksum(key, body) + b"\n" + body)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.result"


def key_of(job: Job) -> str:
    """Only finds an entry, and lets those of several branches lie side by side. The manifest decides."""
    options = job.options
    contents = [(path, reads.fingerprint(Way.FILE, path)) for path in dependencies.files_of(job)]
    searched = [os.environ.get(name) for name in _SEARCH_PATHS]
    unflagged = {
        name: value for name, value in vars(options).items() if name not in (*FLAG_NAMES, "trace_reads")
    }
    parts = [own_digest(), job.file, job.content, job.refusal, options.flags(), unflagged, searched, contents]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@functools.cache
def own_digest() -> str:
    """Our version, our files, which a checkout changes without a new version, and our libraries' versions."""
    parts = [__version__, sys.version]
    for package in dependencies.OWN_PACKAGES:
        for folder in dependencies.folders_of(package):
            paths = sorted(p for p in folder.rglob("*") if p.suffix in (".py", ".so", ".mlir", ".pipeline"))
            parts += [reads.digest(str(path)) for path in paths]
    for package in dependencies.PINNED_PACKAGES:
        for folder in dependencies.folders_of(package):
            parts += [path.name for path in folder.parent.glob(f"{package}-*-info")]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
