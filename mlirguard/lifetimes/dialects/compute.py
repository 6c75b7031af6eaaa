"""Dialects that compute on the buffers they are given, and neither make nor free any."""

from __future__ import annotations

from mlirguard.lifetimes import cells, ownership
from mlirguard.lifetimes.dialects.arith import pure
from mlirguard.lifetimes.dialects.table import no_rule, plain_access, transfer
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node
from mlirguard.ops import Role

transfer("ml_program.global_store")(no_rule)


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


@transfer(Role.SHAPE_QUERY)
def size(machine: Machine, node: Node) -> None:
    if machine.program.references(node.operands):
        machine.forget(node.results)
    else:
        pure(machine, node)


@transfer("tensor.extract")
def extract(machine: Machine, node: Node) -> None:
    (plain_access if machine.program.references([*node.operands, *node.results]) else pure)(machine, node)
