"""Python passes: the user's, and those in `mlirguard.passes`, which come in the same way."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from mlirguard.support import float_mode, importing
from mlirguard.support.errors import InputError
from mlirguard.support.wording import listed

_SHIPPED_PREFIX = "mlirguard-"
# What `--load` takes besides a file.
SHIPPED_DIALECTS = ("graph-compiler", "iree")


@dataclass
class PassRun:
    """One run of a Python pass: its options, and what it wants the report to say."""

    options: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)


PythonPass = Callable[[Any, PassRun], None]

_passes: dict[str, PythonPass] = {}
_loaded: dict[Path, ModuleType] = {}


def python_pass(name: str) -> Callable[[PythonPass], PythonPass]:
    """Make `function(module, run)` a pass that pipelines can name. It changes `module` in place."""

    def register(function: PythonPass) -> PythonPass:
        _passes[name] = function
        return function

    return register


def find_pass(name: str) -> PythonPass | None:
    if name not in _passes and name.startswith(_SHIPPED_PREFIX):
        module = "mlirguard.passes." + name.removeprefix(_SHIPPED_PREFIX).replace("-", "_").replace(".", "_")
        if importlib.util.find_spec(module) is not None:
            with importing.quickly():
                importlib.import_module(module)
    return _passes.get(name)


def load_file(path: str) -> ModuleType:
    """Run a user's Python file once, for the passes, ops and functions that it defines."""
    if path in SHIPPED_DIALECTS:
        with importing.quickly():
            return importlib.import_module("mlirguard.dialects." + path.replace("-", "_"))
    file = Path(path).resolve()
    if file in _loaded:
        return _loaded[file]
    name = f"mlirguard_user_{len(_loaded)}"
    spec = importlib.util.spec_from_file_location(
        name, file, loader=importing.SourceOnlyLoader(name, str(file))
    )
    if not file.is_file() or file.suffix != ".py" or spec is None or spec.loader is None:
        shipped = (
            "" if path.endswith(".py") else f"; the descriptions that ship are {listed(SHIPPED_DIALECTS)}"
        )
        raise InputError(f"{path}: no such Python file{shipped}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As for a script: the file may import its neighbours.
    sys.path.append(str(file.parent))
    importing.distrust_bytecode()
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: {type(error).__name__}: {error}") from None
    float_mode.reset()
    _loaded[file] = module
    return module


def load_function(reference: str) -> Callable[..., Any]:
    """The function that `file.py:name` names."""
    path, _, name = reference.rpartition(":")
    if not path:
        raise InputError(f"'{reference}' is not of the form file.py:function")
    function = getattr(load_file(path), name, None)
    if not callable(function):
        raise InputError(f"{path} defines no function '{name}'")
    return function  # type: ignore[no-any-return]
