"""How the JIT says that it cannot run something."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlirguard.ir.bindings import Op, ir
from mlirguard.ir.locations import describe, locate
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported


def refusal(op: Op, why: str = "cannot be compiled", kind: GapKind = GapKind.UNSUPPORTED) -> Unsupported:
    return Unsupported(f"{describe(op)} {why}", kind, op.name, locate(op))


@contextlib.contextmanager
def own_step() -> Iterator[None]:
    """An error of MLIR in here is a fault of our lowering, and says nothing about the module."""
    try:
        yield
    except ir.MLIRError as error:
        note = next(iter(diagnostics_of(error)), None)
        why, place = (f"{note.message} at {note.location}", note.location) if note else (str(error), None)
        raise Unsupported(f"the module cannot be compiled: {why}", GapKind.OWN_STEP, location=place) from None
