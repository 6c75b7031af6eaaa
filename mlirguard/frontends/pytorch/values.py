"""What goes into a model and comes out of it, as flat lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import torch
from torch.utils import _pytree as pytree

from mlirguard.ir.types import Array
from mlirguard.support.errors import InputError, Unsupported

_NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
_SETTINGS = (torch.dtype, torch.device, np.generic, Enum)


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, args: Any, kwargs: Mapping[str, Any]) -> Call:
        if isinstance(args, Mapping):
            return cls((), {**args, **kwargs})
        if not isinstance(args, torch.Tensor | Sequence) or isinstance(args, str):
            raise InputError(f"the example arguments must be a tuple or a dict, not {type(args).__name__}")
        return cls((args,) if isinstance(args, torch.Tensor) else tuple(args), dict(kwargs))

    def tensors(self) -> list[Any]:
        """The exported function's arguments. Any other value is bound into it."""
        return [leaf for leaf in pytree.tree_leaves(tuple(self)) if isinstance(leaf, torch.Tensor)]

    def map(self, function: Callable[[int, Any], Any]) -> Call:
        """With `function(position, tensor)` in place of each tensor."""
        positions = iter(range(len(self.tensors())))
        return Call(*pytree.tree_map_only(torch.Tensor, lambda t: function(next(positions), t), tuple(self)))


def bind_settings(model: Any, call: Call) -> Call:
    """torch.export refuses these plain values. It gets None for each, and a hook hands the model its own."""
    leaves, tree = pytree.tree_flatten(tuple(call))
    bound = {n: leaf for n, leaf in enumerate(leaves) if isinstance(leaf, _SETTINGS)}
    if not bound:
        return call

    def restore(_model: Any, args: Any, kwargs: Any) -> Any:
        given = pytree.tree_leaves((args, kwargs))
        return pytree.tree_unflatten([bound.get(n, leaf) for n, leaf in enumerate(given)], tree)

    model.register_forward_pre_hook(restore, with_kwargs=True, prepend=True)
    return Call(*pytree.tree_unflatten([None if n in bound else leaf for n, leaf in enumerate(leaves)], tree))


def flatten_outputs(outputs: Any) -> tuple[Any, ...]:
    """Its tensors and numbers. An object that torch.export refuses, such as a cache, gives its tensors."""
    found: list[Any] = []
    seen: dict[int, Any] = {}

    def visit(value: Any, is_inside: bool) -> None:
        for leaf in pytree.tree_leaves(value):
            if isinstance(leaf, torch.Tensor):
                found.append(leaf)
            elif isinstance(leaf, _NUMBERS) and not is_inside:
                found.append(torch.scalar_tensor(leaf, dtype=_type_of_number(leaf)))
            elif hasattr(leaf, "__dict__") and not callable(leaf) and id(leaf) not in seen:
                seen[id(leaf)] = leaf
                visit(vars(leaf), True)

    visit(outputs, False)
    return tuple(found)


def _type_of_number(number: Any) -> Any:
    if isinstance(number, bool | torch.SymBool):
        return torch.bool
    return torch.int64 if isinstance(number, int | torch.SymInt) else torch.float64


def to_numpy(tensor: Any) -> Array:
    tensor = tensor.detach().cpu().resolve_conj()
    name = str(tensor.dtype).removeprefix("torch.")
    if name == "complex32":
        raise Unsupported(f"the element type {tensor.dtype} is not supported")
    if name == "bfloat16" or name.startswith("float8"):
        bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
        return np.asarray(bits.numpy().view(getattr(ml_dtypes, name)))
    return np.asarray(tensor.numpy())


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')[:300]}"
