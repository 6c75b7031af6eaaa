"""What sort of thing differs between the source and the compiled program, and so deserves more runs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import producer
from mlirguard.ir.types import element_type
from mlirguard.model.scope import Scope, constant_number
from mlirguard.ops import Role

_COMPUTING = (Role.SCALAR, Role.SELECT, Role.COMPUTE, Role.ATOMIC, Role.POSITION, Role.UNKNOWN)
_REPEATING = (Role.LOOP, Role.THREADS, Role.TWO_WAY_BRANCH)
_STEERING = (*_REPEATING, Role.CHOICE, Role.SWITCH, Role.STRUCTURED)


class Changes(NamedTuple):
    # Arithmetic or constants of these types.
    floats: bool
    integers: bool
    # Those that bufferizing brings in, too: indices and truth values.
    indices: bool
    # Loops, branches, shapes, or the place of an op among them.
    structure: bool


EVERYTHING = Changes(True, True, True, True)


class _Computation(NamedTuple):
    name: str
    attributes: tuple[Hashable, ...]
    types: tuple[Type, ...]
    operands: tuple[str | None, ...]


class _Outline:
    """A program without its wiring, so that moving data in another way changes nothing."""

    def __init__(self, scope: Scope) -> None:
        self.computations: set[_Computation] = set()
        self.floats: set[str] = set()
        self.control: set[Hashable] = set()
        self.extents: set[Hashable] = set()
        for op in scope.ops:
            self._add(op, ops.role(op))

    def _add(self, op: Op, role: Role) -> None:
        if role is Role.CONSTANT and isinstance(number := constant_number(op.results[0]), float):
            self.floats.add(repr(number))
        elif role in _COMPUTING:
            types = tuple(element_type(value.type) for value in (*op.operands, *op.results))
            self.computations.add(_Computation(op.name, tuple(op.attributes.values()), types, _origins(op)))
            self.control.add((op.name, op.parent.name))
        elif role in _STEERING:
            self.control.add((op.name, op.parent.name, _origins(op), *(_extent(v.type) for v in op.operands)))
            if role in _REPEATING:
                self.extents.add((op.name, _origins(op)))
        self.extents.update(map(_extent, op.results.types))


def find_changes(source: Scope, compiled: Scope) -> Changes:
    before, after = _Outline(source), _Outline(compiled)
    after_only, lost = after.computations - before.computations, before.computations - after.computations
    before.extents.update(_extent(argument.type) for argument in source.arguments)
    added_types, lost_types = ({t for each in side for t in each.types} for side in (after_only, lost))
    structure = bool(before.control - after.control or after.extents - before.extents - {()})
    return Changes(
        floats=before.floats != after.floats or any(map(_is_float, added_types | lost_types)),
        integers=any(map(_is_integer, added_types)) or not all(map(_is_float, lost_types)),
        indices=not all(map(_is_float, added_types | lost_types)),
        structure=structure,
    )


def _origins(op: Op) -> tuple[str | None, ...]:
    return tuple(map(_origin, op.operands))


def _origin(value: Value) -> str | None:
    maker = producer(value)
    if maker is not None and ops.role(maker) in (Role.SCALAR, Role.SELECT):
        return maker.name
    return None if (number := constant_number(value)) is None else repr(number)


def _extent(type_: Type) -> tuple[int, ...]:
    if not isinstance(type_, ir.ShapedType) or not type_.has_rank:
        return ()
    return tuple(type_.shape)


def _is_float(type_: Type) -> bool:
    return isinstance(type_, ir.FloatType | ir.ComplexType)


def _is_integer(type_: Type) -> bool:
    return isinstance(type_, ir.IntegerType) and type_.width > 1
