"""What sort of thing differs between the source and the compiled program, and so deserves more runs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import uses_of
from mlirguard.ir.types import element_type, holds_floats
from mlirguard.model.scope import Scope, constant_number, is_shaped
from mlirguard.ops import Role

_COMPUTING = (Role.SCALAR, Role.SELECT, Role.COMPUTE, Role.ATOMIC, Role.POSITION, Role.UNKNOWN)
_PURE = (Role.CONSTANT, Role.SCALAR, Role.SELECT)
_REPEATING = (Role.LOOP, Role.THREADS, Role.TWO_WAY_BRANCH)
_STEERING = (*_REPEATING, Role.CHOICE, Role.SWITCH, Role.STRUCTURED)
_NOWHERE = hash(None)


class Changes(NamedTuple):
    # Arithmetic or constants of these types.
    floats: bool
    complexes: bool
    integers: bool
    # Those that bufferizing brings in, too: indices and truth values.
    indices: bool
    # Loops, branches, shapes, or the place of an op among them.
    structure: bool


EVERYTHING = Changes(True, True, True, True, True)


class _Computation(NamedTuple):
    types: tuple[Type, ...]
    fingerprint: int


class _Outline:
    """A program without its buffers, so that moving data in another way changes nothing."""

    def __init__(self, scope: Scope) -> None:
        self.computations: set[_Computation] = set()
        self.constants: set[_Computation] = set()
        self.control: set[Hashable] = set()
        self.extents: set[Hashable] = {_extent(argument.type) for argument in scope.arguments}
        # A hash of the expression for each number, back to constants, arguments and loads.
        self._fingerprints = {
            value: hash((n,)) for n, value in enumerate(scope.arguments) if not _is_tensor_or_buffer(value)
        }
        dead: set[Op] = set()
        for op in reversed(scope.ops):
            if ops.role(op) in _PURE and all(use.op in dead for each in op.results for use in uses_of(each)):
                dead.add(op)
        for op in scope.ops:
            if op not in dead:
                self._add(op, ops.role(op))

    def _add(self, op: Op, role: Role) -> None:
        if role is Role.CONSTANT and (number := constant_number(result := op.results[0])) is not None:
            self._fingerprints[result] = hash(repr(number))
            if isinstance(number, float) or _is_integer(element_type(result.type)):
                self.constants.add(_Computation((element_type(result.type),), self._fingerprints[result]))
        elif role in _COMPUTING and not (role is Role.SELECT and _chooses_data(op)):
            types = tuple(element_type(value.type) for value in (*op.operands, *op.results))
            fingerprint = hash((op.name, types, *_settings(op), *map(self._fingerprint, op.operands)))
            if role is not Role.COMPUTE and not any(map(_is_tensor_or_buffer, op.results)):
                self._fingerprints.update(dict.fromkeys(op.results, fingerprint))
            self.computations.add(_Computation(types, fingerprint))
            self.control.add((op.name, op.parent.name))
        elif role in _STEERING:
            # A loop's carried tensors may become buffers, or go.
            numbers = (self._fingerprint(value) for value in op.operands if not is_shaped(value))
            steering = (op.name, *(n for n in numbers if n != _NOWHERE), *_settings(op))
            shapes = [_extent(value.type) for value in op.operands] if role is Role.STRUCTURED else []
            self.control.add((op.parent.name, *steering, *shapes))
            if role in _REPEATING:
                self.extents.add(op.name)
        self.extents.update(map(_extent, op.results.types))

    def _fingerprint(self, value: Value) -> int:
        return self._fingerprints.get(value, _NOWHERE)


def find_changes(source: Scope, compiled: Scope) -> Changes:
    before, after = _Outline(source), _Outline(compiled)
    added, lost = after.computations - before.computations, before.computations - after.computations
    # A new constant that nothing computes with is padding.
    lost |= before.constants - after.constants
    added_types, lost_types = ({t for each in side for t in each.types} for side in (added, lost))
    return Changes(
        floats=any(map(holds_floats, added_types | lost_types)),
        complexes=any(isinstance(type_, ir.ComplexType) for type_ in added_types | lost_types),
        integers=any(map(_is_integer, added_types)) or not all(map(holds_floats, lost_types)),
        indices=any(isinstance(type_, ir.IndexType) for type_ in added_types | lost_types),
        structure=bool(before.control - after.control or after.extents - before.extents - {()}),
    )


def _settings(op: Op) -> list[Hashable]:
    return [value for name, value in op.attributes.items() if name != "operandSegmentSizes"]


def _chooses_data(select: Op) -> bool:
    return is_shaped(select.results[0]) and not is_shaped(select.operands[0])


def _is_tensor_or_buffer(value: Value) -> bool:
    return is_shaped(value) and not isinstance(value.type, ir.VectorType)


def _extent(type_: Type) -> tuple[int, ...]:
    if not isinstance(type_, ir.ShapedType) or not type_.has_rank:
        return ()
    return tuple(type_.shape)


def _is_integer(type_: Type) -> bool:
    return isinstance(type_, ir.IntegerType) and type_.width > 1
