"""One line for a project's `lit.cfg.py`."""

from __future__ import annotations

import os
import shlex
import sys
from typing import Any


def configure_lit(config: Any, opt: str | os.PathLike[str] | None = None) -> None:
    """Define `%mlirguard`, `%mlirguard-check` (with `--opt`, if given) and the feature `mlirguard`."""
    program = [sys.executable, "-m", "mlirguard"]
    tool = [] if opt is None else ["--opt", os.fspath(opt)]
    # Ahead of the project's own, and the longer name first.
    config.substitutions[:0] = [
        ("%mlirguard-check", shlex.join([*program, "check", *tool])),
        ("%mlirguard", shlex.join(program)),
    ]
    config.available_features.add("mlirguard")
