"""The ways in which mlirguard bufferizes what a pipeline left as tensors."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard.driver.sources import front_end_steps
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.runner import Step
from mlirguard.pipeline.snapshot import Snapshot


class Way(NamedTuple):
    name: str
    pipeline: str

    @property
    def note(self) -> str:
        return f"the output held tensors and no frees, so {self.name} finished it"

    def steps(self, snapshot: Snapshot) -> list[Step]:
        return front_end_steps(snapshot) + runner.own_steps(loading.load(self.pipeline).elements)


def _bufferizing(option: str) -> str:
    return (
        "convert-elementwise-to-linalg,"
        f"one-shot-bufferize{{bufferize-function-boundaries allow-return-allocs-from-loops {option}}},"
        "buffer-deallocation-pipeline, mlirguard-lifo"
    )


DEFAULT = Way("`default`", "default")
INFERRED_LAYOUTS = Way(
    "a bufferization with inferred layouts",
    _bufferizing("function-boundary-type-conversion=infer-layout-map"),
)
# It needs no analysis, and so takes a to_tensor without `restrict`.
COPYING = Way("a bufferization that copies before each write", _bufferizing("copy-before-write"))


def needs_buffers(snapshot: Snapshot) -> bool:
    return snapshot.contents.has_tensors and not snapshot.contents.frees()


def needs_finishing(snapshot: Snapshot) -> bool:
    return needs_buffers(snapshot) or bool(front_end_steps(snapshot))
