"""The lifetimes of an entry's buffers, as plain records that turn into JSON.

Time is counted in steps through the program's text: a loop's body appears once, both sides of a branch
appear one after the other, and a call is replaced by its callee.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import Any

from mlirguard.results import Location
from mlirguard.support.records import dataclass

_POOL_ALIGNMENT = 64


@dataclass(frozen=True)
class Lifetime:
    name: str
    type: str
    # None for a dynamic shape.
    size: int | None
    allocated: int
    # None if the entry never frees it.
    freed: int | None
    # The first and the last step at which it is needed; None if it never is.
    used: tuple[int, int] | None
    pooled: bool = True
    # The step at which a loop frees the previous iteration's buffer of this site, under this one.
    replaces: int | None = None
    location: Location | None = None
    # The number of the user's allocator. Each is a stack of its own.
    pool: int = 0

    @property
    def pool_bytes(self) -> int:
        return -(-(self.size or 0) // _POOL_ALIGNMENT) * _POOL_ALIGNMENT


@dataclass(frozen=True)
class Region:
    """A loop, a branch or a call."""

    label: str
    start: int
    end: int


@dataclass(frozen=True)
class Crossing:
    """At `step`, the buffer `older` is freed while `newer` is live above it. Both index the buffers."""

    step: int
    older: int
    newer: int


@dataclass(frozen=True)
class Timeline:
    entry: str
    steps: int
    # In order of allocation.
    buffers: tuple[Lifetime, ...]
    regions: tuple[Region, ...] = ()

    @property
    def is_static(self) -> bool:
        """Whether every pooled buffer has a known size. If not, the byte counts leave some out."""
        return all(buffer.size is not None for buffer in self.buffers if buffer.pooled)

    @property
    def crossings(self) -> list[Crossing]:
        """One for each free that is out of order."""
        return self._pool[1]

    @property
    def held_bytes(self) -> list[int]:
        """By step, the height of the pool. A buffer freed under a live one gives nothing back."""
        return self._pool[0]

    @functools.cached_property
    def needed_bytes(self) -> list[int]:
        """By step, the bytes of the pooled buffers between their first use and their last."""
        change = [0] * (self.steps + 1)
        for buffer in self.buffers:
            if buffer.pooled and buffer.used is not None:
                change[buffer.used[0]] += buffer.pool_bytes
                change[buffer.used[1] + 1] -= buffer.pool_bytes
        return list(itertools.accumulate(change[:-1]))

    @property
    def peak_bytes(self) -> int:
        return max(self.held_bytes, default=0)

    @property
    def lower_bound_bytes(self) -> int:
        """No placement of allocations and frees can do with less."""
        return max(self.needed_bytes, default=0)

    @functools.cached_property
    def _pool(self) -> tuple[list[int], list[Crossing]]:
        stacks = [self._stack(pool) for pool in {0, *(buffer.pool for buffer in self.buffers)}]
        crossings = sorted(
            (each for _, found in stacks for each in found), key=lambda crossing: crossing.step
        )
        return list(map(sum, zip(*(heights for heights, _ in stacks), strict=True))), crossings

    def _stack(self, pool: int) -> tuple[list[int], list[Crossing]]:
        pooled = {n: buffer for n, buffer in enumerate(self.buffers) if buffer.pooled and buffer.pool == pool}
        allocated = {buffer.allocated: number for number, buffer in pooled.items()}
        freed: dict[int | None, list[int]] = {}
        for number, buffer in pooled.items():
            freed.setdefault(buffer.freed, []).append(number)
        crossings = [Crossing(b.replaces, n, n) for n, b in pooled.items() if b.replaces is not None]
        heights, height = [], 0
        stack: list[int] = []
        dead: set[int] = set()
        for step in range(self.steps):
            if step in allocated:
                stack.append(allocated[step])
                height += pooled[stack[-1]].pool_bytes
            heights.append(height)
            dead.update(freed.get(step, ()))
            while stack and stack[-1] in dead:
                height -= pooled[stack.pop()].pool_bytes
            crossings += [
                Crossing(step, n, stack[-1]) for n in freed.get(step, ()) if stack and stack[-1] > n
            ]
        return heights, crossings

    def to_json(self) -> dict[str, Any]:
        buffers = [dataclasses.asdict(b) | {"used": b.used and list(b.used)} for b in self.buffers]
        regions = [dataclasses.asdict(region) for region in self.regions]
        return {"entry": self.entry, "steps": self.steps, "buffers": buffers, "regions": regions}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Timeline:
        def lifetime(fields: dict[str, Any]) -> Lifetime:
            used, location = fields["used"], fields["location"]
            typed: dict[str, Any] = {
                "used": used and tuple(used),
                "location": location and Location(**location),
            }
            return Lifetime(**fields | typed)

        regions = tuple(Region(**fields) for fields in data["regions"])
        return cls(data["entry"], data["steps"], tuple(map(lifetime, data["buffers"])), regions)


@dataclass(frozen=True)
class Panel:
    """One timeline of a picture, such as "before repair"."""

    title: str
    timeline: Timeline
