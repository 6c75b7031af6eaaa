"""What the user says about generated inputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES


@dataclass(frozen=True)
class InputOptions:
    """`shapes` and `ranges` are by argument position. `max_bytes` limits any one tensor."""

    seed: int = 0
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    max_bytes: int = DEFAULT_MAX_BYTES
