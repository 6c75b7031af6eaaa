"""The table of ops that call the runtime. The runtime reads their facts, and names them in its faults."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import Any, cast

from mlirguard import ops
from mlirguard.ir.bindings import Op, Type, ir
from mlirguard.ir.locations import from_mlir, name_of
from mlirguard.ops import Role
from mlirguard.results import Location
from mlirguard.runtime import Watch
from mlirguard.support.records import dataclass

# On an allocation that stands for no op of the module: what to call its buffer.
BUFFER_MARK = "mlirguard.buffer"


@dataclass
class Site:
    """It outlives its op, which lowering erases."""

    op_name: str
    location: Any
    # What to call the buffer that is made here, if its SSA name will not do.
    buffer: str | None = None
    # The type that is cast to or printed, and the text of an assertion or a print, or a loop's noun.
    type: Type | None = None
    text: str = ""
    watch: Watch = Watch.UNWATCHED

    @property
    def place(self) -> Location | None:
        return None if self.location is None else from_mlir(self.location)

    @property
    def buffer_name(self) -> str:
        # An op's name is found from its location alone.
        name = self.buffer or (name_of(cast(Op, self)) if self.location is not None else None)
        return name or f"the buffer of {self.op_name}"


@dataclass
class Sites:
    # Number 0 stands for no site.
    words: list[int] = field(default_factory=lambda: [0])
    records: dict[int, Site] = field(default_factory=lambda: {0: Site("the compiled code", None)})
    # The `watch` of each site, at its number.
    watched: bytearray = field(default_factory=lambda: bytearray(1))
    # By location: the name that an op had before our own first passes.
    written_as: dict[tuple[str, Role | None], str] = field(default_factory=dict)

    def add(self, site: Site, facts: Iterable[int] = ()) -> int:
        number = len(self.words)
        self.records[number] = site
        self.words += list(facts) or [0]
        self.watched += bytes([site.watch]) * (len(self.words) - number)
        return number

    def remember(self, op: Op) -> None:
        """A load or a store lends its name only to its like, since one op may have been lowered to both."""
        role = ops.role(op) if ops.role(op) in (Role.LOAD, Role.STORE) else None
        self.written_as[str(op.location), role] = op.name

    def _name_of(self, op: Op) -> str:
        place = str(op.location)
        return self.written_as.get((place, ops.role(op))) or self.written_as.get((place, None), op.name)

    def describe(self, op: Op, **details: Any) -> Site:
        placed = op
        while isinstance(placed.location, ir.UnknownLoc) and placed.parent is not None:
            placed = placed.parent
        name = self._name_of(op) if self.written_as else op.name
        details.setdefault("op_name", name)
        if BUFFER_MARK in op.attributes:
            details.setdefault("buffer", op.attributes[BUFFER_MARK].value)
        return Site(location=placed.location, **details)
