"""A model's weights go into its module by reference. The importer would turn each into a Python list."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch_mlir.extras import fx_importer

from mlirguard.frontends.pytorch.values import to_numpy
from mlirguard.ir.bindings import Value, ir, weights
from mlirguard.ir.types import Array


class Literal(NamedTuple):
    name: str
    # The name of a parameter or a buffer, or else the elements.
    source: str | Array


class Listing(fx_importer.FxImporterHooks):  # type: ignore[misc]
    """Leaves hollow resources, which `hold` fills, here or in the process that this one forked from."""

    def __init__(self, model: Any) -> None:
        """Make it before tracing, while the model is still as the other process has it."""
        self._names = {tensor: name for name, tensor in _state(model).items()}
        self._numbers: dict[Any, int] = {}
        self.literals: list[Literal] = []

    def resolve_literal(self, importer: Any, literal: Any, *_: Any) -> Value | None:
        if not isinstance(literal, torch.Tensor) or literal.numel() < 2:
            return None
        if literal not in self._numbers:
            self._numbers[literal] = weights.count() + len(self.literals)
            name = f"torch_tensor_{'_'.join(map(str, literal.shape))}_{literal.dtype}"
            self.literals.append(Literal(name, self._names.get(literal) or to_numpy(literal)))
        value = weights.hollow(self._numbers[literal], fx_importer.create_mlir_tensor_type(literal))
        type_ = importer._cc.tensor_to_vtensor_type(literal)
        return ir.Operation.create("torch.vtensor.literal", [type_], attributes={"value": value}).result


def hold(model: Any, literals: Iterable[Literal]) -> None:
    state = _state(model)
    for name, source in literals:
        array = to_numpy(state[source]) if isinstance(source, str) else source
        # A checkpoint may hold them unaligned, and then each engine would make a copy of its own.
        array = np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED"])
        weights.hold(name, array.reshape(-1).view(np.uint8).data, array.itemsize)


def _state(model: Any) -> dict[str, Any]:
    return dict((*model.named_parameters(), *model.named_buffers()))
