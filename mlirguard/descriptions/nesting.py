"""Brings functions to the top that lie in a module inside an op of the user's, such as an executable."""

from __future__ import annotations

from collections.abc import Iterator

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, children, ir, walk
from mlirguard.ir.symbols import symbol_name, symbols
from mlirguard.model.modules import is_schedule
from mlirguard.ops import Role


def containers(module: Module) -> list[Op]:
    unknown = (op for op in children(module.body) if ops.role(op) is Role.UNKNOWN and not len(op.results))
    return [
        op
        for op in unknown
        if not is_schedule(op) and any(ops.role(inner) is Role.MODULE for inner in walk(op))
    ]


def unnest(module: Module) -> None:
    """A name that is taken gets the names of the ops around it in front: `@executable.variant.main`."""
    for container in containers(module):
        taken = symbols(module).keys() - {_name(container)}
        for path, holder in list(_modules(container, ())):
            inside = [op for op in children(holder.regions[0].blocks[0]) if not is_schedule(op)]
            for op in inside:
                if (name := _name(op)) in taken:
                    _rename(op, ".".join([*path, name]), holder)
            taken |= {name for op in inside if (name := _name(op))}
            for op in inside:
                op.move_before(container)
        container.erase()


def _name(op: Op) -> str:
    return symbol_name(op) if "sym_name" in op.attributes else ""


def _modules(op: Op, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Op]]:
    path = (*path, name) if (name := _name(op)) else path
    if ops.role(op) is Role.MODULE:
        yield path, op
    elif ops.role(op) is Role.UNKNOWN:
        for block in (block for region in op.regions for block in region.blocks):
            for inner in children(block):
                yield from _modules(inner, path)


def _rename(symbol: Op, name: str, holder: Op) -> None:
    old, new = ir.FlatSymbolRefAttr.get(symbol_name(symbol)), ir.FlatSymbolRefAttr.get(name)
    symbol.attributes["sym_name"] = ir.StringAttr.get(name)
    for op in walk(holder):
        for key in [key for key in op.attributes if op.attributes[key] == old]:
            op.attributes[key] = new
