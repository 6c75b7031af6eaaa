"""The branches between the blocks of one region."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from mlirguard.ir.bindings import Block, Op, Value
from mlirguard.ir.structure import terminator


class Edge(NamedTuple):
    branch: Op
    successor: int

    @property
    def handed(self) -> list[Value]:
        """The values that become the successor's arguments."""
        counts = [len(block.arguments) for block in self.branch.successors]
        start = len(self.branch.operands) - sum(counts[self.successor :])
        return list(self.branch.operands)[start : start + counts[self.successor]]


class Edges:
    """Those into each block that the first one leads to."""

    def __init__(self, first: Block) -> None:
        self.first = first
        self.forward: dict[Block, list[Edge]] = defaultdict(list)
        self.backward: dict[Block, list[Edge]] = defaultdict(list)
        seen, path = {first}, {first: enumerate(terminator(first).successors)}
        while path:
            block = next(reversed(path))
            number, target = next(path[block], (0, None))
            if target is None:
                del path[block]
                continue
            (self.backward if target in path else self.forward)[target].append(
                Edge(terminator(block), number)
            )
            if target not in seen:
                seen.add(target)
                path[target] = enumerate(terminator(target).successors)
        # Each loop is entered at one block only.
        self.are_reducible = all(self.guards(header, header) for header in list(self.backward))

    def guards(self, block: Block, header: Block) -> bool:
        """Whether each way back to `header` has passed through `block`."""
        seen, pending = {block, self.first}, [self.first]
        while pending:
            following = set(terminator(pending.pop()).successors) - seen
            seen |= following
            pending += following
        return all(edge.branch.block not in seen - {block} for edge in self.backward[header])
