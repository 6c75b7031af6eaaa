"""Turns whatever ends a check, be it bad input, a gap, a crash or a hang, into its result."""

from __future__ import annotations

import contextlib
import copy
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from mlirguard.driver.options import Options
from mlirguard.results import CHECK_STAGES, Result, Stage, Status, Verdict
from mlirguard.support import importing, worker
from mlirguard.support.errors import InputError, Unsupported

T = TypeVar("T")

READING = "reading"
BLAMING = "blame"
# Inner steps watch the clock themselves and can say more; this long after them, the parent steps in.
_GRACE = 2.0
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

    def __init__(self, result: Result, timeout: float) -> None:
        self.result = result
        self.timeout = timeout
        self.current_step = READING
        self._deadline = time.monotonic() + timeout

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
        worker.report_progress(_Checkpoint(name, self.result))
        start = _cpu_seconds()
        try:
            yield
        finally:
            self.result.timings[name] = self.result.timings.get(name, 0) + _cpu_seconds() - start


Work = Callable[[Watch], list[Result]]


def supervised(work: Work, blank: Result, options: Options) -> Supervised:
    """Start `work` in a child that has the user's extensions."""

    def extended_work(watch: Watch) -> list[Result]:
        with importing.quickly():
            from mlirguard.driver.extensions import extended

        with extended(options):
            return work(watch)

    return Supervised(extended_work, blank, options.timeout)


class Supervised:
    """`work`, running in a child of its own. `blank` is the result that it starts from."""

    def __init__(self, work: Work, blank: Result, timeout: float) -> None:
        self._blank, self._timeout = blank, timeout
        self.child = worker.Child(lambda: _guarded(work, Watch(blank, timeout)), timeout + _GRACE)

    def results(self) -> list[Result]:
        try:
            return self.child.result()
        except worker.Stopped as stopped:
            points = [point for point in stopped.progress if isinstance(point, _Checkpoint)]
            last = points[-1] if points else _Checkpoint(READING, self._blank)
            return [self._after_stop(last, stopped)]
        except (InputError, Unsupported, worker.InternalError) as error:
            return [_interrupted(self._blank, READING, str(error))]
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
        return _interrupted(last.result, last.step, reason)


def for_each(
    watch: Watch,
    items: Sequence[T],
    work: Callable[[Watch, T], list[Result]],
    blank: Callable[[Result, T], Result],
) -> list[Result]:
    """Check each item. Where there are several, each has its own process and its own time."""
    if len(items) == 1:
        watch.result = blank(watch.result, items[0])
        return work(watch, items[0])
    worker.reset_deadline(None)
    results = []
    for item in items:
        start = blank(copy.deepcopy(watch.result), item)
        results += Supervised(lambda inner, item=item: work(inner, item), start, watch.timeout).results()  # type: ignore[misc]
        # What the items share is counted once.
        watch.result.timings.clear()
    return results


def settled(result: Result) -> Result:
    if result.findings:
        result.verdict = Verdict.FAIL
    elif result.reasons or result.stages[Stage.STATIC] != Status.PASS:
        result.verdict = Verdict.UNKNOWN
    else:
        result.verdict = Verdict.PASS
    return result


def rejected(result: Result, reason: str) -> Result:
    result.reasons.append(reason)
    result.verdict = Verdict.FAIL if result.findings else Verdict.ERROR
    return result


def _guarded(work: Work, watch: Watch) -> list[Result]:
    # Regions nest, and the engines recurse with them.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    try:
        return work(watch)
    except InputError as error:
        return [rejected(watch.result, str(error))]
    except Unsupported as error:
        reason = str(error)
    except MemoryError:
        reason = f"ran out of memory in the {watch.current_step} step"
    except RecursionError:
        reason = f"the module is nested too deeply for the {watch.current_step} step"
    except worker.InternalError as error:
        reason = f"internal error in the {watch.current_step} step: {error}"
    except Exception as error:
        reason = f"internal error in the {watch.current_step} step: {worker.describe_bug(error)}"
    return [_interrupted(watch.result, watch.current_step, reason)]


def _interrupted(result: Result, step: str, reason: str) -> Result:
    if step == BLAMING:
        result.notes.append(f"no pass is named: {reason}")
        return settled(result)
    result.reasons.append(reason)
    stage = _STAGE_OF_STEP.get(step)
    if stage in CHECK_STAGES and result.stages[stage] != Status.FAIL:
        result.stages[stage] = Status.UNKNOWN
    return settled(result)


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
