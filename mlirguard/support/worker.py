"""Runs a function in a forked child with a deadline, so that a crash or a hang becomes a value."""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import resource
import select
import signal
import struct
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import field
from typing import Any, Generic, NoReturn, TypeVar

from mlirguard.results import Gap, GapKind
from mlirguard.support import float_mode
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

T = TypeVar("T")

_HEADER = struct.Struct("<Q")
_OUTPUT_KEPT = 1 << 16
_STATUS_LOST = -1
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)

# In a child: the pipe to its parent.
_upstream: int | None = None
_running: set[int] = set()


@dataclass
class Stopped(Exception):
    """The child gave no answer. `progress` is all that it reported, `output` the tail of what it wrote."""

    description: str
    timed_out: bool = False
    signal_number: int | None = None
    progress: list[Any] = field(default_factory=list)
    output: str = ""

    def __str__(self) -> str:
        return self.description

    @property
    def ran_out(self) -> bool:
        """Of time or memory. Only the kernel sends SIGKILL, when memory runs out."""
        return self.timed_out or self.signal_number == signal.SIGKILL

    def gap(self, message: str) -> Gap:
        return Gap(GapKind.RESOURCES if self.ran_out else GapKind.INTERNAL_ERROR, message)


class InternalError(Exception):
    """A bug in mlirguard, or in code that it loaded, raised in a child."""


def report_progress(value: object) -> None:
    """Tell the parent how far this child has come. Does nothing outside a child."""
    if _upstream is not None:
        _send(_upstream, ("progress", value))


def tell_top(value: object) -> None:
    """Add to `told` in every process above this one. Does nothing outside a child."""
    if _upstream is not None:
        _send(_upstream, ("told", value))


def reset_deadline(timeout: float | None) -> None:
    """Give this child `timeout` seconds from now. Does nothing outside a child."""
    if _upstream is not None:
        _send(_upstream, ("deadline", timeout))


def limit_memory(more: int) -> None:
    """Let this child allocate only so many more bytes, before it takes the machine down."""
    with contextlib.suppress(OSError), open("/proc/self/statm") as sizes:
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = int(sizes.read().split()[5]) * resource.getpagesize() + more
        if soft == resource.RLIM_INFINITY or limit < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


def return_freed_memory() -> None:
    """malloc keeps it for this process, where a child that needs as much again has no use for it."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def cpu_seconds() -> float:
    """Of this process and its children, also those that are still running."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total, clock = time.process_time() + ended.ru_utime + ended.ru_stime, ctypes.c_int()
    for pid in _running:
        with contextlib.suppress(OSError):
            if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
                total += time.clock_gettime(clock.value)
    return total


def run(function: Callable[[], T], timeout: float | None = None) -> T:
    """Return `function()` from a child. Raises `Stopped`, or the child's InputError or Unsupported."""
    with Child(function, timeout) as child:
        return child.result()


