"""What a check read, each with a fingerprint by which to see whether it is still the same."""

from __future__ import annotations

import functools
import hashlib
import importlib.machinery
import os
import re
import stat
import subprocess
import sysconfig
from collections.abc import Generator, Iterable, Sequence

from mlirguard.driver.job import Job
from mlirguard.gate import dependencies
from mlirguard.results import Result
from mlirguard.support.tracing import Read, Way, stamp_of

# By the way in which each was read, and its name.
Manifest = dict[tuple[Way, str], str]
# Each job's position, its results, and what it read if they may be reused; in any order.
Finished = Generator[tuple[int, list[Result], Manifest | None], None, None]

ABSENT, FOLDER = "absent", "folder"
_LINKED = re.compile(r"=> (/.+) \(0x")


def manifest_of(job: Job, results: Sequence[Result]) -> tuple[Manifest, bool]:
    """What the check read, and whether that is all: if not, its results must not be reused."""
    traced: list[Read] = list(results[0].reads)
    if not traced:
        return {}, False
    # MLIR and the tool open these without Python's help.
    for path in dependencies.named_by(job, {result.pipeline for result in results}):
        traced.append(Read(Way.LISTING if os.path.isdir(path) else Way.LIBRARY, path, stamp_of(path)))
    manifest: Manifest = {}
    written: set[str] = set()
    is_complete = all(result.is_repeatable for result in results)
    for way, name, stamp in traced:
        if way is Way.UNKNOWN:
            is_complete = False
        elif way is Way.WRITTEN:
            written.add(name)
        elif way is Way.VARIABLE:
            manifest[way, name] = fingerprint(way, name)
        elif name not in written and not is_given(name):
            paths = [name, *linked_to(name)] if way is Way.LIBRARY else [name]
            way = Way.FILE if way is Way.LIBRARY else way
            manifest |= {(way, path): fingerprint(way, path) for path in paths}
            # A file that changed during the check has no result for either of its contents.
            is_complete &= stamp_of(name) == stamp
    return manifest, is_complete


def holds(manifest: Manifest) -> bool:
    return all(fingerprint(way, name) == known for (way, name), known in manifest.items())


def fingerprint(way: Way, name: str) -> str:
    if way is Way.VARIABLE:
        return _hashed([os.environ[name]]) if name in os.environ else ABSENT
    try:
        if way is Way.LISTING:
            return _hashed(sorted(os.listdir(name)))
        if way is Way.MODULES:
            return _hashed(sorted(importable_in(name)))
        mode = os.stat(name).st_mode
        if not stat.S_ISREG(mode):
            # Nobody can tell what a pipe or a device would give the next time.
            return FOLDER if stat.S_ISDIR(mode) else os.urandom(8).hex()
        # A Python file imports from beside the file that its link leads to.
        return digest(name) + (f" {os.readlink(name)}" if os.path.islink(name) else "")
    except OSError:
        return ABSENT


def importable_in(folder: str) -> list[str]:
    suffixes = tuple(importlib.machinery.all_suffixes())
    return [
        entry.name
        for entry in os.scandir(folder)
        if entry.name.endswith(suffixes)
        or (entry.name.isidentifier() and entry.name != "__pycache__" and entry.is_dir())
    ]


def digest(path: str) -> str:
    return _digest(os.path.abspath(path), stamp_of(path))


@functools.cache
def _digest(path: str, _stamp: tuple[int, ...]) -> str:
    hashed = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


def _hashed(words: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()


def is_given(path: str) -> bool:
    """It is no file, or it is part of Python or of mlirguard, whose versions are in every key."""
    whole = os.path.abspath(path) + "/"
    is_standard = whole.startswith(sysconfig.get_path("stdlib") + "/") and "-packages/" not in whole
    return is_standard or whole.startswith(_given_folders())


@functools.cache
def _given_folders() -> tuple[str, ...]:
    packages = (*dependencies.OWN_PACKAGES, *dependencies.PINNED_PACKAGES)
    folders = [f"{folder}/" for package in packages for folder in dependencies.folders_of(package)]
    return ("/proc/", "/sys/", "/dev/fd/", "/dev/null/", *folders)


def linked_to(path: str) -> list[str]:
    return _linked_to(os.path.abspath(path), stamp_of(path))


@functools.cache
def _linked_to(path: str, _stamp: tuple[int, ...]) -> list[str]:
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or not dependencies.is_native(path):
        return []
    return _LINKED.findall(
        os.fsdecode(subprocess.run(["ldd", path], capture_output=True, check=False).stdout)
    )
