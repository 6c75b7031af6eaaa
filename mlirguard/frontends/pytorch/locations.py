"""Gives each op the Python line and the module that it came from."""

from __future__ import annotations

import linecache
import os
import re
from typing import Any

import torch

from mlirguard.ir.bindings import context, ir

_OURS, _PYTORCHS = os.path.dirname(__file__) + os.sep, os.path.dirname(torch.__file__) + os.sep


def location_of(node: Any) -> ir.Location | None:
    """Layers share their lines, so the location is named after the module: `layers.6.norm (RMSNorm)`."""
    line = _python_line(node)
    path, kind = [("", ""), *(node.meta.get("nn_module_stack") or {}).values()][-1]
    return ir.Location.name(f"{path} ({str(kind).rpartition('.')[2]})", line, context()) if path else line


def _python_line(node: Any) -> ir.Location | None:
    """The innermost line outside PyTorch, or inside it for a model that is made of stock layers alone."""
    for left_out in ((_OURS, _PYTORCHS), _OURS):
        for current in (node, *node.all_input_nodes):
            frames = re.findall(r'File "([^"]+)", line (\d+)', current.meta.get("stack_trace") or "")
            if kept := [(file, int(line)) for file, line in frames if not file.startswith(left_out)]:
                return _start_of_line(*kept[-1])
    return None


def _start_of_line(file: str, line: int) -> ir.Location:
    shown = os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file
    code = linecache.getline(file, line)
    return ir.Location.file(shown, line, len(code) - len(code.lstrip()) + 1, context())
