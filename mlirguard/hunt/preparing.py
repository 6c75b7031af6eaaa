"""What a hunt does once, before its workers are forked."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile

from mlirguard.driver.options import Options
from mlirguard.driver.warming import warm_up
from mlirguard.hunt.examining import PATIENCE, Compiled, Effort, Specimen
from mlirguard.hunt.workers import perform
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

_SAMPLE = """
func.func @entry(%m: memref<?xf32>, %i: index, %t: tensor<2xi32>) -> tensor<2xi32> {
  %x = memref.load %m[%i] : memref<?xf32>
  %y = arith.addf %x, %x : f32
  memref.store %y, %m[%i] : memref<?xf32>
  %u = arith.addi %t, %t : tensor<2xi32>
  return %u : tensor<2xi32>
}
"""


def prepare(options: Options, folder: str) -> None:
    """Refuse a wrong pipeline, tool or folder at once."""
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    warm_up_fully()
    perform(_try_the_pipeline, options)


@functools.cache
def warm_up_fully() -> None:
    """Load all that a check loads on its way, by checking one program that is known to be harmless."""
    warm_up()
    sample = Specimen(_SAMPLE, "convert-elementwise-to-linalg", "entry")
    Compiled(sample, Options(), Options().timeout).examine(Effort(12, interprets=False))


def _try_the_pipeline(options: Options) -> None:
    with contextlib.suppress(Unsupported, worker.Stopped):
        Compiled(
            Specimen("func.func @entry() {\nreturn\n}", options.pipeline or "none", "entry"),
            options,
            PATIENCE,
        )
