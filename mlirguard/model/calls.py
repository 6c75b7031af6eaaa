"""Which functions call which."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping

from mlirguard import ops
from mlirguard.ir.bindings import Op, walk
from mlirguard.ir.symbols import has_body
from mlirguard.ops import Role


class CallGraph:
    """Among the `symbols` that are functions with a body. To take a function's address counts as a call.

    A function is read when it is first asked about.
    """

    def __init__(self, symbols: Mapping[str, Op]) -> None:
        self.functions = {
            name: op for name, op in symbols.items() if ops.role(op) is Role.FUNCTION and has_body(op)
        }
        self._mentions: dict[str, list[tuple[Op, str]]] = {}

    def mentions(self, name: str) -> list[tuple[Op, str]]:
        """Each op in a function that calls or names another one, with that one's name."""
        if name not in self._mentions:
            naming = set(ops.names(Role.CALL, Role.FUNCTION_REFERENCE))
            named = ((op, ops.callee_name(op)) for op in walk(self.functions[name]) if op.name in naming)
            self._mentions[name] = [
                (op, callee) for op, callee in named if callee and callee in self.functions
            ]
        return self._mentions[name]

    def callees(self, name: str) -> list[str]:
        return list(dict.fromkeys(callee for _, callee in self.mentions(name)))

    @functools.cached_property
    def called(self) -> set[str]:
        """The functions that another one calls."""
        return {callee for name in self.functions for callee in self.callees(name) if callee != name}

    def reachable(self, names: Iterable[str]) -> list[str]:
        """`names` and all that they call, callees first."""
        order: list[str] = []
        seen: set[str] = set()
        stack = [("", iter(names))]
        while stack:
            name, callees = stack[-1]
            if (callee := next((c for c in callees if c not in seen), None)) is None:
                order.append(name)
                stack.pop()
            else:
                seen.add(callee)
                stack.append((callee, iter(self.callees(callee))))
        return order[:-1]

    def is_recursive(self, name: str) -> bool:
        return name in self.reachable(self.callees(name))

    def roots(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that nothing calls, and then enough others that all of `names` are reached."""
        roots: list[str] = []
        reached: set[str] = set()
        for name in sorted(names, key=self.called.__contains__):
            if name not in reached:
                roots.append(name)
                reached.update(self.reachable([name]))
        return roots
