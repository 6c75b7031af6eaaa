"""Exports a PyTorch model through torch-mlir, with its example inputs and what eager makes of them."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlirguard.ir.bindings import Module, from_bytes, load_torch_dialects, to_bytes
from mlirguard.ir.types import Array
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.support import importing, worker
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

try:
    import torch
except ImportError:
    raise InputError(
        "checking a PyTorch model needs PyTorch: install mlirguard with its `torch` extra"
    ) from None

from mlirguard.frontends.pytorch import literals
from mlirguard.frontends.pytorch.choices import has_choices
from mlirguard.frontends.pytorch.eager import Eager
from mlirguard.frontends.pytorch.graphs import imported, traced, updated_by
from mlirguard.frontends.pytorch.values import Call, bind_settings, flatten_outputs, to_numpy


@dataclass(frozen=True)
class Export:
    """`module` is in the torch dialect, and its locations are lines of the model's Python source."""

    module: Module
    arguments: list[Array]
    # What eager gives, unless it draws random numbers.
    expected: MeasuredOutputs | None
    # In elements, for each argument that is not contiguous.
    strides: dict[int, tuple[int, ...]]


class _Traced(NamedTuple):
    bytecode: bytes
    literals: list[literals.Literal]
    updated: list[str | int]
    outputs: list[Array] | None


def export(
    model: Any,
    args: Sequence[Any] | Mapping[str, Any],
    dynamic_shapes: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    apart: bool = False,
) -> Export:
    """It changes `model`, so it belongs in a fork. `args` may hold the keyword arguments alone.

    If `apart`, a child traces and runs the model, and the 100 MB that this loads and leaves go with it.
    """
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    call = bind_settings(model, Call.of(args, kwargs or {}))
    # OpenMP's threads did not come along into this fork.
    torch.set_num_threads(1)
    for module in model.modules():
        # The importer finds only the buffers that are in the state dict.
        module._non_persistent_buffers_set.clear()
    model.register_forward_hook(lambda _model, _inputs, outputs: flatten_outputs(outputs))
    # The export takes the plain path of torch.nn's transformers. The fast one clears what is padded.
    torch.backends.mha.set_fastpath_enabled(False)
    load_torch_dialects()
    trace = functools.partial(_trace, model, call, dynamic_shapes)
    try:
        made = worker.run(trace) if apart else trace()
    except worker.Stopped as stopped:
        raise Unsupported.of(stopped.gap(f"the export of the model {stopped}")) from None
    literals.hold(model, made.literals)
    expected = None if made.outputs is None else Eager(model, call, made.updated).measured(made.outputs)
    tensors = call.tensors()
    strides = {i: tuple(tensor.stride()) for i, tensor in enumerate(tensors) if not tensor.is_contiguous()}
    return Export(from_bytes(made.bytecode), [to_numpy(tensor) for tensor in tensors], expected, strides)


def _trace(model: Any, call: Call, dynamic_shapes: Any) -> _Traced:
    # Tracing makes objects by the million, and collecting them would take a third of its time.
    with warnings.catch_warnings(), torch.no_grad(), importing.quickly():
        warnings.simplefilter("ignore")
        listing = literals.Listing(model)
        program = traced(model, call, dynamic_shapes)
        updated = updated_by(program)
        bytecode = to_bytes(imported(program, listing))
        outputs = Eager(model, call, updated).run(has_choices(program))
        return _Traced(bytecode, listing.literals, updated, outputs)


def warm_up() -> None:
    """Most of a first export is imports and tables, which each fork would pay for again."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        traced(torch.nn.ReLU(), Call((torch.zeros(2),), {}), None)
    load_torch_dialects()
