"""Traces a model with torch.export, and imports the graph into the torch dialect."""

from __future__ import annotations

from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind, TensorArgument
from torch_mlir.extras import fx_importer
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from mlirguard.frontends.pytorch.locations import location_of
from mlirguard.frontends.pytorch.values import Call, first_line
from mlirguard.ir.bindings import Module, context
from mlirguard.support.errors import Unsupported


def traced(model: Any, call: Call, dynamic_shapes: Any) -> Any:
    """Plain tracing takes more Python. Strict tracing takes more that depends on data."""
    decompositions = {**get_decomposition_table(), torch.ops.aten.isfinite.default: _isfinite}
    failures = []
    for strict in (False, True):
        try:
            program = torch.export.export(model, *call, dynamic_shapes=dynamic_shapes, strict=strict)
            return program.run_decompositions(decompositions)
        except Exception as error:
            failures.append(first_line(error))
    raise Unsupported(f"torch-mlir cannot export the model: {failures[0]}")


def updated_by(program: Any) -> list[str | int]:
    """The names of the buffers, and the positions of the arguments, that it changes in place."""
    inputs = [spec.arg for spec in program.graph_signature.input_specs if spec.kind == InputKind.USER_INPUT]
    names = [argument.name for argument in inputs if isinstance(argument, TensorArgument)]
    return [
        names.index(spec.target) if spec.kind == OutputKind.USER_INPUT_MUTATION else spec.target
        for spec in program.graph_signature.output_specs
        if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.TOKEN)
    ]


def imported(program: Any, hooks: Any) -> Module:
    _bind_constants(program)
    importer = fx_importer.FxImporter(context=context(), hooks=hooks)
    importer._cc.__class__ = _OwnLines
    try:
        importer.import_frozen_program(program)
        importer.module.operation.verify()
    except Exception as error:
        raise Unsupported(f"torch-mlir cannot export the model: {first_line(error)}") from None
    module: Module = importer.module
    return module


def _bind_constants(program: Any) -> None:
    """The trace holds the values of such arguments already, but still lists them."""
    placeholders = [node for node in program.graph.nodes if node.op == "placeholder"]
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if isinstance(spec.arg, ConstantArgument):
            node.replace_all_uses_with(spec.arg.value)
            program.graph.erase_node(node)


class _OwnLines(fx_importer.ContextCache):  # type: ignore[misc]
    __slots__ = ()

    def get_node_location(self, node: Any) -> Any:
        return location_of(node)


def _isfinite(tensor: Any) -> Any:
    # Not `x == x`, which torch-mlir folds to true.
    return (
        tensor.abs() < float("inf")
        if tensor.is_floating_point()
        else torch.ones_like(tensor, dtype=torch.bool)
    )
