"""The IR between two passes, and the ways in which a pass can fail to produce it."""

from __future__ import annotations

import functools
from dataclasses import field
from typing import NamedTuple

from mlirguard.ir.bindings import Module, clone, from_bytes, to_bytes
from mlirguard.model.modules import Contents, contents
from mlirguard.pipeline.syntax import Element
from mlirguard.results import Finding, Location, Note, Rule, Stage
from mlirguard.support.records import dataclass

# The file name in the locations of what a tool read from us.
TOOL_INPUT = "<stdin>"
FAILS_VERIFIER = "left IR that fails the verifier"
OUT_OF_MEMORY = "ran out of memory"
OUT_OF_TIME = "ran out of time"
UNREADABLE = "left IR that cannot be read back"


class Part(NamedTuple):
    """A pass of a composite, or a top-level step of a schedule."""

    name: str
    location: Location | None = None


@dataclass
class Snapshot:
    bytecode: bytes
    # The same IR in the syntax of the user's tool, which may not read ours.
    tool_text: str | None = None
    # What the passes so far had to say.
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    # CPU seconds by pass, for those that ran in the built-in MLIR.
    timings: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, module: Module, tool_text: str | None = None) -> Snapshot:
        snapshot = cls(to_bytes(module), tool_text)
        snapshot.module = module
        return snapshot

    @functools.cached_property
    def module(self) -> Module:
        """To read only: for one to change, use `copy`."""
        return from_bytes(self.bytecode)

    @functools.cached_property
    def contents(self) -> Contents:
        return contents(self.module)

    def with_module(self, module: Module) -> Snapshot:
        return Snapshot(to_bytes(module), None, self.notes, self.metrics, self.timings)

    def copy(self) -> Module:
        return clone(self.module)


@dataclass
class PassFault:
    """A pass failed, crashed, left invalid IR or, with no rule, ran out of time or memory."""

    element: Element
    rule: Rule | None
    message: str
    diagnostics: tuple[Note, ...] = ()

    def __str__(self) -> str:
        if not self.diagnostics:
            return self._headline
        first = self.diagnostics[0]
        return f"{self._headline}: {first.message}" + (f" (at {first.location})" if first.location else "")

    @property
    def _headline(self) -> str:
        return f"the pass {self.element.name} {self.message}"

    def finding(self) -> Finding:
        assert self.rule is not None
        first = self.diagnostics[0] if self.diagnostics else None
        message = f"{self._headline}: {first.message}" if first else self._headline
        place = first.location if first else None
        return Finding(
            self.rule, Stage.PIPELINE, message, place, self.diagnostics[1:6], pass_name=self.element.name
        )
