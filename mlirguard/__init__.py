"""Verifies MLIR pass pipelines. What this module exports is the whole public interface."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from mlirguard._version import __version__

if TYPE_CHECKING:
    from mlirguard.descriptions.registry import allocator, describe, expands, expands_type, prepares
    from mlirguard.driver.api import check, check_text, check_torch
    from mlirguard.hunt.programs.writer import generates
    from mlirguard.lit_support import configure_lit
    from mlirguard.plugins import PassRun, python_pass
    from mlirguard.reference import evaluates
    from mlirguard.report.assertion import assert_passes
    from mlirguard.results import (
        Finding,
        Gap,
        GapKind,
        HeapSite,
        Location,
        Note,
        Report,
        Result,
        Rule,
        Stage,
        Status,
        Verdict,
    )
    from mlirguard.support.errors import InputError

__all__ = [
    "Finding",
    "Gap",
    "GapKind",
    "HeapSite",
    "InputError",
    "Location",
    "Note",
    "PassRun",
    "Report",
    "Result",
    "Rule",
    "Stage",
    "Status",
    "Verdict",
    "__version__",
    "allocator",
    "assert_passes",
    "check",
    "check_text",
    "check_torch",
    "configure_lit",
    "describe",
    "evaluates",
    "expands",
    "expands_type",
    "generates",
    "prepares",
    "python_pass",
]

# Loaded on first use, so that `mlirguard --help` loads neither MLIR nor NumPy.
_HOMES = {
    **dict.fromkeys(("check", "check_text", "check_torch"), "driver.api"),
    **dict.fromkeys(("PassRun", "python_pass"), "plugins"),
    **dict.fromkeys(
        ("allocator", "describe", "expands", "expands_type", "prepares"), "descriptions.registry"
    ),
    "assert_passes": "report.assertion",
    "InputError": "support.errors",
    "configure_lit": "lit_support",
    "evaluates": "reference",
    "generates": "hunt.programs.writer",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mlirguard' has no attribute '{name}'")
    return getattr(importlib.import_module(f"mlirguard.{_HOMES.get(name, 'results')}"), name)
