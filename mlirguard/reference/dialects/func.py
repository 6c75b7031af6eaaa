"""The func dialect."""

from __future__ import annotations

from mlirguard.reference.control import as_result, call
from mlirguard.reference.dialects.externals import external_function, is_pure_external
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, prepares, terminators
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum

terminators("func.return")


def _external(op: Instruction) -> Function:
    name = op.attribute("callee")
    if name not in op.machine.program.symbols:
        raise op.unsupported(f"the reference cannot follow {op}")
    return external_function(op, name)


@prepares(
    "func.call",
    "llvm.call",
    check=lambda op: op.callee or _external(op),
    lanes_if=lambda op: op.callee is not None or is_pure_external(op.attribute("callee")),
)
def direct_call(op: Instruction) -> Function:
    function = op.callee
    if function is None:
        return _external(op)
    return lambda *arguments: as_result(call(op, function, list(arguments)))


def _require_body(op: Instruction) -> None:
    if op.callee is None:
        name = op.attribute("value")
        raise op.unsupported(
            f"the reference cannot take the address of the external function @{name}, in {op}"
        )


@executes("func.constant", check=_require_body)
def constant(op: Instruction) -> Datum:
    return op.callee


@executes("func.call_indirect")
def call_indirect(op: Instruction, function: Datum, *arguments: Datum) -> Datum:
    return as_result(call(op, function, list(arguments)))
