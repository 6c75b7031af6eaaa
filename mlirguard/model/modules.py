"""The structure of a module: what it holds, its entries, and the parts to check apart."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from mlirguard.ir.bindings import Module, Op, as_module, children, clone, context, ir, run_passes, walk
from mlirguard.ir.symbols import functions, has_body, is_public, signature, symbols
from mlirguard.ir.types import is_tensor

_FREES = ("memref.dealloc", "bufferization.dealloc")


class Contents(NamedTuple):
    ops: Counter[str]
    has_tensors: bool

    def frees(self, own_ops: Collection[str] = ()) -> int:
        return sum(self.ops[name] for name in (*_FREES, *own_ops))

    def uses(self, dialect: str) -> bool:
        return any(name.startswith(dialect + ".") for name in self.ops)


def contents(module: Module) -> Contents:
    ops = walk(module.operation)
    types = [t for f in functions(module).values() for t in (*signature(f).arguments, *signature(f).results)]
    tensors = any(map(is_tensor, types)) or any(is_tensor(r.type) for op in ops for r in op.results)
    return Contents(Counter(op.name for op in ops), tensors)


def default_entries(module: Module) -> list[str]:
    """Each public function with a body that no other function calls."""
    defined = {name: op for name, op in functions(module).items() if has_body(op)}
    public = [name for name, op in defined.items() if is_public(op)]
    if len(defined) <= 1:
        return public
    calls = {name: _callees(op) - {name} for name, op in defined.items()}
    called = set().union(*calls.values())
    entries: list[str] = []
    reached: set[str] = set()
    # A function that is called only from a cycle, or from dead code, would otherwise go unchecked.
    for name in sorted(public, key=called.__contains__):
        if name not in reached:
            entries.append(name)
            pending = [name]
            while pending:
                if (current := pending.pop()) not in reached:
                    reached.add(current)
                    pending += calls.get(current, ())
    return entries


def _callees(function: Op) -> set[str]:
    keys = {"func.call": "callee", "func.constant": "value"}
    return {op.attributes[keys[op.name]].value for op in walk(function) if op.name in keys}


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
            if name != entry and op.name in ("func.func", "memref.global", "ml_program.global"):
                op.attributes["sym_visibility"] = ir.StringAttr.get("private", context())
        make_public(copy, entry)
        # An unregistered op with a region might be a symbol table, and then the pass declines.
        with contextlib.suppress(ir.MLIRError):
            run_passes(copy, "symbol-dce")
    return copy


def is_schedule(op: Op) -> bool:
    if op.name == "builtin.module":
        inside = list(children(op.regions[0].blocks[0]))
        return bool(inside) and all(map(is_schedule, inside))
    return bool(op.name.startswith(("transform.", "pdl.")))


def drop_schedules(module: Module) -> bool:
    """Erase embedded transform schedules. True if there were any."""
    found = [op for op in children(module.body) if is_schedule(op)]
    for op in found:
        op.erase()
    return bool(found)


def flatten(module: Module) -> list[Module]:
    """Each nested module that defines functions as a module of its own, with the outer schedules."""
    ops = list(children(module.body))
    if not any(map(_is_nested_module, ops)):
        return [module]
    parts = []
    for nested in filter(_is_nested_module, ops):
        part = as_module(nested)
        for schedule in filter(is_schedule, ops):
            part.body.append(schedule.clone(ip=False))
        if "transform.with_named_sequence" in module.operation.attributes:
            part.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get(context())
        parts += flatten(part)
    outer = clone(module)
    for op in [op for op in children(outer.body) if _is_nested_module(op)]:
        op.erase()
    return [part for part in (outer, *parts) if functions(part)] or [outer]


def _is_nested_module(op: Op) -> bool:
    return op.name == "builtin.module" and not is_schedule(op)
