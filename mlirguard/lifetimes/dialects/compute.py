"""Dialects that compute on the buffers they are given, and neither make nor free any."""

from __future__ import annotations

import functools

from mlirguard.lifetimes import cells, loops, ownership
from mlirguard.lifetimes.dialects.arith import pure
from mlirguard.lifetimes.dialects.table import plain_access, run_unbound, transfer
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node

_DIALECTS = (
    "linalg",
    "tensor",
    "tm_tensor",
    "vector",
    "tosa",
    "x86",
    "x86vector",
    "amx",
    "arm_neon",
    "arm_sve",
    "arm_sme",
)
_OPENMP = ("wsloop", "loop_nest", "simd", "critical", "single", "master", "yield", "terminator", "barrier")

transfer(*(f"{dialect}.*" for dialect in _DIALECTS), *(f"omp.{name}" for name in _OPENMP))(plain_access)


@transfer("linalg.fill")
def fill(machine: Machine, node: Node) -> None:
    program = machine.program
    value, target = node.operands
    followed = not node.results and machine.relevance.follows_contents(target)
    if followed and program.type_of(value) == program.type_of(target).element_type:
        ownership.use(machine, node, target)
        cells.fill(machine, node, value, target)
    else:
        plain_access(machine, node)


@transfer("tensor.dim", "tensor.rank")
def tensor_size(machine: Machine, node: Node) -> None:
    if machine.program.references(node.operands):
        machine.forget(node.results)
    else:
        pure(machine, node)


@transfer("tensor.extract")
def extract(machine: Machine, node: Node) -> None:
    (plain_access if machine.program.references([*node.operands, *node.results]) else pure)(machine, node)


@transfer("omp.parallel")
def threads(machine: Machine, node: Node) -> None:
    body = functools.partial(run_unbound, machine, node.regions[0])
    loops.run_repeatedly(machine, node, lambda: loops.run_in_own_pool(machine, node, body))
