"""Turns whatever ends a check, be it bad input, a gap, a crash or a hang, into its result."""

from __future__ import annotations

import contextlib
import copy
import gc
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import field, replace
from typing import NamedTuple, TypeVar

from mlirguard.driver.evidence import StageReport
from mlirguard.driver.machine import with_limits_named
from mlirguard.driver.options import Options
from mlirguard.driver.verdict import fold, recorded
from mlirguard.results import Gap, GapKind, Note, Result, Stage
from mlirguard.support import importing, tracing, worker
from mlirguard.support.errors import InputError, RefusedModule, Unsupported
from mlirguard.support.records import dataclass

T = TypeVar("T")

READING = "reading"
BLAMING = "blame"
# Inner steps watch the clock themselves and can say more; this long after them, the parent steps in.
_GRACE = 2.0
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_STAGE_OF_STEP = {
    "static": Stage.STATIC,
    "lowering": Stage.EXECUTE,
    "run": Stage.EXECUTE,
    "reference": Stage.COMPARE,
    "comparison": Stage.COMPARE,
}


class _Checkpoint(NamedTuple):
    step: str
    result: Result


@dataclass
class Product(Result):
    """The result of a command that makes something. Its verdict is `pass` if that was made."""

    text: str = ""
    npz: bytes = b""
    outputs: list[str] = field(default_factory=list)


class Watch:
    """The result that this process is working on, and its clock."""

    def __init__(self, result: Result, timeout: float, aside: bool = False) -> None:
        """A watch that is `aside` tells the parent nothing."""
        self._is_aside = aside
        self.result = result
        # What the stages have said, or are still saying, and `result` does not hold yet.
        self.reports: list[StageReport] = []
        self.timeout = timeout
        self.current_step = READING
        self._deadline = time.monotonic() + timeout

    def so_far(self) -> Result:
        return recorded(self.result, self.reports)

    def remaining(self) -> float:
        return max(self._deadline - time.monotonic(), 0.01)

    def restart_clock(self, factor: float = 1) -> None:
        self._deadline = time.monotonic() + self.timeout
        worker.reset_deadline(self.timeout * factor + _GRACE)

    def itemize(self, step: str, part: str, seconds: float) -> None:
        """Show a part of a step's time on its own."""
        timings = self.result.timings
        timings[step], timings[part] = max(timings[step] - seconds, 0), seconds

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Time a step, and leave what is known so far with the parent in case it is the last."""
        self.current_step = name
        if not self._is_aside:
            worker.report_progress(_Checkpoint(name, self.so_far()))
        start = worker.cpu_seconds()
        try:
            yield
        finally:
            self.result.timings[name] = self.result.timings.get(name, 0) + worker.cpu_seconds() - start


Work = Callable[[Watch], list[Result]]


def supervised(work: Work, blank: Result, options: Options) -> Supervised:
    """Start `work` in a child that has the user's extensions."""

    def extended_work(watch: Watch) -> list[Result]:
        with importing.quickly():
            from mlirguard.driver.extensions import extended

        if options.trace_reads:
            tracing.start()
        with extended(options):
            return work(watch)

    return _Outermost(extended_work, blank, options.timeout)


class Supervised:
    """`work`, running in a child of its own. `blank` is the result that it starts from."""

    def __init__(self, work: Work, blank: Result, timeout: float) -> None:
        self._blank, self._timeout = blank, timeout
        self.child = worker.Child(lambda: _guarded(work, Watch(blank, timeout)), timeout + _GRACE)

    @property
    def doing(self) -> str:
        steps = [point.step for point in self.child.progress if isinstance(point, _Checkpoint)]
        return f"{self._blank.file}: {steps[-1] if steps else READING}"

    def results(self) -> list[Result]:
        try:
            return self.child.result()
        except worker.Stopped as stopped:
            points = [point for point in stopped.progress if isinstance(point, _Checkpoint)]
            last = points[-1] if points else _Checkpoint(READING, self._blank)
            return [self._after_stop(last, stopped)]
        except (InputError, Unsupported, worker.InternalError) as error:
            return [_interrupted(self._blank, READING, _gap_of(error, READING))]
        finally:
            self.child.close()

    def _after_stop(self, last: _Checkpoint, stopped: worker.Stopped) -> Result:
        if stopped.timed_out:
            reason = f"ran out of time in the {last.step} step ({self._timeout:g} s); raise it with --timeout"
        elif last.step == READING:
            return rejected(last.result, f"{last.result.file}: MLIR's reader {stopped} on this file")
        else:
            said = stopped.output.strip().splitlines()[-1:]
            reason = ": ".join([f"the {last.step} step {stopped}", *(line[:200] for line in said)])
        return _interrupted(last.result, last.step, stopped.gap(reason))


