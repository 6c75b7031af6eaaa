"""Reads `mlirguard.toml`, or `[tool.mlirguard]`, into the list of checks to run."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlirguard.driver.job import Job
from mlirguard.driver.options import FLAG_NAMES, Options, byte_count, options_from_values
from mlirguard.pipeline import loading
from mlirguard.plugins import SHIPPED_DIALECTS
from mlirguard.replay.planning import plan_of
from mlirguard.results import Pool
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass
from mlirguard.support.wording import nearest

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
FILE_NAME = "mlirguard.toml"

_OPTION_KEYS = [name.replace("_", "-") for name in FLAG_NAMES if name not in ("pipeline", "artifacts")]
_CHECK_KEYS = ["modules", "exclude", "pipelines", "name", "pool-budget", "replay", *_OPTION_KEYS]
_TOP_KEYS = ["version", "baseline", "cache", "check", *_CHECK_KEYS]
_PATH_KEYS = ("against", "inputs", "expect", "load", "shared-lib", "runtime-lib", "reference")


@dataclass(frozen=True)
class Check:
    job: Job
    # How the baseline knows it, wherever the gate is run from.
    module: str
    label: str
    pool_budget: int | None = None


@dataclass(frozen=True)
class Config:
    path: str
    checks: list[Check]
    baseline: str
    cache: str


def find(start: Path) -> Path:
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
        project = folder / "pyproject.toml"
        if project.is_file() and "tool.mlirguard" in files.read_text(project):
            return project
    raise InputError(f"no {FILE_NAME} or [tool.mlirguard] here or above; `mlirguard init` writes one")


def load(path: str | None, opt: str | None = None) -> Config:
    """`opt` replaces the tool of every check."""
    name = path or os.path.relpath(find(Path.cwd()))
    text = files.read_text(name)
    try:
        return parse(text, name, opt)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def parse(text: str, name: str, opt: str | None = None) -> Config:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.search(r"at line (\d+)", str(error))
        line = f": {text.split(chr(10))[int(found[1]) - 1][:80]!a}" if found else ""
        raise InputError(f"is not valid TOML: {error}{line}") from None
    if "tool" in table or Path(name).name == "pyproject.toml":
        table = _table(_table(table.get("tool", {}), "tool").get("mlirguard"), "tool.mlirguard")
    top = _known_keys(table, _TOP_KEYS)
    if (version := top.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise InputError(f"has version {version!r}, and this mlirguard reads version {VERSION}")
    root = os.path.dirname(name)
    baseline = _below(root, _string(top.pop("baseline", "mlirguard-baseline.json"), "baseline"))
    cache = _below(root, _string(top.pop("cache", ".mlirguard-cache"), "cache"))
    groups = top.pop("check", [{}])
    checks: list[Check] = []
    for group in groups if isinstance(groups, list) else [groups]:
        checks += _checks({**top, **_known_keys(_table(group, "check"), _CHECK_KEYS)}, root, opt)
    if not checks:
        raise InputError("lists nothing to check")
    return Config(name, list(_numbered(checks)), baseline, cache)


def _checks(settings: dict[str, Any], root: str, opt: str | None) -> Iterator[Check]:
    if "modules" not in settings:
        raise InputError("a check needs `modules`, a list of globs")
    modules = _modules(
        _strings(settings.pop("modules"), "modules"), _strings(settings.pop("exclude", []), "exclude"), root
    )
    replays = settings.pop("replay", False)
    if not isinstance(replays, bool):
        raise InputError(f"'replay' must be true or false, not {replays!r:.40}")
    if replays and (clash := settings.keys() & {"pipelines", "against", "dumps"}):
        raise InputError(f"`replay` takes its passes from the RUN lines, so it cannot go with `{min(clash)}`")
    if replays:
        settings.setdefault("pool", Pool.NONE.value)
    pipelines: list[str | None] = (
        [*_strings(settings.pop("pipelines"), "pipelines")] if "pipelines" in settings else [None]
    )
    if not pipelines:
        raise InputError("`pipelines` is empty")
    group = _string(settings.pop("name", ""), "name")
    budget = byte_count(settings.pop("pool-budget")) if "pool-budget" in settings else None
    values = {key.replace("-", "_"): _with_paths(key, value, root) for key, value in settings.items()}
    options = options_from_values({**values, "opt": opt or values.get("opt")})
    if budget is not None and options.static_only:
        raise InputError("`pool-budget` is measured by running, so it cannot go with `static-only`")
    options = replace(options, timeline=True, past_order=True)
    if replays:
        planned = _replayed(modules, options, root)
    else:
        planned = _crossed(modules, pipelines, replace(options, folder=root))
    for job, module, pipeline in planned:
        label = " ".join(filter(None, [f"{group}:" if group else "", *pipeline.split()]))
        yield Check(job, module, label, budget)


def _replayed(tests: list[str], options: Options, root: str) -> Iterator[tuple[Job, str, str]]:
    """A job for each RUN line, with its module and pipeline spelled as from the configuration's folder."""
    folders = "|".join(re.escape(folder) for folder in (os.path.abspath(root), root or os.curdir))
    for job in plan_of([_below(root, test) for test in tests], options).jobs:
        pipeline = re.sub(rf"""(?<=[=,"'])(?:{folders})/""", "", job.options.pipeline or "replay")
        yield job, os.path.relpath(job.file, root or os.curdir), pipeline


