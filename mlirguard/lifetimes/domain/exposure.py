"""The buffers whose addresses have been taken, for the places where an address cannot be traced."""

from __future__ import annotations

from collections import defaultdict

from mlirguard.lifetimes.domain.values import Buffer
from mlirguard.model.program import Node


class Exposure:
    def __init__(self) -> None:
        # By the op that took the address.
        self.buffers: dict[Node, dict[Buffer, None]] = defaultdict(dict)
        # The ops that have taken the address of a buffer which is no longer told apart from others.
        self.lost: set[Node] = set()
        # For each call that was given an untraced address, the ops that it may come from.
        self.untraced: dict[Node, set[Node]] = defaultdict(set)

    def lose_since(self, time: int) -> None:
        """The buffers that were made after `time` are about to be described anew."""
        self.lost.update(op for op, taken in self.buffers.items() if any(one.born > time for one in taken))