class _Outermost(Supervised):
    def results(self) -> list[Result]:
        results, reads = super().results(), tuple(self.child.told)
        return [replace(with_limits_named(result), reads=reads) for result in results]


def for_each(
    watch: Watch,
    items: Sequence[T],
    work: Callable[[Watch, T], list[Result]],
    blank: Callable[[Result, T], Result],
    workers: int = 1,
) -> list[Result]:
    """Check each item. Where there are several, each has its own process and its own time."""
    if len(items) == 1:
        watch.result = blank(watch.result, items[0])
        return work(watch, items[0])
    worker.reset_deadline(None)

    def start(item: T) -> Supervised:
        task = Supervised(
            lambda inner: work(inner, item), blank(copy.deepcopy(watch.result), item), watch.timeout
        )
        # What the items share is counted once.
        watch.result.timings.clear()
        return task

    found = dict(side_by_side(items, start, workers))
    return [result for position in sorted(found) for result in found[position]]


def side_by_side(
    items: Sequence[T],
    start: Callable[[T], Supervised],
    workers: int,
    show: Callable[[str], None] | None = None,
) -> Generator[tuple[int, list[Result]], None, None]:
    """Each item's position and results, as they come. Closing the iterator ends every worker.

    While they run, `show` is told what the oldest is doing.
    """
    waiting = list(enumerate(items))[::-1]
    running: dict[worker.Child[list[Result]], tuple[int, Supervised]] = {}
    meanwhile = (lambda: show(next(iter(running.values()))[1].doing)) if show else None
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                position, item = waiting.pop()
                task = start(item)
                running[task.child] = (position, task)
            position, task = running.pop(worker.wait_any(list(running), meanwhile))
            yield position, task.results()
    finally:
        for child in running:
            child.close()


def _guarded(work: Work, watch: Watch) -> list[Result]:
    # Regions nest, and the engines recurse with them.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    # A check makes few cycles, and looking for them in a large module's objects is slow.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return work(watch)
    except InputError as error:
        if isinstance(error, RefusedModule):
            watch.result.diagnostics = [Note(str(error))]
        return [rejected(watch.so_far(), str(error))]
    except Exception as error:
        return [_interrupted(watch.so_far(), watch.current_step, _gap_of(error, watch.current_step))]


def rejected(result: Result, reason: str) -> Result:
    return fold(replace(result, errors=[*result.errors, reason]), [])


def _gap_of(error: Exception, step: str) -> Gap:
    if isinstance(error, Unsupported):
        return error.gap
    if isinstance(error, MemoryError):
        return Gap(GapKind.RESOURCES, f"ran out of memory in the {step} step")
    if isinstance(error, RecursionError):
        return Gap(GapKind.LIMIT, f"the module is nested too deeply for the {step} step")
    said = error if isinstance(error, worker.InternalError) else worker.describe_bug(error)
    return Gap(GapKind.INTERNAL_ERROR, f"internal error in the {step} step: {said}")


def _interrupted(result: Result, step: str, gap: Gap) -> Result:
    if step == BLAMING:
        notes = [*result.notes, f"no pass is named: {gap.message}"]
        return replace(result, notes=notes, blame_gaps=[*result.blame_gaps, gap])
    return fold(result, [StageReport(_STAGE_OF_STEP.get(step, Stage.PIPELINE), gaps=[gap])])
