"""Every file whose contents can change the result of a check."""

from __future__ import annotations

import functools
import glob
import os
import re
import shutil
import subprocess
import sys

from mlirguard import plugins
from mlirguard.driver.job import Job
from mlirguard.pipeline import loading
from mlirguard.support import worker
from mlirguard.support.errors import InputError

_LOADED = re.compile(r"calling init: (.+)|initialize program: (.+)")
_LINKED = re.compile(r"=> (/.+) \(0x")
_PROBE_SECONDS = 60


class Untraceable(Exception):
    """What the check depends on cannot be told, so its result must not be reused."""


def files_of(job: Job) -> list[str]:
    """The module, its data, the pipeline's files, and the user's code; those that exist."""
    options = job.options
    found = [job.path, options.against]
    found += [
        *job.data_beside(),
        *(path for path in (options.inputs, options.expect) if isinstance(path, str)),
    ]
    found += [*options.shared_lib, options.runtime_lib, *_named_in(options.opt_arg)]
    if options.pipeline is not None:
        found += _pipeline_files(options.pipeline)
    for path in job.python_files:
        # A pass may import its neighbours as late as it runs.
        found += [path, *sorted(glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*.py")))]
    return [path for path in dict.fromkeys(found) if path and os.path.isfile(path)]


def code_of(job: Job) -> list[str]:
    """The tool, and the libraries, plug-ins and Python modules that the check's own files load."""
    options = job.options
    if job.is_pytorch:
        raise Untraceable("a PyTorch model can read anything")
    found = [*_imported_by(tuple(job.python_files))]
    for library in (*options.shared_lib, options.runtime_lib, *_named_in(options.opt_arg)):
        if library and not os.path.isfile(library):
            raise Untraceable(f"{library} is found by a search")
        found += _linked_to(library) if library else ()
    if options.opt is not None:
        found += _loaded_by(options.opt, options.opt_arg)
    return list(dict.fromkeys(found))


def forget() -> None:
    """The files may have changed since they were last looked at."""
    for remembered in (_pipeline_files, _imported_by, _loaded_by, _linked_to):
        remembered.cache_clear()


def _named_in(words: tuple[str, ...]) -> list[str]:
    parts = [
        part.strip("\"'@")
        for word in words
        for part in (word, word.partition("=")[2], *re.split("[=,]", word))
    ]
    return [part for part in parts if "\0" not in part and os.path.isfile(part)]


@functools.cache
def _pipeline_files(given: str) -> tuple[str, ...]:
    pipeline = loading.load(given)
    values = tuple(value for element in pipeline.elements for value in element.option_values().values())
    libraries = [
        path for name in pipeline.files for path in glob.glob(os.path.join(glob.escape(name), "*.mlir"))
    ]
    return (*pipeline.files, *sorted(libraries), *_named_in(values))


@functools.cache
def _imported_by(paths: tuple[str, ...]) -> list[str]:
    def load() -> list[str]:
        before = set(sys.modules)
        for path in paths:
            plugins.load_file(path)
        ours = ("mlirguard", "torch_mlir", "numpy", "ml_dtypes", *sys.stdlib_module_names)
        new = [
            module
            for name, module in sys.modules.items()
            if name not in before and name.split(".")[0] not in ours
        ]
        return sorted(file for module in new if isinstance(file := getattr(module, "__file__", None), str))

    try:
        return worker.run(load, _PROBE_SECONDS) if paths else []
    except (worker.Stopped, worker.InternalError, InputError) as error:
        raise Untraceable(str(error)) from None


@functools.cache
def _loaded_by(tool: str, arguments: tuple[str, ...]) -> list[str]:
    """Asks the dynamic loader, which also sees what the tool opens by itself."""
    program = shutil.which(tool)
    if program is None or not _is_native(program):
        raise Untraceable(f"{tool} is a script, which can run anything")
    traced = _output([program, *arguments], {**os.environ, "LD_DEBUG": "libs"})
    loaded = [library or shutil.which(other) or other for library, other in _LOADED.findall(traced)]
    return [program, *_linked_to(program), *sorted(path for path in set(loaded) if os.path.isfile(path))]


@functools.cache
def _linked_to(path: str) -> list[str]:
    return _LINKED.findall(_output(["ldd", os.path.abspath(path)], None)) if _is_native(path) else []


def _is_native(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _output(command: list[str], environment: dict[str, str] | None) -> str:
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, env=environment, timeout=_PROBE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Untraceable(str(error)) from None
    return os.fsdecode(done.stdout + done.stderr)
