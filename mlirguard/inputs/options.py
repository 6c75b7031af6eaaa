"""What generated inputs depend on, besides the source."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field
from typing import NamedTuple

import numpy as np

from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import LaneEvaluator
from mlirguard.ir.formats import is_discrete
from mlirguard.ir.types import Array
from mlirguard.model.trial import SPECIAL
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class InputOptions:
    """`shapes` and `ranges` are by argument position. `max_bytes` limits any one tensor."""

    seed: int = 0
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    max_bytes: int = DEFAULT_MAX_BYTES
    skipped: Collection[str] = ()
    # Arguments that count as read, whatever the source does with them.
    read: Collection[int] = ()


class Target(NamedTuple):
    """The compiled program, at which inputs aim."""

    module: Module
    # What the pipeline made of it in the LLVM dialect, if it went on.
    lowered: Module | None = None
    # For the source and for `module`, where the interpreter can run both so.
    in_lanes: Callable[[], tuple[LaneEvaluator, LaneEvaluator] | None] = lambda: None


def is_skipped(kind: str, arguments: Iterable[Array], skipped: Collection[str]) -> bool:
    """Whoever leaves out special inputs wants no NaN and no infinity in those of any kind."""
    floats = (array for array in arguments if not is_discrete(array.dtype))
    return kind in skipped or (SPECIAL in skipped and not all(np.isfinite(array).all() for array in floats))
