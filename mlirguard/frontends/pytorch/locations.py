"""Gives each op the Python line and the module that it came from."""

from __future__ import annotations

import linecache
import os
import re
from typing import Any

import torch

from mlirguard.ir.bindings import context, ir

_NOT_THE_MODEL = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


def location_of(node: Any) -> ir.Location | None:
    """Layers share their lines, so the location is named after the module: `layers.6.norm (RMSNorm)`."""
    line = _python_line(node)
    path, kind = [("", ""), *(node.meta.get("nn_module_stack") or {}).values()][-1]
    return ir.Location.name(f"{path} ({str(kind).rpartition('.')[2]})", line, context()) if path else line


def _python_line(node: Any) -> ir.Location | None:
    """The innermost line outside PyTorch; the importer's own choice is often inside `torch.nn`."""
    for current in (node, *node.all_input_nodes):
        frames = re.findall(r'File "([^"]+)", line (\d+)', current.meta.get("stack_trace") or "")
        if own := [frame for frame in frames if not frame[0].startswith(_NOT_THE_MODEL)]:
            file, line = own[-1]
            shown = os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file
            code = linecache.getline(file, int(line))
            return ir.Location.file(shown, int(line), len(code) - len(code.lstrip()) + 1, context())
    return None
