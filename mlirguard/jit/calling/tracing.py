"""Notes what each buffer holds when an op first touches it, or frees it. This runs in the child."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

from mlirguard import runtime
from mlirguard.jit.calling.compiled import Compiled
from mlirguard.jit.calling.values import memory_at
from mlirguard.model.trace import Trace


@contextlib.contextmanager
def tracing(trace: Trace, compiled: Compiled) -> Iterator[None]:
    trace.clear()
    visits = (ctypes.c_uint8 * len(compiled.sites.words))()
    see = runtime.SEE_BUFFER(_Tracer(trace, compiled).see)
    hook = runtime.Tracer.in_dll(runtime.library(), "mlirguard_tracer")
    hook.visits, hook.see = ctypes.addressof(visits), see
    try:
        yield
    finally:
        hook.see = runtime.SEE_BUFFER()


class _Tracer:
    def __init__(self, trace: Trace, compiled: Compiled) -> None:
        self._trace = trace
        # Code without guards writes unnoticed, so that all it shows is what it frees.
        self._sees_writes = not compiled.fenced
        self._clock = itertools.count(1)
        self._written_at: dict[int, int] = {}
        self._seen: set[tuple[int, int]] = set()

    def see(self, site: int, pointer: Any, writes: bool) -> None:
        buffer, now = pointer.contents, next(self._clock)
        key = ctypes.addressof(buffer)
        holds_a_value = buffer.written or not self._sees_writes
        # An op that comes back to a buffer finds it half done.
        if holds_a_value and (site, key) not in self._seen and self._trace.wants(buffer.bytes):
            self._trace.add(key, self._written_at.get(key, now), memory_at(buffer.data, buffer.bytes))
        self._seen.add((site, key))
        if writes:
            self._written_at[key] = now
