"""The structure of a module: what it holds, its entries, and the parts to check apart."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, as_module, children, clone, context, ir, run_passes, walk
from mlirguard.ir.reading import foreign
from mlirguard.ir.symbols import functions, has_body, is_public, signature, symbols
from mlirguard.ir.types import is_tensor
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role


class Contents(NamedTuple):
    ops: Counter[str]
    has_tensors: bool
    # In a signature. A function that only returns its arguments has no op of the dialect.
    has_torch_types: bool

    def frees(self, own_ops: Collection[str] = ()) -> int:
        return sum(self.ops[name] for name in {*ops.names(Role.FREE), *own_ops})

    def having(self, *roles: Role) -> int:
        """How many ops have one of these roles."""
        return sum(count for name, count in self.ops.items() if ops.facts(name).role in roles)

    def uses(self, dialect: str) -> bool:
        return any(ops.dialect_of(name) == dialect for name in self.ops)


def contents(module: Module) -> Contents:
    inside = walk(module.operation)
    types = [t for f in functions(module).values() for t in (*signature(f).arguments, *signature(f).results)]
    tensors = any(map(is_tensor, types)) or any(is_tensor(r.type) for op in inside for r in op.results)
    torch_types = any(str(type_).startswith("!torch.") for type_ in set(types))
    return Contents(Counter(op.name for op in inside), tensors, torch_types)


def keeps_state(module: Module) -> bool:
    """Whether it uses a global that can be written."""
    mutable = {
        name
        for name, op in symbols(module).items()
        if ops.role(op) is Role.VARIABLE
        and (
            "is_mutable" in op.attributes
            if ops.dialect_of(op.name) == "ml_program"
            else "constant" not in op.attributes
        )
    }
    return bool(mutable) and any(ops.symbol_of(op) in mutable for op in walk(module.operation))


def default_entries(module: Module) -> list[str]:
    """Each public function with a body that no other function calls. With none, private ones count."""
    defined = {name: op for name, op in functions(module).items() if has_body(op)}
    public = [name for name, op in defined.items() if is_public(op)] or list(defined)
    if len(defined) <= 1:
        return public
    # A function that is called only from a cycle, or from dead code, would otherwise go unchecked.
    return CallGraph(defined).roots(public)


def make_public(module: Module, name: str) -> bool:
    """Keep passes from treating the function as dead or as theirs to change. True if it was private."""
    function = functions(module)[name]
    if is_public(function):
        return False
    del function.attributes["sym_visibility"]
    return True


def only_entry(module: Module, entry: str) -> Module:
    """A copy without the functions and globals that `entry` does not reach."""
    copy = clone(module)
    found = symbols(copy)
    if len(found) > 1:
        for name, op in found.items():
            if name != entry and ops.role(op) in (Role.FUNCTION, Role.VARIABLE):
                op.attributes["sym_visibility"] = ir.StringAttr.get("private", context())
        make_public(copy, entry)
        # An unregistered op with a region might be a symbol table, and then the pass declines.
        with contextlib.suppress(ir.MLIRError):
            run_passes(copy, "symbol-dce")
    return copy


def is_schedule(op: Op) -> bool:
    if ops.role(op) is Role.MODULE:
        inside = list(children(op.regions[0].blocks[0]))
        return bool(inside) and all(map(is_schedule, inside))
    return ops.dialect_of(op.name) in ("transform", "pdl") or op.name.startswith(f"{foreign.MARK}.")


def drop_schedules(module: Module) -> bool:
    """Erase embedded transform schedules. True if there were any."""
    found = [op for op in children(module.body) if is_schedule(op)]
    for op in found:
        op.erase()
    return bool(found)


def flatten(module: Module) -> list[Module]:
    """Each nested module that defines functions as a module of its own, with the outer schedules."""
    top = list(children(module.body))
    if not any(map(_is_nested_module, top)):
        return [module]
    parts = []
    for nested in filter(_is_nested_module, top):
        part = as_module(nested)
        for schedule in filter(is_schedule, top):
            part.body.append(schedule.clone(ip=False))
        if "transform.with_named_sequence" in module.operation.attributes:
            part.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get(context())
        parts += flatten(part)
    outer = clone(module)
    for op in [op for op in children(outer.body) if _is_nested_module(op)]:
        op.erase()
    return [part for part in (outer, *parts) if _holds_code(part)] or [outer]


def _holds_code(module: Module) -> bool:
    """An op that we do not know may be a function, or hold some."""
    return bool(functions(module)) or any(
        ops.role(op) is Role.UNKNOWN and len(op.regions) and not is_schedule(op)
        for op in children(module.body)
    )


def _is_nested_module(op: Op) -> bool:
    return ops.role(op) is Role.MODULE and not is_schedule(op)
