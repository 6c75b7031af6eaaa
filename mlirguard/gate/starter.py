"""The configuration that `mlirguard init` writes."""

from __future__ import annotations

import glob
import json
import os
from pathlib import Path

from mlirguard.gate.config import VERSION

_NOT_SOURCES = ("build", "cmake-build", "node_modules", "third_party", "third-party", "venv")

_TEMPLATE = """\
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


def find_globs(root: Path) -> list[str]:
    """A glob for each top folder that holds modules."""
    patterns = ["*.mlir"] if any(root.glob("*.mlir")) else []
    for name in sorted(os.listdir(root)):
        if (
            not name.startswith((".", *_NOT_SOURCES))
            and (root / name).is_dir()
            and any((root / name).rglob("*.mlir"))
        ):
            patterns.append(f"{glob.escape(name)}/**/*.mlir")
    return patterns


def starter(modules: list[str], pipelines: list[str], opt: str | None) -> str:
    def toml(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    return _TEMPLATE.format(
        version=VERSION,
        modules=toml(modules),
        pipelines=f"pipelines = {toml(pipelines)}"
        if pipelines
        else '# pipelines = ["default", "my.pipeline"]',
        opt=f"opt = {toml(opt)}" if opt else '# opt = "build/bin/my-opt"',
    )
