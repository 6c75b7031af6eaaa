"""Notes the tensors of an interpreted run, as the runtime notes the buffers of a compiled one."""

from __future__ import annotations

import itertools

from mlirguard.ir.types import is_tensor
from mlirguard.model.trace import Trace, bytes_of
from mlirguard.reference.listening import Executed, Listener
from mlirguard.reference.values.partial import data_of


def tracing_listener(trace: Trace) -> Listener:
    clock = itertools.count()

    def on_op(done: Executed) -> None:
        if done.op.parent is not None:
            return
        for result, value in zip(done.op.op.results, map(data_of, done.results), strict=True):
            if is_tensor(result.type) and trace.wants(value.nbytes):
                trace.add(result, next(clock), bytes_of(value))

    trace.clear()
    return Listener(on_op)
