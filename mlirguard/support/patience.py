"""Gives up on Python code that takes too long."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import NoReturn


class Endless(BaseException):
    """Not an Exception, so that the interrupted code does not take it for a failure of its own."""


@contextlib.contextmanager
def patience(cpu_seconds: float) -> Iterator[None]:
    """Raises Endless in the block once it has used this much."""

    def give_up(*_: object) -> NoReturn:
        raise Endless

    before = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
