"""Stock passes turn tasks into coroutines, and the runtime has the functions that those call."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, walk
from mlirguard.ir.structure import defined_values, producer, uses_of
from mlirguard.ir.symbols import symbols
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.lowering.barriers import add_barriers, remove_barriers
from mlirguard.jit.lowering.passes import run_unverified
from mlirguard.jit.summary import op_names


def calls_the_runtime(module: Module) -> bool:
    return any(name.startswith(ops.ASYNC_RUNTIME) for name in symbols(module))


def simulate(calls: Calls) -> None:
    if "async" in op_names(calls.module):
        # This pass crashes on a barrier, and folds no arithmetic.
        run_unverified(calls.module, ["async-to-async-runtime"])
        add_barriers(calls.module)
        run_unverified(calls.module, ["convert-async-to-llvm"])
        remove_barriers(calls.module)
    for op in walk(calls.module.operation):
        # The stock passes leave these on the arguments of blocks.
        for value in defined_values(op):
            if str(value.type).startswith("!async."):
                value.set_type(b.type_("!llvm.ptr"))
        if op.name == "llvm.intr.coro.begin" and (maker := producer(op.operands[1])) is not None:
            _redirect(calls, maker, "new_frame", 2)
        elif op.name == "llvm.intr.coro.free":
            for use in uses_of(op.result):
                _redirect(calls, use.op, "free_frame", 1)


def _redirect(calls: Calls, op: Op, name: str, arguments: int) -> None:
    """A coroutine's frame is no buffer: the runtime frees it when it sees fit."""
    if op.name == "llvm.call" and len(op.operands) == arguments:
        calls.declare(name)
        op.attributes["callee"] = b.attribute(f"@mlirguard_{name}")
