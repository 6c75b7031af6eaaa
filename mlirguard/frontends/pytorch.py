"""Exports a PyTorch model through torch-mlir, with its example inputs and what eager makes of them."""

from __future__ import annotations

import copy
import linecache
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from mlirguard.ir.types import Array
from mlirguard.support.errors import InputError, Unsupported

try:
    import torch
except ImportError:
    raise InputError(
        "checking a PyTorch model needs PyTorch: install mlirguard with its `torch` extra"
    ) from None


@dataclass(frozen=True)
class Export:
    """`text` is in the torch dialect, and its locations are lines of the model's Python source."""

    text: str
    arguments: list[Array]
    eager: list[Array]
    # In elements, for each argument that is not contiguous.
    strides: dict[int, tuple[int, ...]]


def export(model: Any, args: Sequence[Any], dynamic_shapes: Any = None) -> Export:
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
    # This is a forked process, and OpenMP's threads did not come along.
    torch.set_num_threads(1)
    for module in model.modules():
        # The importer finds only the buffers that are in the state dict.
        module._non_persistent_buffers_set.clear()
    tensors = [leaf for leaf in torch.utils._pytree.tree_leaves(args) if isinstance(leaf, torch.Tensor)]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        text = _imported(model, args, dynamic_shapes)
        try:
            eager = _eager(model, args, tensors)
        except Exception as error:
            raise InputError(f"the model fails on its example inputs: {_first_line(error)}") from None
    strides = {i: tuple(tensor.stride()) for i, tensor in enumerate(tensors) if not tensor.is_contiguous()}
    return Export(text, [_to_numpy(tensor) for tensor in tensors], eager, strides)


def _eager(model: Any, args: tuple[Any, ...], tensors: list[Any]) -> list[Array]:
    """The model may write to its inputs; copies keep them as they were, unless they are too large."""
    is_small = sum(tensor.untyped_storage().nbytes() for tensor in tensors) < 256 << 20
    outputs = model(*(copy.deepcopy(args) if is_small and all(t.is_leaf for t in tensors) else args))
    return [
        _to_numpy(torch.as_tensor(leaf))
        for leaf in torch.utils._pytree.tree_leaves(outputs)
        if leaf is not None
    ]


def _imported(model: Any, args: tuple[Any, ...], dynamic_shapes: Any) -> str:
    from torch_mlir import fx, ir
    from torch_mlir.dialects import torch as torch_dialect
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table
    from torch_mlir.extras.fx_importer import ContextCache, FxImporter

    class OwnLines(ContextCache):  # type: ignore[misc]
        __slots__ = ()

        def get_node_location(self, node: Any) -> Any:
            return _in_its_module(node, _python_line(node, context), context)

    context = ir.Context()
    torch_dialect.register_dialect(context)
    importer = FxImporter(context=context)
    importer._cc.__class__ = OwnLines
    decompositions = {**get_decomposition_table(), torch.ops.aten.isfinite.default: _isfinite}
    try:
        program = torch.export.export(model, args, dynamic_shapes=dynamic_shapes, strict=False)
        module = fx.export_and_import(program, fx_importer=importer, decomposition_table=decompositions)
    except Exception as error:
        raise Unsupported(f"torch-mlir cannot export the model: {_first_line(error)}") from None
    return str(module.operation.get_asm(enable_debug_info=True))


def _isfinite(tensor: Any) -> Any:
    # Not `x == x`, which torch-mlir folds to true.
    return (
        tensor.abs() < float("inf")
        if tensor.is_floating_point()
        else torch.ones_like(tensor, dtype=torch.bool)
    )


def _python_line(node: Any, context: Any) -> Any:
    """The innermost line outside PyTorch; the importer's own choice is often inside `torch.nn`."""
    from torch_mlir import ir

    inside = os.path.dirname(torch.__file__) + os.sep
    for current in (node, *node.all_input_nodes):
        frames = re.findall(r'File "([^"]+)", line (\d+)', current.meta.get("stack_trace") or "")
        if own := [frame for frame in frames if not frame[0].startswith(inside) and frame[0] != __file__]:
            file, line = own[-1]
            shown = os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file
            code = linecache.getline(file, int(line))
            return ir.Location.file(shown, int(line), len(code) - len(code.lstrip()) + 1, context)
    return None


def _in_its_module(node: Any, line: Any, context: Any) -> Any:
    """Layers share their lines, so the location is named after the module: `layers.6.norm (RMSNorm)`."""
    from torch_mlir import ir

    path, kind = [("", ""), *(node.meta.get("nn_module_stack") or {}).values()][-1]
    return ir.Location.name(f"{path} ({str(kind).rpartition('.')[2]})", line, context) if path else line


def _to_numpy(tensor: Any) -> Array:
    tensor = tensor.detach().cpu().resolve_conj()
    name = str(tensor.dtype).removeprefix("torch.")
    if name == "bfloat16" or name.startswith("float8"):
        bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
        return np.asarray(bits.numpy().view(getattr(ml_dtypes, name)))
    return np.asarray(tensor.numpy())


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')[:300]}"
