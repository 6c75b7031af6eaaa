"""Teams of threads. One runs until it meets the others, so a run is the same each time.

Python's threads only lend their stacks. Whether the threads race is not the reference's question.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any

from mlirguard.reference.memory import end_scope
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum
from mlirguard.results import GapKind

_MOST_THREADS = 1024


class _Abandoned(BaseException):
    """Another thread of the team has ended the run."""


class Thread:
    def __init__(self, number: int, team_size: int, launch: Any) -> None:
        self.number, self.team_size = number, team_size
        # What a kernel's threads know of their launch.
        self.launch = launch
        # The op that it waits at, with whom, and what it shows them.
        self.meeting: tuple[Instruction, range] | None = None
        self.shown: Datum = None
        self.seen: dict[int, Datum] | None = None
        self.has_ended = False
        self.error: BaseException | None = None
        self.its_turn, self.turn_over = threading.Semaphore(0), threading.Semaphore(0)

    def meet(self, op: Instruction, group: range, shown: Datum = None) -> dict[int, Datum]:
        """Wait for the threads of `group`, and give what each of them shows."""
        if self.team_size == 1:
            return {0: shown}
        machine = op.machine
        own = machine.frame, machine.stack, machine.depth
        self.meeting, self.shown, self.seen = (op, group[: self.team_size - group.start]), shown, None
        self.turn_over.release()
        self.its_turn.acquire()
        machine.thread, (machine.frame, machine.stack, machine.depth) = self, own
        if self.seen is None:
            raise _Abandoned
        return self.seen


def run_team(op: Instruction, size: int, work: Callable[[], object], meets: bool, launch: Any = None) -> None:
    machine = op.machine
    outer = machine.thread, machine.frame, machine.stack, machine.depth

    def run(thread: Thread) -> None:
        machine.thread, machine.stack, machine.depth = thread, [], outer[3]
        machine.frame = list(outer[1]) if meets else outer[1]
        work()
        end_scope(machine, 0)

    try:
        if not meets or size == 1:
            # One object serves them all, as it takes longer to make than most take to run.
            thread = Thread(0, size, launch)
            for thread.number in range(size):
                run(thread)
        elif size > _MOST_THREADS:
            raise op.unsupported(f"{op} has over {_MOST_THREADS:,} threads that meet", GapKind.LIMIT)
        else:
            _take_turns([Thread(number, size, launch) for number in range(size)], run)
    finally:
        machine.thread, machine.frame, machine.stack, machine.depth = outer


def _take_turns(team: list[Thread], run: Callable[[Thread], None]) -> None:
    def host(thread: Thread) -> None:
        try:
            run(thread)
        except BaseException as error:
            thread.error = error
        thread.has_ended = True
        thread.turn_over.release()

    hosts: dict[Thread, threading.Thread] = {}
    ready = team
    try:
        while ready:
            for thread in ready:
                if thread in hosts:
                    thread.its_turn.release()
                else:
                    # The context holds NumPy's handling of errors.
                    arguments = (host, thread)
                    hosts[thread] = threading.Thread(
                        None, contextvars.copy_context().run, None, arguments, daemon=True
                    )
                    hosts[thread].start()
                thread.turn_over.acquire()
                if thread.error is not None:
                    raise thread.error
            ready = _dismissed(team)
    finally:
        for thread, hosting in hosts.items():
            thread.seen = None
            thread.its_turn.release()
            hosting.join()


def _dismissed(team: list[Thread]) -> list[Thread]:
    """Those whose meetings are complete. If none is, all go on with the threads that came."""
    meetings: dict[tuple[Instruction, range], list[Thread]] = {}
    for thread in team:
        if thread.meeting is not None and not thread.has_ended:
            meetings.setdefault(thread.meeting, []).append(thread)
    complete = [present for (_, group), present in meetings.items() if len(present) == len(group)]
    ready = []
    for present in complete or meetings.values():
        seen = {thread.number: thread.shown for thread in present}
        for thread in present:
            thread.meeting, thread.seen = None, seen
        ready += present
    return ready
