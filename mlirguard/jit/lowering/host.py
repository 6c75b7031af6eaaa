"""Keeps what this machine's CPU can do out of the verdict."""

from __future__ import annotations

import functools
from pathlib import Path

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, children

# How Linux names the CPUs that round to bf16 themselves.
_FLAGS = {"avx512_bf16", "avx_vnni"}
_WITHOUT_BF16 = '#llvm.target_features<["-avx512bf16", "-avxneconvert"]>'


def round_to_bf16_in_software(module: Module) -> None:
    """The instructions flush subnormals, and unoptimised code uses them even to move a number."""
    if _rounds_in_hardware():
        for op in children(module.body):
            if ops.role(op) is ops.Role.FUNCTION:
                op.attributes["target_features"] = b.attribute(_WITHOUT_BF16)


@functools.cache
def _rounds_in_hardware() -> bool:
    return not _FLAGS.isdisjoint(Path("/proc/cpuinfo").read_text().split())
