"""What eager PyTorch gives, and how much of that is its own rounding."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from mlirguard.frontends.pytorch.values import Call, first_line, to_numpy
from mlirguard.support.errors import InputError

_WIDER = {
    torch.bfloat16: torch.float32,
    torch.float16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}


class Eager:
    def __init__(self, model: Any, call: Call, updated: Sequence[str | int]) -> None:
        """`updated` is what the model changes in place, which an export returns before its outputs."""
        self._model, self._call, self._updated = model, call, updated
        generator = torch.get_rng_state()
        try:
            self._outputs = self._run(lambda tensor: tensor)
        except Exception as error:
            raise InputError(f"the model fails on its example inputs: {first_line(error)}") from None
        # Then it drew random numbers, and compiled code draws others.
        self.is_random = not torch.equal(generator, torch.get_rng_state())
        self.outputs = [to_numpy(tensor) for tensor in self._outputs]

    @functools.cached_property
    def errors(self) -> list[float]:
        """For each output, the most that it moves when the model runs in wider floats."""
        try:
            with torch.no_grad():
                wide = self._run(lambda tensor: tensor.to(_WIDER.get(tensor.dtype, tensor.dtype)))
            return [_distance(own, other) for own, other in zip(self._outputs, wide, strict=True)]
        # A model that names its types does not run in others.
        except Exception:
            return [0.0] * len(self._outputs)

    def _run(self, convert: Callable[[Any], Any]) -> list[Any]:
        """The model and its inputs stay as they were, since the compiled code reads their very memory."""

        def prepared(key: str | int, tensor: Any) -> Any:
            return convert(copy.deepcopy(tensor.detach()) if key in updated else tensor)

        # A module that is used twice has two names for each tensor, and the export may take either.
        named = (
            *self._model.named_parameters(remove_duplicate=False),
            *self._model.named_buffers(remove_duplicate=False),
        )
        first = {id(tensor): name for name, tensor in reversed(named)}
        alias = {name: first[id(tensor)] for name, tensor in named}
        updated = [alias.get(key, key) if isinstance(key, str) else key for key in self._updated]
        state = {name: prepared(name, tensor) for name, tensor in named if alias[name] == name}
        call = self._call.map(prepared)
        outputs = torch.func.functional_call(self._model, state, call.args, call.kwargs)
        now = state | dict(enumerate(call.tensors()))
        return [*(now[key] for key in updated), *outputs]


def _distance(own: Any, wide: Any) -> float:
    if own.dtype not in _WIDER or not own.numel():
        return 0.0
    return float((own.to(wide.dtype) - wide).abs().nan_to_num(0.0, 0.0, 0.0).max())
