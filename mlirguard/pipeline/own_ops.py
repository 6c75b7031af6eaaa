"""Takes the user's described ops through stock bufferization and deallocation, which refuse unknown ops.

While such a pass runs, each is a call of a function with no body: it uses its operands, and its results
are new. Afterwards it is the op again, with buffers where it had tensors.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, context, ir, walk
from mlirguard.ir.properties import recreated, with_properties
from mlirguard.ir.symbols import symbols
from mlirguard.ir.types import is_tensor

_PASSES = ("one-shot-bufferize", "buffer-deallocation-pipeline", "ownership-based-buffer-deallocation")


@contextlib.contextmanager
def as_calls(module: Module, pass_name: str) -> Iterator[None]:
    names = set(ops.names(where=lambda facts: facts.is_opaque)) if pass_name in _PASSES else set()
    found = [op for op in walk(module.operation) if op.name in names and not len(op.regions)] if names else []
    written = {f"mlirguard.own.{number}": (op.name, with_properties(op)) for number, op in enumerate(found)}
    with context():
        for callee, op in zip(written, found, strict=True):
            _outline(module, op, callee)
    yield
    for op in walk(module.operation) if written else ():
        if (called := ops.symbol_of(op)) in written:
            recreated(op, *written[called])
    for name, declaration in symbols(module).items() if written else ():
        if name in written:
            declaration.erase()


def _outline(module: Module, op: Op, callee: str) -> None:
    types = [operand.type for operand in op.operands]
    with ir.InsertionPoint(module.body), op.location:
        declaration = b.declare(callee, types, op.results.types)
    accesses = ('{bufferization.access = "read"}' if is_tensor(type_) else "{}" for type_ in types)
    declaration.attributes["arg_attrs"] = b.attribute(f"[{', '.join(accesses)}]")
    recreated(op, "func.call", {"callee": ir.FlatSymbolRefAttr.get(callee)})
