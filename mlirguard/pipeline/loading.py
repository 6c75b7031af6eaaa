"""Finds what `--pipeline` means: a name, a file, a schedule, a crash reproducer or text."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mlirguard.pipeline import syntax
from mlirguard.pipeline.syntax import Element
from mlirguard.support.errors import InputError
from mlirguard.support.files import read_text

_REPRODUCER = re.compile(r'mlir_reproducer\s*:\s*\{.*?\bpipeline\s*:\s*"((?:[^"\\]|\\.)*)"', re.DOTALL)
_OLD_REPRODUCER = re.compile(r"^// configuration:(.*)$", re.MULTILINE)
_SCHEDULE = re.compile(r"^[^\S\n]*transform\.named_sequence\b", re.MULTILINE)
_PATH_VALUE = r"""(?<=[=,"'{])[^\s=,{}"']*[./][^\s=,{}"']*"""

# What the paths in a pipeline start from.
_base = Path()


class Pipeline(NamedTuple):
    # As the user gave it.
    name: str
    elements: tuple[Element, ...]
    # Every file that it was read from, or that it reads.
    files: tuple[str, ...] = ()


@functools.cache
def named_pipelines() -> dict[str, Path]:
    spec = importlib.util.find_spec("mlirguard.passes")
    assert spec is not None and spec.origin is not None
    return {path.stem: path for path in sorted(Path(spec.origin).parent.glob("*.pipeline"))}


@contextlib.contextmanager
def relative_to(folder: str) -> Iterator[None]:
    """Take the paths in a pipeline from `folder`, and not from the current one."""
    global _base
    before, _base = _base, Path(folder)
    try:
        yield
    finally:
        _base = before


def load(given: str) -> Pipeline:
    files: list[str] = []
    # A folder of tests or of results is often named after its pass.
    is_path = os.path.exists(given) and ("/" in given or not os.path.isdir(given))
    if is_path and given not in named_pipelines():
        elements = _from_file(Path(given), files)
    elif re.fullmatch(r"[^{}(),=]*(/[^{}(),=]*|\.(pipeline|txt|mlir))", given) and not given.startswith("-"):
        raise InputError(f"{given}: no such pipeline file")
    elif not given.strip():
        raise InputError("the pipeline is empty; `none` runs no pass")
    else:
        elements = _expand(syntax.parse(given), _base, files)
    return Pipeline(given, tuple(elements), tuple(dict.fromkeys(files)))


def reproducer_pipeline(text: str) -> str | None:
    """The pipeline that an MLIR crash reproducer records."""
    if found := _REPRODUCER.search(text):
        return re.sub(
            r"\\([0-9A-F]{2}|.)", lambda e: chr(int(e[1], 16)) if len(e[1]) == 2 else e[1], found[1]
        )
    found = _OLD_REPRODUCER.search(text)
    return found[1].strip() if found and "pass-pipeline" in found[1] else None


def _from_file(path: Path, files: list[str]) -> list[Element]:
    text = read_text(path)
    files.append(str(path))
    recorded = reproducer_pipeline(text)
    if recorded is None and _SCHEDULE.search(text):
        return [Element("transform-interpreter", libraries=(str(path),))]
    if not text.strip():
        raise InputError(f"{path}: is empty; `none` runs no pass")
    try:
        return _expand(syntax.parse(recorded or text), path.parent, files)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _expand(written: list[Element], folder: Path, files: list[str]) -> list[Element]:
    elements = []
    libraries: tuple[str, ...] = ()
    has_main_run = False
    for element in written:
        if element.name in named_pipelines() and not element.options:
            elements += _from_file(named_pipelines()[element.name], files)
        elif element.name == "transform-preload-library":
            # A library lives in the context, not in the IR, so it travels with the pass that needs it.
            paths = element.option_values().get("transform-library-paths", "").split(",")
            if has_main_run:
                # The new schedule takes the old one's place, since both define @__transform_main.
                libraries, has_main_run = (), False
            libraries += tuple(_library(path, folder) for path in paths)
            files += libraries
        elif element.name == "transform-interpreter":
            elements.append(replace(element, libraries=libraries))
            has_main_run |= "entry-point" not in element.options
        else:
            elements.append(replace(element, options=_rebased(element.options)))
    return elements


def _rebased(options: str) -> str:
    """Only the pass knows which of its options are paths, so any that names a file is taken for one."""

    def moved(value: re.Match[str]) -> str:
        return str(_base / value[0]) if os.path.isfile(_base / value[0]) else value[0]

    return options if _base == Path() else re.sub(_PATH_VALUE, moved, options)


def _library(path: str, folder: Path) -> str:
    for candidate in (folder / path, _base / path):
        if path and candidate.exists():
            return str(candidate)
    raise InputError(f"transform-preload-library: no such file: '{path}'")
