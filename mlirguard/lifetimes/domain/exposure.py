"""The buffers whose addresses have been taken, for the places where an address cannot be traced."""

from __future__ import annotations

import bisect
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
        self._by_age: list[tuple[Buffer, Node]] = []

    def add(self, op: Node, buffer: Buffer) -> None:
        if buffer not in self.buffers[op]:
            self.buffers[op][buffer] = None
            bisect.insort(self._by_age, (buffer, op), key=lambda pair: pair[0].born)

    def lose_since(self, time: int) -> None:
        """The buffers that were made after `time` are gone. A loop describes them anew."""
        while self._by_age and self._by_age[-1][0].born > time:
            buffer, op = self._by_age.pop()
            self.lost.add(op)
            self.buffers[op].pop(buffer, None)
