"""The async dialect, and the coroutines that it is lowered to."""

from __future__ import annotations

from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body
from mlirguard.ops.entries import Facts, Role, Targets, at, enter


def _every_operand(op: Op) -> range:
    return range(len(op.operands))


def _to_body(op: Op) -> Targets:
    return [list(body(op).arguments)]


def _to_values(op: Op, _: Op) -> Targets:
    return [list(op.results)[1:]]


enter(
    "async",
    "execute",
    Facts(Role.TASK, enters=_to_body, leaves=_to_values, awaits=_every_operand, ends_stack_buffers=True),
)
enter("async", "yield", Facts(Role.YIELD))
enter("async", "await await_all runtime.await runtime.await_and_resume", Facts(Role.WAIT, awaits=at(0)))
enter("async", "create_group add_to_group", Facts(Role.SIGNAL))
enter(
    "async.runtime",
    """create create_group add_to_group add_ref drop_ref is_error set_available set_error load store resume
    num_worker_threads""",
    Facts(Role.SIGNAL),
)
enter("async.coro", "id begin save free end", Facts(Role.SIGNAL))
enter("async.coro", "suspend", Facts(Role.SUSPEND))

enter("llvm.intr.coro", "id size align begin save suspend free end resume", Facts(Role.SIGNAL))
enter("llvm", "mlir.none", Facts(Role.SIGNAL))
