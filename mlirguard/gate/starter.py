"""The configuration that `mlirguard init` writes."""

from __future__ import annotations

import glob
import json
import os
from pathlib import Path

from mlirguard.gate.config import VERSION

_NOT_SOURCES = ("build", "cmake-build", "node_modules", "third_party", "third-party", "venv")

_MODULES = """\
version = {version}

# Each module is checked under each pipeline. Paths are relative to this file.
[[check]]
modules = {modules}
# A name, a file, or mlir-opt's textual pipeline. Without this line, a module that holds
# tensors and no frees gets `default`, and any other is checked as it is.
{pipelines}
{opt}
# pool = "lifo"          # or "strict", or "none" if your allocator does not mind the order
# ignore = ["leak"]
# pool-budget = "64M"
# timeout = 300
"""

_LIT_TESTS = """\
version = {version}

# Each call of an opt tool in a RUN line is checked. Paths are relative to this file.
[[check]]
modules = {modules}
replay = true
# Without this line, the tool that a RUN line names is taken from the PATH.
{opt}
# load = ["my_dialect.py"]  # describes your own ops
# pool = "lifo"             # if your allocator is a stack
# timeout = 300
"""


def all_below(folder: str) -> str:
    return os.path.join(glob.escape(folder), "**", "*.mlir")


def find_globs(root: Path) -> list[str]:
    """A glob for each top folder that holds modules."""
    patterns = ["*.mlir"] if any(root.glob("*.mlir")) else []
    for name in sorted(os.listdir(root)):
        if (
            not name.startswith((".", *_NOT_SOURCES))
            and (root / name).is_dir()
            and any((root / name).rglob("*.mlir"))
        ):
            patterns.append(all_below(name))
    return patterns


def for_modules(modules: list[str], pipelines: list[str], opt: str | None) -> str:
    line = f"pipelines = {_toml(pipelines)}" if pipelines else '# pipelines = ["default", "my.pipeline"]'
    return _MODULES.format(version=VERSION, modules=_toml(modules), pipelines=line, opt=_opt_line(opt))


def for_lit_tests(tests: list[str], opt: str | None) -> str:
    return _LIT_TESTS.format(version=VERSION, modules=_toml(tests), opt=_opt_line(opt))


def _opt_line(opt: str | None) -> str:
    return f"opt = {_toml(opt)}" if opt else '# opt = "build/bin/my-opt"'


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
