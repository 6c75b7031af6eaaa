"""The child processes in which compiled code runs."""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import weakref
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from mlirguard import runtime
from mlirguard.ir.evaluation import USUAL, Circumstances
from mlirguard.ir.types import Array
from mlirguard.jit.calling.compiled import Compiled
from mlirguard.jit.calling.invocation import Answer, Invocation
from mlirguard.jit.calling.layouts import Variation
from mlirguard.jit.calling.tracing import tracing
from mlirguard.jit.guards.dialects import evaluated
from mlirguard.model.trace import Trace
from mlirguard.support import worker

# Up to here, sending the arguments costs less than a fork.
_SMALL_BYTES = 1 << 20
# Beside such a run a fork is nothing, and a child that stays keeps all that its parent frees meanwhile.
_LARGE_POOL_BYTES = 1 << 25


class Request(NamedTuple):
    arguments: Sequence[Array]
    result_shapes: Sequence[Sequence[int]] | None
    variation: Variation | None
    refill: bool
    trace: Trace | None = None
    recalled: int = 0
    circumstances: Circumstances = USUAL

    def answer(self, compiled: Compiled) -> Answer:
        if (earlier := self.circumstances.earlier) is not None:
            # It stays alive, since a global may point into what it holds.
            first = Invocation(compiled, self.variation, self.refill, self.recalled)
            answer = first([array.copy() for array in earlier.arguments], earlier.result_shapes)
            if not answer.finished:
                return answer
            state = runtime.state()
            state.fault_count = state.printed_bytes = 0
        with tracing(self.trace, compiled) if self.trace else contextlib.nullcontext():
            invocation = Invocation(compiled, self.variation, self.refill, self.recalled)
            answer = invocation(self.arguments, self.result_shapes, self.circumstances.overlap)
        if evaluated.FAILURES:
            raise evaluated.FAILURES[0]
        return answer


class Runner:
    """Gives each run a child as good as new. Raises `worker.Stopped` if that child dies or times out."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self._server: _Server | None = None

    def __call__(self, request: Request, timeout: float | None) -> Answer:
        answer = self._ask(request, timeout)
        return self._ask(request._replace(recalled=answer.recall), timeout) if answer.recall else answer

    def _ask(self, request: Request, timeout: float | None) -> Answer:
        can_be_sent = not request.trace and sum(array.nbytes for array in request.arguments) <= _SMALL_BYTES
        if self.compiled.is_repeatable and can_be_sent:
            return self._ask_server(request, timeout)
        with worker.Child(lambda: request.answer(self.compiled), timeout) as child:
            answer = child.result()
        answer.run.text += child.output
        return answer

    def _ask_server(self, request: Request, timeout: float | None) -> Answer:
        server, self._server = self._server, None
        if server is None or server.owner != os.getpid():
            server = _Server(self.compiled)
        try:
            answer = server.ask(request, timeout)
            if answer.finished and not answer.run.findings and answer.run.pool_peak_bytes < _LARGE_POOL_BYTES:
                self._server = server
            return answer
        finally:
            if self._server is None:
                server.close()


class _Server:
    """A child that serves one run after another. It ends when this object does."""

    def __init__(self, compiled: Compiled) -> None:
        self.owner = os.getpid()
        their_requests, self._requests = _pipe()
        self._answers, their_answers = _pipe()
        with their_requests, their_answers:
            self._child = worker.Child(lambda: _serve(compiled, their_requests, their_answers))
        self.close = weakref.finalize(self, _end, self.owner, self._child, self._requests, self._answers)

    def ask(self, request: Request, timeout: float | None) -> Answer:
        with contextlib.suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
            _send(request, self._requests)
            poller = select.poll()
            poller.register(self._answers, select.POLLIN)
            if not poller.poll(None if timeout is None else min(max(timeout, 0) * 1000, 2**31 - 1)):
                raise worker.Stopped(f"ran out of time ({timeout:.3g} s)", timed_out=True)
            answer: Answer = pickle.load(self._answers)
            return answer
        # The child has ended, and this raises the reason.
        return self._child.result()


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def _send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve(compiled: Compiled, requests: BinaryIO, answers: BinaryIO) -> Answer:
    while True:
        _send(pickle.load(requests).answer(compiled), answers)
        runtime.library().mlirguard_reset()


def _end(owner: int, child: worker.Child[Answer], *pipes: BinaryIO) -> None:
    # A fork of the owner has this object too, but the child is not its to end.
    if os.getpid() == owner:
        child.close()
    for pipe in pipes:
        with contextlib.suppress(OSError):
            pipe.close()
