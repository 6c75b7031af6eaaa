"""What can be told of a check's files from its options alone."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mlirguard.driver.job import Job
from mlirguard.pipeline import loading
from mlirguard.support.errors import InputError

OWN_PACKAGES = ("mlirguard", "mlirguard.passes")
PINNED_PACKAGES = ("torch_mlir", "numpy", "ml_dtypes")
_PROBE_SECONDS = 60
_PROBE = b"module {}\n"


def files_of(job: Job) -> list[str]:
    """The module, its data, the pipeline's files, the tool, and the user's code; those that exist."""
    found = [*job.own_files(), *named_by(job, [job.options.pipeline])]
    return [path for path in dict.fromkeys(found) if path and os.path.isfile(path)]


def named_by(job: Job, pipelines: Iterable[str | None]) -> list[str]:
    """The tool, and the files and folders that its arguments and the pipelines name."""
    options = job.options
    words = [*options.opt_arg]
    # The list grows meanwhile, since a response file may name another.
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            listed = os.fsdecode(Path(word[1:]).read_bytes()).split()
            words += [each for each in listed if each not in words]
    found = [shutil.which(options.opt) or options.opt] if options.opt else []
    for given in filter(None, pipelines):
        with contextlib.suppress(InputError), loading.relative_to(options.folder):
            pipeline = loading.load(given)
            found += pipeline.files
            words += [value for element in pipeline.elements for value in element.option_values().values()]
    parts = (part for word in words for part in (word, word.partition("=")[2], *re.split("[=,]", word)))
    found += [part.strip("\"'@") for part in parts]
    existing = [path for path in dict.fromkeys(found) if "\0" not in path and os.path.exists(path)]
    inside = [str(path) for folder in existing for path in sorted(Path(folder).glob("*.mlir"))]
    return existing + inside


def code_near(job: Job) -> list[str]:
    """The Python modules and packages that the check's own Python files can import as neighbours."""
    return [str(path) for folder in script_folders(job) for path in _modules_in(Path(folder))]


def script_folders(job: Job) -> list[str]:
    scripts = [os.path.realpath(p) if os.path.islink(p) else p for p in files_of(job) if p.endswith(".py")]
    return list(dict.fromkeys(os.path.dirname(path) or os.curdir for path in scripts))


def _modules_in(folder: Path) -> Iterator[Path]:
    yield from sorted(path for path in folder.glob("*.py") if path.is_file())
    for marker in sorted(folder.glob("*/__init__.py")):
        if marker.parent.resolve() not in (folder.resolve(), *folder.resolve().parents):
            yield from _modules_in(marker.parent)


def traced(job: Job) -> Job:
    return replace(job, options=replace(job.options, trace_reads=is_traceable(job)))


def is_traceable(job: Job) -> bool:
    """PyTorch reads files natively, and a script or an interpreter can run anything."""
    tool = job.options.opt
    return not job.is_pytorch and (tool is None or _is_compiler(shutil.which(tool)))


@functools.cache
def _is_compiler(program: str | None) -> bool:
    """It prints a module back without the user's arguments, which an interpreter needs for that."""
    try:
        if program is None or not is_native(program):
            return False
        command = [program, "--allow-unregistered-dialect"]
        done = subprocess.run(command, input=_PROBE, capture_output=True, timeout=_PROBE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0 and b"module" in done.stdout


def is_native(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def folders_of(package: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    folders = sorted(Path(folder) for folder in (spec.submodule_search_locations or () if spec else ()))
    # An editable install also lists the whole checkout, with its environments and modules.
    return [folder for folder in folders if not any(folder in other.parents for other in folders)]
