"""Arguments and results that a function takes and gives through ops, and not through its signature."""

from __future__ import annotations

from dataclasses import field

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, Type, Value, ir
from mlirguard.ir.structure import body, terminator
from mlirguard.ir.symbols import functions, has_body, symbol_name
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass


@dataclass
class Extras:
    """What one function of the source gained, by label and in order."""

    arguments: dict[str, Type] = field(default_factory=dict)
    results: list[str] = field(default_factory=list)


class Boundary:
    """With `source`, each function gains just what it gained there, so that the two can be compared."""

    def __init__(self, module: Module, source: dict[str, Extras] | None) -> None:
        self._functions = {name: op for name, op in functions(module).items() if has_body(op)}
        self._called = CallGraph(self._functions).called
        self._is_source = source is None
        self.extras = {name: (source or {}).get(name, Extras()) for name in self._functions}
        self._arguments: dict[tuple[str, str], Value] = {}
        self._results: dict[tuple[str, str], Value] = {}
        for name, extras in self.extras.items():
            for label, type_ in extras.arguments.items():
                self._add_argument(name, label, type_, self._functions[name])

    def argument(self, op: Op, label: str, type_: Type) -> Value:
        name = self._entry_around(op)
        if (name, label) not in self._arguments:
            if not self._is_source:
                raise Unsupported(f"the source has no such argument: {label}")
            self.extras[name].arguments[label] = type_
            self._add_argument(name, label, type_, op)
        return self._arguments[name, label]

    def result(self, op: Op, label: str, value: Value) -> None:
        name = self._entry_around(op)
        if op.parent != self._functions[name] or len(op.parent.regions[0].blocks) > 1:
            raise Unsupported("a result must be given on every path, outside loops and branches")
        if self._is_source and label not in self.extras[name].results:
            self.extras[name].results.append(label)
        self._results[name, label] = value

    def finish(self) -> list[str]:
        """Rewrite the signatures. Returns a note on each."""
        notes = []
        for name, extras in self.extras.items():
            if not (extras.arguments or extras.results):
                continue
            if missing := [label for label in extras.results if (name, label) not in self._results]:
                raise Unsupported(f"@{name} no longer gives the result that is compared: {missing[0]}")
            given = [self._results[name, label] for label in extras.results]
            notes += _extend(self._functions[name], extras, given)
        return notes if self._is_source else []

    def _add_argument(self, name: str, label: str, type_: Type, place: Op) -> None:
        self._arguments[name, label] = body(self._functions[name]).add_argument(type_, place.location)

    def _entry_around(self, op: Op) -> str:
        function = ops.function_around(op)
        name = symbol_name(function) if ops.role(function) is Role.FUNCTION else ""
        if name not in self._functions.keys() - self._called:
            raise Unsupported("only a function that no other calls can gain arguments and results")
        return name


def _extend(function: Op, extras: Extras, given: list[Value]) -> list[str]:
    stated = function.attributes["function_type"].value
    if given:
        end = terminator(body(function))
        operands = [*end.operands, *given]
        ir.Operation.create(end.name, operands=operands, loc=end.location, ip=ir.InsertionPoint(end))
        end.erase()
    results = [*stated.results, *(value.type for value in given)]
    function.attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get(body(function).arguments.types, results)
    )
    notes = []
    for what, key, first, labels in (
        ("argument", "arg_attrs", len(stated.inputs), list(extras.arguments)),
        ("result", "res_attrs", len(stated.results), extras.results),
    ):
        if key in function.attributes:
            blanks = [ir.DictAttr.get({})] * len(labels)
            function.attributes[key] = ir.ArrayAttr.get([*function.attributes[key], *blanks])
        notes += [f"{what} {position} is {label}" for position, label in enumerate(labels, first)]
    return [f"in @{symbol_name(function)}, {'; '.join(notes)}"]
