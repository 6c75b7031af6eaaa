"""What the user says about generated inputs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES
from mlirguard.ir.formats import is_discrete
from mlirguard.ir.types import Array
from mlirguard.model.trial import SPECIAL


@dataclass(frozen=True)
class InputOptions:
    """`shapes` and `ranges` are by argument position. `max_bytes` limits any one tensor."""

    seed: int = 0
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    max_bytes: int = DEFAULT_MAX_BYTES
    skipped: Collection[str] = ()


def is_skipped(kind: str, arguments: Iterable[Array], skipped: Collection[str]) -> bool:
    """Whoever leaves out special inputs wants no NaN and no infinity in those of any kind."""
    floats = (array for array in arguments if not is_discrete(array.dtype))
    return kind in skipped or (SPECIAL in skipped and not all(np.isfinite(array).all() for array in floats))
