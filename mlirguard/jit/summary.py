"""Which ops and types a module holds, so that only the steps that it needs are run."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlirguard import ops
from mlirguard.ir.bindings import Module, Type, ir, walk
from mlirguard.ir.structure import defined_values


def op_names(module: Module) -> set[str]:
    """The name of each op in the module, and of its dialect."""
    names = {op.name for op in walk(module.operation)}
    return names | set(map(ops.dialect_of, names))


class Summary:
    def __init__(self, module: Module) -> None:
        self._names = op_names(module)
        types = {value.type for op in walk(module.operation) for value in defined_values(op)}
        self._types = {part for type_ in types for part in _parts(type_)}

    def has(self, *names: str) -> bool:
        """Whether any of these ops or dialects is there."""
        return not self._names.isdisjoint(names)

    def has_type(self, matches: Callable[[Type], object]) -> bool:
        return any(map(matches, self._types))


def _parts(type_: Type) -> Iterator[Type]:
    yield type_
    if isinstance(type_, ir.ShapedType | ir.ComplexType):
        yield from _parts(type_.element_type)
