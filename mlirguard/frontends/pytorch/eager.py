"""What eager PyTorch gives, and how much of that is its own rounding."""

from __future__ import annotations

import contextlib
import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils import parametrize

from mlirguard.frontends.pytorch.choices import Choices
from mlirguard.frontends.pytorch.values import Call, first_line, to_numpy
from mlirguard.ir.types import Array
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

_WIDER = {
    torch.bfloat16: torch.float32,
    torch.float16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
_LARGE = 1 << 16


def _widened(tensor: Any) -> Any:
    return tensor.to(_WIDER.get(tensor.dtype, tensor.dtype))


class _Widening(torch.nn.Module):  # type: ignore[misc]
    forward = staticmethod(_widened)


class Eager:
    def __init__(self, model: Any, call: Call, updated: Sequence[str | int]) -> None:
        """`updated` is what the model changes in place, which an export returns before its outputs."""
        self._model, self._call, self._updated = model, call, updated

    def run(self, has_choices: bool = False) -> list[Array] | None:
        """None if it draws random numbers, since compiled code draws others."""
        generator, choices = torch.get_rng_state(), Choices()
        try:
            with choices if has_choices else contextlib.nullcontext():
                outputs = self._run(lambda tensor: tensor)
        except Exception as error:
            raise InputError(f"the model fails on its example inputs: {first_line(error)}") from None
        has_drawn = choices.has_drawn or not torch.equal(generator, torch.get_rng_state())
        return None if has_drawn else list(map(to_numpy, outputs))

    def measured(self, outputs: list[Array]) -> MeasuredOutputs:
        def run_wider() -> list[Array]:
            try:
                # In a child, since it changes the model.
                wider = worker.run(self._run_wider)
            # A model that names its types does not run in others.
            except (worker.InternalError, worker.Stopped, Unsupported):
                return outputs
            return wider if len(wider) == len(outputs) else outputs

        return MeasuredOutputs(outputs, run_wider)

    def _run_wider(self) -> list[Array]:
        with torch.no_grad():
            widened_late = self._widen_large_weights_late()
            outputs = self._run(lambda tensor: tensor if id(tensor) in widened_late else _widened(tensor))
        return list(map(to_numpy, outputs))

    def _widen_large_weights_late(self) -> set[int]:
        """Each is then widened for one use, and the copies do not add up. Returns their ids."""
        uses = Counter(id(tensor) for _, tensor in self._model.named_parameters(remove_duplicate=False))
        late = set()
        for layer in [] if self._updated else list(self._model.modules()):
            if (
                type(layer) is torch.nn.Linear
                and layer.weight.numel() > _LARGE
                and uses[id(layer.weight)] == 1
            ):
                late.add(id(layer.weight))
                parametrize.register_parametrization(layer, "weight", _Widening(), unsafe=True)
        return late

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