def _crossed(
    modules: list[str], pipelines: list[str | None], options: Options
) -> Iterator[tuple[Job, str, str]]:
    root = options.folder
    for written in pipelines:
        # A file of the current folder counts too, so that `load` does not take that one.
        is_file = (
            written is not None
            and written not in loading.named_pipelines()
            and (os.path.isfile(_below(root, written)) or os.path.isfile(written))
        )
        pipeline = _below(root, written) if written and is_file else written
        if pipeline is not None:
            with loading.relative_to(root):
                loading.load(pipeline)
        for module in modules:
            yield Job(_below(root, module), replace(options, pipeline=pipeline)), module, written or "auto"


def _modules(patterns: list[str], excluded: list[str], root: str) -> list[str]:
    def matches(pattern: str) -> list[str]:
        # `model.py:factory` is a file and a function.
        file, is_model, factory = pattern.replace("\\", "/").partition(".py:")
        file += ".py" if is_model else ""
        is_literal = os.path.isfile(os.path.join(root, file))
        found = [file] if is_literal else glob.glob(file, root_dir=root or None, recursive=True)
        kept = sorted(os.path.normpath(path) for path in found if os.path.isfile(os.path.join(root, path)))
        if not kept:
            raise InputError(f"'{pattern}' matches no file in {os.path.abspath(root)}")
        return [f"{path}:{factory}" if is_model else path for path in kept]

    left_out = {path for pattern in excluded for path in matches(pattern)}
    modules = [path for pattern in patterns for path in matches(pattern) if path not in left_out]
    if not modules:
        raise InputError("`modules`, less `exclude`, leaves no file")
    return list(dict.fromkeys(modules))


def _with_paths(key: str, value: Any, root: str) -> Any:
    """Paths are relative to the configuration file."""
    if isinstance(value, list):
        return [_with_paths(key, item, root) for item in value]
    if not isinstance(value, str):
        return value
    if key == "opt-arg":
        flag, equals, path = value.rpartition("=")
        return flag + equals + _executable(root, path) if os.path.isfile(_below(root, path)) else value
    if key == "opt":
        return _executable(root, value) if "/" in value else value
    is_path = key in _PATH_KEYS and not (key == "load" and value in SHIPPED_DIALECTS)
    return _below(root, value) if is_path else value


def _executable(root: str, path: str) -> str:
    """With a slash in it, so that nothing searches for it."""
    return os.path.join(os.curdir, _below(root, path))


def _below(root: str, path: str) -> str:
    return os.path.normpath(os.path.join(root, path))


def _numbered(checks: list[Check]) -> Iterator[Check]:
    seen: Counter[tuple[str, str]] = Counter()
    for check in checks:
        seen[check.module, check.label] += 1
        count = seen[check.module, check.label]
        yield check if count == 1 else replace(check, label=f"{check.label} #{count}")


def _known_keys(table: Mapping[str, Any], known: list[str]) -> dict[str, Any]:
    dashed = {key.replace("_", "-"): value for key, value in table.items()}
    for key in dashed:
        if key not in known:
            raise InputError(f"unknown key '{key}'{nearest(key, known)}")
    return dashed


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"has no table [{name}]")
    return value


def _string(value: Any, key: str) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"'{key}' takes text, not {value!r:.40}")
    return value


def _strings(value: Any, key: str) -> list[str]:
    return [_string(item, key) for item in (value if isinstance(value, list) else [value])]
