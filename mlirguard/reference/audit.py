"""A run that asks which of its promises a program breaks, and how much stack it takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field

from mlirguard.ir.bindings import Op
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass


class FalseClaim(UndefinedBehaviour):
    """An op states something of its operands, such as a size or an alignment, that is not so."""


@dataclass
class Audit:
    # The run is given up after this many ops. One on whole arrays counts once.
    ops_left: int
    # Whether this op's poison counts. If not, it gives the value that the hardware would.
    heeds: Callable[[Op], bool] = lambda _: True
    # What the allocator aligns to unasked. With None, each buffer starts as aligned as anything claims.
    heap_alignment: int | None = None
    # False if the real caller passes other strides than the reference does.
    knows_layouts: bool = True

    # The ops that made poison, the earliest first, each with what it did.
    poisoners: dict[Op, str] = field(default_factory=dict)
    # A claim was true only if the caller aligns an argument.
    trusts_the_caller: bool = False
    stack_peak_bytes: int = 0

    def spend(self, ops: int) -> None:
        self.ops_left -= ops
        if self.ops_left < 0:
            raise Unsupported("it runs too many ops to interpret", GapKind.LIMIT)
