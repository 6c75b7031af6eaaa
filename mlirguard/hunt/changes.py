"""Tells which ops of a program a pipeline changed, by the line in each op's location."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, Value, clone, ir, run_passes, walk
from mlirguard.ir.structure import producer
from mlirguard.ops import Role

_LINE = re.compile(r":(\d+):\d+")
# Every program has these, and nearly every pass moves them.
_EVERYWHERE = (Role.CONSTANT, Role.YIELD, Role.RETURN, Role.MODULE, Role.FUNCTION, Role.EMPTY)
_ARITHMETIC = ("arith", "math", "index", "complex")


def changed_ops(before: Module, after: Module, but_for: Module | None = None) -> dict[int, str]:
    """The names of the ops that changed, by line; not those that changed in just that way in `but_for`.

    Where no op itself changed, those whose operands did, or else those that follow another op now.
    """
    old, new, excused = (_by_line(module) if module else {} for module in (before, after, but_for))
    for aspect in (_itself, _operands, _predecessor):
        changed = {}
        for line, found in old.items():
            now = list(map(aspect, new.get(line, ())))
            is_excused = but_for is not None and now == list(map(aspect, excused.get(line, ())))
            if now != list(map(aspect, found)) and not is_excused:
                changed[line] = found[0].name
        if changed:
            return changed
    return {}


def only_folded(module: Module) -> Module:
    """What every pass that applies patterns does on the side: folding, and dropping dead ops."""
    folded = clone(module)
    try:
        run_passes(folded, "canonicalize{enable-patterns=none}")
    except ir.MLIRError:
        return module
    return folded


def all_ops(module: Module) -> dict[int, str]:
    return {line: found[0].name for line, found in _by_line(module).items()}


def kinds_of(names: Iterable[str]) -> frozenset[str]:
    """The structured ops count as one, since passes treat them alike."""
    return frozenset("structured op" if ops.facts(name).role is Role.STRUCTURED else name for name in names)


def essential(kinds: frozenset[str]) -> frozenset[str]:
    """Beside any other op, arithmetic only serves to make a difference show."""
    return frozenset(kind for kind in kinds if not is_arithmetic([kind])) or kinds


def is_arithmetic(kinds: Iterable[str]) -> bool:
    return all(ops.dialect_of(kind) in _ARITHMETIC for kind in kinds)


def _by_line(module: Module) -> dict[int, list[Op]]:
    found = defaultdict(list)
    for op in walk(module.operation):
        if ops.role(op) not in _EVERYWHERE and ops.dialect_of(op.name) != "transform":
            found[_line(op)].append(op)
    return found


def _line(entity: Op | Value) -> int:
    found = _LINE.search(str(entity.location))
    return int(found[1]) if found else 0


def _itself(op: Op) -> Hashable:
    types = [value.type for value in (*op.operands, *op.results)]
    return op.name, _line(op.parent), *types, *op.attributes.values()


def _operands(op: Op) -> Hashable:
    return tuple(_origin(value) for value in op.operands)


def _origin(value: Value) -> Hashable:
    op = producer(value)
    if op is None:
        return ir.BlockArgument(value).arg_number
    return tuple(op.attributes.values()) if ops.role(op) is Role.CONSTANT else str(op.location)


def _predecessor(op: Op) -> Hashable:
    earlier = (other.operation for other in op.block.operations if other.is_before_in_block(op))
    return tuple(_line(other) for other in earlier if ops.role(other) not in _EVERYWHERE)[-1:]