class Child(Generic[T]):
    """A function that is running in a child. What it prints never reaches our stdout."""

    def __init__(self, function: Callable[[], T], timeout: float | None = None) -> None:
        self.progress: list[Any] = []
        self.told: list[Any] = []
        self._allow(timeout)
        self._received = bytearray()
        self._output = bytearray()
        self._answer: tuple[str, Any] | None = None
        self._status: int | None = None
        self._timed_out = False
        self._messages, messages_end = os.pipe()
        self._printed, printed_end = os.pipe()
        self._open = {self._messages, self._printed}
        _flush()
        parent = os.getpid()
        # Python drops a KeyboardInterrupt that is raised in a fork's hooks, such as those of `logging`.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self.pid = os.fork()
            if self.pid == 0:
                os.close(self._messages)
                os.close(self._printed)
                _be_child(function, parent, messages_end, printed_end)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        _running.add(self.pid)
        os.close(messages_end)
        os.close(printed_end)

    def __enter__(self) -> Child[T]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def output(self) -> str:
        """The tail of what the child wrote to stdout and stderr."""
        return self._output.decode(errors="replace")

    def result(self) -> T:
        """Wait for the answer."""
        wait_any([self])
        self.close()
        if self._answer is None:
            raise self._stopped()
        kind, value = self._answer
        if kind == "raised":
            raise value
        return value  # type: ignore[no-any-return]

    def close(self) -> None:
        """End the child if it is still running; its own children die with it."""
        if self._status is None:
            _running.discard(self.pid)
            # A child that closed its pipe is already exiting, and keeps its own status.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            try:
                self._status = os.waitpid(self.pid, 0)[1]
            except ChildProcessError:
                self._status = _STATUS_LOST
        if self._printed in self._open:
            os.set_blocking(self._printed, False)
            with contextlib.suppress(BlockingIOError):
                self._read(self._printed)
        while self._open:
            os.close(self._open.pop())

    def _allow(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def _finished(self) -> bool:
        if self._answer is not None or self._messages not in self._open:
            return True
        self._timed_out = self._deadline is not None and time.monotonic() >= self._deadline
        return self._timed_out

    def _read(self, descriptor: int) -> None:
        data = os.read(descriptor, 1 << 20)
        if not data:
            self._open.discard(descriptor)
            os.close(descriptor)
        elif descriptor == self._printed:
            self._output += data
            del self._output[:-_OUTPUT_KEPT]
        else:
            self._received += data
            self._take_messages()

    def _take_messages(self) -> None:
        while len(self._received) >= _HEADER.size:
            end = _HEADER.size + _HEADER.unpack_from(self._received)[0]
            if len(self._received) < end:
                return
            with memoryview(self._received) as view:
                kind, value = pickle.loads(view[_HEADER.size : end])
            del self._received[:end]
            if kind == "progress":
                self.progress.append(value)
            elif kind == "told":
                self.told.append(value)
                tell_top(value)
            elif kind == "deadline":
                self._allow(value)
            else:
                self._answer = (kind, value)

    def _stopped(self) -> Stopped:
        assert self._status is not None
        number = None
        if self._timed_out:
            description = f"ran out of time ({self._timeout:.3g} s)"
        elif self._status == _STATUS_LOST:
            description = "died (how is not known, since this program ignores SIGCHLD)"
        elif os.WIFSIGNALED(self._status):
            number = os.WTERMSIG(self._status)
            description = f"died with {signal_name(number)}"
        else:
            description = f"exited with status {os.WEXITSTATUS(self._status)}"
        return Stopped(description, self._timed_out, number, self.progress, self.output)


def wait_any(children: list[Child[T]], meanwhile: Callable[[], None] | None = None) -> Child[T]:
    """Block until one of `children` has answered, died or run out of time, and return it.

    `meanwhile` is called at least once a second.
    """
    while True:
        for child in children:
            if child._finished():
                return child
        owners = {descriptor: child for child in children for descriptor in child._open}
        deadlines = [child._deadline for child in children if child._deadline is not None]
        if meanwhile:
            meanwhile()
            deadlines.append(time.monotonic() + 1)
        poller = select.poll()
        for descriptor in owners:
            poller.register(descriptor, select.POLLIN)
        wait = min(max(0.0, min(deadlines) - time.monotonic()), 3600) * 1000 if deadlines else None
        for descriptor, _ in poller.poll(wait):
            owners[descriptor]._read(descriptor)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def die_with_parent() -> None:
    """Have the kernel end this process when its parent ends, however that happens."""
    if hasattr(_LIBC, "prctl"):
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _be_child(function: Callable[[], object], parent: int, messages: int, printed: int) -> NoReturn:
    global _upstream
    try:
        die_with_parent()
        if os.getppid() != parent:
            os._exit(1)
        if _upstream is not None:
            os.close(_upstream)
        _upstream = messages
        _running.clear()
        # Ctrl-C reaches the whole process group, but only the top process decides what it means.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        float_mode.reset()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if "faulthandler" in sys.modules:
            sys.modules["faulthandler"].disable()
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        os.close(printed)
        answer = _call(function)
        _flush()
        _send(messages, answer)
    finally:
        os._exit(0)


def _call(function: Callable[[], object]) -> tuple[str, object]:
    try:
        return "returned", function()
    except (InputError, Unsupported, InternalError) as error:
        # Once Dask is imported, pickle takes an exception's frames along, and a deep stack overflows it.
        error.__cause__ = error.__context__ = None
        return "raised", error.with_traceback(None)
    except MemoryError:
        return "raised", Unsupported("ran out of memory", GapKind.RESOURCES)
    except Exception as error:
        return "raised", InternalError(describe_bug(error))


def describe_bug(error: BaseException) -> str:
    """One line, or the whole traceback when MLIRGUARD_TRACEBACK is set."""
    if os.environ.get("MLIRGUARD_TRACEBACK"):
        return "".join(traceback.format_exception(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(frame.filename)}:{frame.lineno})"


def _send(descriptor: int, message: tuple[str, object]) -> None:
    payload = pickle.dumps(message, protocol=pickle.HIGHEST_PROTOCOL)
    for part in (_HEADER.pack(len(payload)), payload):
        view = memoryview(part)
        while view:
            view = view[os.write(descriptor, view) :]


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
