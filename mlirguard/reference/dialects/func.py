"""The func dialect."""

from __future__ import annotations

from mlirguard.ir.symbols import has_body
from mlirguard.reference.control import as_result, call
from mlirguard.reference.externals import external_function
from mlirguard.reference.program import Node
from mlirguard.reference.registry import Function, executes, prepares, terminators
from mlirguard.reference.values.partial import Datum
from mlirguard.support.errors import Unsupported

terminators("func.return")


def want(op: Node, name: object) -> None:
    """Have the function `name` decoded. Raises Unsupported for an external one that is not known."""
    symbol = op.machine.symbols.get(name) if isinstance(name, str) else None
    if symbol is None:
        raise Unsupported(f"the reference cannot follow {op}")
    if has_body(symbol):
        op.machine.wanted.append(str(name))
    elif op.name == "func.constant":
        raise Unsupported(f"the reference cannot take the address of the external function @{name}, in {op}")
    else:
        external_function(op, str(name))


@prepares("func.call", "llvm.call", check=lambda op: want(op, op.attribute("callee")))
def direct_call(op: Node) -> Function:
    function = op.machine.functions.get(op.attribute("callee"))
    if function is None:
        return external_function(op, op.attribute("callee"))
    return lambda *arguments: as_result(call(op, function, list(arguments)))


@executes("func.constant", check=lambda op: want(op, op.attribute("value")))
def constant(op: Node) -> Datum:
    return op.machine.functions[op.attribute("value")]


@executes("func.call_indirect")
def call_indirect(op: Node, function: Datum, *arguments: Datum) -> Datum:
    return as_result(call(op, function, list(arguments)))
