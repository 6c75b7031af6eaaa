"""The flat memory behind memrefs."""

from __future__ import annotations

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.model.program import Node
from mlirguard.support.records import dataclass


@dataclass(eq=False, slots=True)
class Buffer:
    """One allocation. `owner` is `heap`, `stack`, `global`, `argument` or `tensor`."""

    data: Array
    owner: str
    address: int
    # The allocation whose fresh memory this one holds.
    origin: Node | None
    # One entry for each of `data`; None while all are defined.
    mask: Array | None = None
    freed: bool = False
    read_only: bool = False
    # In bytes, what its start is known to be a multiple of. An argument starts where its memref does.
    alignment: int = 1
    first_element: int = 0
    # 0, 1, 2, ... for each of `data`, once a listener has needed them.
    positions: Array | None = None

    def drop_clear_mask(self) -> None:
        """Make later accesses cheaper if all is defined by now. Most loops fill the last element last."""
        if self.mask is not None and not self.mask[-1:].any() and not self.mask.view(np.bool_).any():
            self.mask = None
