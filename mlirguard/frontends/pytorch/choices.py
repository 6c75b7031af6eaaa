"""Ops for which PyTorch allows many results, so that eager's is no better than the compiled code's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_ATEN = torch.ops.aten


def _sort(tensor: Any, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return _ATEN.sort.stable(tensor, stable=True, dim=dim, descending=descending)


def _topk(tensor: Any, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Any:
    ordered = _sort(tensor, dim, largest)
    return tuple(each.narrow(dim, 0, k).contiguous() if each.dim() else each for each in ordered)


# The export keeps equal elements in their order.
_STABLE: dict[Any, Callable[..., Any]] = {
    _ATEN.sort.default: _sort,
    _ATEN.sort.stable: _sort,
    _ATEN.topk.default: _topk,
}


def has_choices(program: Any) -> bool:
    return any(
        node.target in _STABLE or torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        for node in program.graph.nodes
    )


class Choices(TorchDispatchMode):  # type: ignore[misc]
    """Settles ties as the export does, and notices draws that the model hides by seeding the generator."""

    has_drawn = False

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        generator = torch.get_rng_state()
        result = _STABLE.get(function, function)(*args, **(kwargs or {}))
        self.has_drawn |= not torch.equal(generator, torch.get_rng_state())
        return result
