"""The options of the shipped passes."""

from __future__ import annotations

from collections.abc import Mapping

from mlirguard.plugins import PassRun
from mlirguard.support.errors import InputError


def read_options(name: str, run: PassRun, defaults: Mapping[str, str]) -> dict[str, str]:
    """The options given to the pass `name`, over `defaults`, which also say which options there are."""
    for option, value in run.options.items():
        if option not in defaults:
            known = f"it has {', '.join(defaults)}" if defaults else "it has none"
            raise InputError(f"{name} has no option '{option}'; {known}")
        if not value:
            raise InputError(f"{name}: the option '{option}' needs a value")
    return {**defaults, **run.options}
