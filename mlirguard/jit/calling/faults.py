"""Turns the runtime's fault records into findings, in the user's names and lines."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import NamedTuple

from mlirguard import ops
from mlirguard.jit.calling.races import word_race
from mlirguard.jit.guards.sites import Site, Sites
from mlirguard.jit.records import JitOptions, Run
from mlirguard.ops import own
from mlirguard.results import Finding, Gap, GapKind, Note, Pool, Rule, Stage
from mlirguard.runtime import MAX_RANK, Fault, FaultKind
from mlirguard.support.worker import signal_name


class _Case(NamedTuple):
    """A fault with its sites looked up. `origin` is where the buffer concerned was made."""

    site: Site
    origin: Site | None
    related: Site | None
    size: int
    values: list[int]
    sites: Sites

    @property
    def buffer(self) -> str:
        return self.origin.buffer_name if self.origin else "memory that the module did not allocate"

    @property
    def is_on_stack(self) -> bool:
        return self.origin is not None and ops.facts(self.origin.op_name).allocates is ops.Storage.STACK


Words = tuple[str, list[Note]]


def _bytes(count: int) -> str:
    return f"{count} byte" if count == 1 else f"{count} bytes"


def _verb(writes: int) -> str:
    return {0: "reads", 1: "writes"}.get(writes, "accesses")


def _out_of_bounds(case: _Case) -> Words:
    first, count, writes = case.values[:3]
    if case.origin is None and count:
        return f"{case.site.op_name} {_verb(writes)} {_bytes(count)} outside every buffer", []
    excess = (
        f"{_bytes(-first)} before the start"
        if first < 0
        else f"{_bytes(first + count - case.size)} past the end"
    )
    if not count:
        return (
            f"{case.site.op_name} accesses offset {first} of {case.buffer}, which has {_bytes(case.size)}",
            [],
        )
    return (
        f"{case.site.op_name} {_verb(writes)} {excess} of {case.buffer}: it spans {_bytes(count)} "
        f"from offset {first}, and the buffer has {_bytes(case.size)}"
    ), []


def _bad_index(case: _Case) -> Words:
    dimension, index, size, writes, byte = case.values[:5]
    where = f": offset {byte} of {case.buffer}, which has {_bytes(case.size)}" if case.origin else ""
    return (
        f"{case.site.op_name} {_verb(writes)} index {index} in dimension {dimension} of size {size}{where}",
        [],
    )


def _damaged_canary(case: _Case) -> Words:
    return f"something wrote to offset {case.values[0]} of {case.buffer}, which has {_bytes(case.size)}", []


def _related_note(case: _Case, message: str) -> list[Note]:
    return [Note(message, case.related.place)] if case.related else []


def _use_after_free(case: _Case) -> Words:
    verb = "returns" if ops.facts(case.site.op_name).role is ops.Role.RETURN else _verb(case.values[0])
    if case.is_on_stack:
        return f"{case.site.op_name} {verb} {case.buffer} after its scope ended", _related_note(
            case, "it ended here"
        )
    return f"{case.site.op_name} {verb} {case.buffer} after it was freed", _related_note(case, "freed here")


def _double_free(case: _Case) -> Words:
    return f"{case.buffer} is freed twice", _related_note(case, "first freed here")


def _invalid_free(case: _Case) -> Words:
    is_of_another_pool, its_pool, given_to = case.values[:3]
    if is_of_another_pool:
        return (
            f"{case.buffer} is given to {own.free_of(given_to)}, but only {own.free_of(its_pool)} frees it",
            [],
        )
    why = "it is on the stack" if case.is_on_stack else "the module does not own it"
    return f"{case.buffer} is freed, but {why}", []


def _out_of_order(case: _Case) -> Words:
    if case.values[0]:
        return (
            f"{case.buffer} is handed to the caller, but it lies in a pool, which will use its memory again",
            [],
        )
    if case.related is None:
        return f"{case.buffer} is freed in a parallel iteration, whose own pool does not hold it", []
    newer = case.related.buffer_name
    if case.related is case.origin:
        newer = "a later buffer of the same site"
    message = f"{case.buffer} is freed while {newer}, allocated after it, is still live in the pool"
    return message, [Note(f"the newer buffer, {newer}, is allocated here", case.related.place)]


def _leak(case: _Case) -> Words:
    times = f" ({case.values[0]} times)" if case.values[0] > 1 else ""
    if case.site.location is None:
        return f"{case.buffer}, of {_bytes(case.size)}, is never freed{times}", []
    message = f"{case.buffer} is still live at the end of a parallel iteration{times}"
    return message, [Note("each iteration of this loop must leave its pool empty", case.site.place)]


def _read_only_write(case: _Case) -> Words:
    return f"{case.site.op_name} writes to {case.buffer}, which is read-only", []


def _wrong_layout(case: _Case) -> Words:
    rank, offset, *rest = case.values
    if not 0 <= rank <= MAX_RANK:
        return f"{case.site.op_name} is given a memref of rank {rank}", []
    return (
        f"{case.site.op_name} claims that a view of {case.buffer} is a {case.site.type}, "
        f"but it has sizes {rest[:rank]}, strides {rest[rank : 2 * rank]} and offset {offset}"
    ), []


def _signal(case: _Case) -> Words:
    number, address = case.values[:2]
    touched = f" at address {address % (1 << 64):#x}" if number in (signal.SIGSEGV, signal.SIGBUS) else ""
    where = f", in or after {case.site.op_name}" if case.site.location is not None else ""
    return f"the compiled code died with {signal_name(number)}{touched}{where}", []


def _race(case: _Case) -> Words:
    return word_race(case.sites, case.site, case.related, case.buffer, case.values)


def _free_beside_use(case: _Case) -> Words:
    message = f"{case.buffer} {'ends' if case.is_on_stack else 'is freed'} while other code may still use it"
    return message, _related_note(case, "nothing orders this access before that")


def _missed_barrier(case: _Case) -> Words:
    waiting, absent, size = case.values[:3]
    message = f"of {size} threads, number {waiting} waits at {case.site.op_name}, but {absent} never comes"
    return message, _related_note(case, f"thread {absent} waits here instead")


def _dropped_future(case: _Case) -> Words:
    message = "an async token, value or group is used after its last reference was dropped"
    return message, _related_note(case, "a reference was last dropped here")


_LIMITS = {
    FaultKind.DIVERGENCE: "only some threads take part in a reduction or a broadcast, which is not simulated",
    FaultKind.TOO_MANY_THREADS: "a team or a block has more threads than are simulated",
    FaultKind.TOO_MANY_MOMENTS: "the run has more parallel iterations than can be watched for races",
}
_FINDINGS: dict[FaultKind, tuple[Rule, Callable[[_Case], Words]]] = {
    FaultKind.OUT_OF_BOUNDS: (Rule.OUT_OF_BOUNDS, _out_of_bounds),
    FaultKind.BAD_INDEX: (Rule.OUT_OF_BOUNDS, _bad_index),
    FaultKind.DAMAGED_CANARY: (Rule.OUT_OF_BOUNDS, _damaged_canary),
    FaultKind.USE_AFTER_FREE: (Rule.USE_AFTER_FREE, _use_after_free),
    FaultKind.DOUBLE_FREE: (Rule.DOUBLE_FREE, _double_free),
    FaultKind.INVALID_FREE: (Rule.INVALID_FREE, _invalid_free),
    FaultKind.OUT_OF_ORDER: (Rule.LIFO_ORDER, _out_of_order),
    FaultKind.LEAK: (Rule.LEAK, _leak),
    FaultKind.READ_ONLY_WRITE: (Rule.READ_ONLY_WRITE, _read_only_write),
    FaultKind.WRONG_LAYOUT: (Rule.LAYOUT, _wrong_layout),
    FaultKind.TRAP: (Rule.CRASH, lambda case: (case.site.text, [])),
    FaultKind.NEGATIVE_SIZE: (
        Rule.CRASH,
        lambda case: (f"{case.site.op_name} is given the size {case.values[0]}", []),
    ),
    FaultKind.RACE: (Rule.RACE, _race),
    FaultKind.MISSED_BARRIER: (Rule.RACE, _missed_barrier),
    FaultKind.FREE_BESIDE_USE: (Rule.USE_AFTER_FREE, _free_beside_use),
    FaultKind.DROPPED_FUTURE: (Rule.USE_AFTER_FREE, _dropped_future),
    FaultKind.DEADLOCK: (Rule.CRASH, lambda case: ("this waits for ever: no task can make it ready", [])),
    FaultKind.SIGNAL: (Rule.CRASH, _signal),
    FaultKind.STACK_OVERFLOW: (Rule.CRASH, lambda case: (f"the stack overflows at {case.site.op_name}", [])),
}


def ignored_kinds(options: JitOptions) -> int:
    """A bit for each kind of fault that the run is to go on from. It cannot go on from a crash."""
    rules = (options.ignored | ({Rule.LIFO_ORDER} if options.pool is Pool.NONE else set())) - {Rule.CRASH}
    kinds = {kind for kind, (rule, _) in _FINDINGS.items() if rule in rules} - {FaultKind.MISSED_BARRIER}
    return sum(1 << kind for kind in kinds)


def _is_vague(site: Site | None) -> bool:
    """A user's op, of which nothing says what it reads and writes."""
    return site is not None and (facts := ops.facts(site.op_name)).is_opaque and facts.may_write


def _gap(fault: Fault, site: Site, where: str, options: JitOptions) -> Gap:
    """For a fault that says nothing against the module."""
    kind = FaultKind(fault.kind)
    if kind is FaultKind.OUT_OF_MEMORY:
        message = f"the compiled code ran out of memory, asking for {_bytes(fault.values[0])}{where}"
        return Gap(GapKind.RESOURCES, message, location=site.place)
    if kind is FaultKind.TOO_MUCH_OUTPUT:
        message = f"the compiled code printed more than {_bytes(options.max_printed_bytes)}{where}"
        return Gap(GapKind.LIMIT, message, location=site.place)
    if kind is FaultKind.UNKNOWN_MEMORY:
        message = f"{site.op_name}{where} uses memory that is in no known buffer, so it cannot be guarded"
        return Gap(GapKind.UNSUPPORTED, message, site.op_name, site.place)
    return Gap(GapKind.LIMIT, _LIMITS[kind] + where, location=site.place)


def report(fault: Fault, sites: Sites, options: JitOptions, run: Run) -> None:
    kind, site = FaultKind(fault.kind), sites.records[fault.site]
    where = f" at {site.place}" if site.place else ""
    if kind not in _FINDINGS:
        run.gaps.append(_gap(fault, site, where, options))
        return
    origin, related = (sites.records[number] if number else None for number in (fault.origin, fault.related))
    rule, word = _FINDINGS[kind]
    message, notes = word(_Case(site, origin, related, fault.bytes, list(fault.values), sites))
    if rule in options.ignored:
        run.gaps.append(Gap(GapKind.IGNORED_FAULT, f"the run stopped{where}: {message}", location=site.place))
        return
    if kind is FaultKind.RACE and (vague := next(filter(_is_vague, (site, related)), None)):
        # It may touch only a part of its operand, or do so atomically.
        message = f"{vague.op_name} may race, unless `@expands` shows otherwise: {message}"
        run.gaps.append(Gap(GapKind.UNDECIDED, message, vague.op_name, vague.place))
        return
    allocation = origin.place if origin else None
    location = allocation if kind is FaultKind.LEAK else site.place or allocation
    if origin is not None and allocation not in (None, location):
        notes.insert(
            0, Note(f"{origin.buffer_name} is {'defined' if origin.buffer else 'allocated'} here", allocation)
        )
    details = {"buffer": origin.buffer_name, "buffer_bytes": fault.bytes} if origin else {}
    if rule is Rule.OUT_OF_BOUNDS:
        details["offset"] = fault.values[4 if kind is FaultKind.BAD_INDEX else 0]
    run.findings.append(
        Finding(rule, Stage.EXECUTE, message, location, tuple(notes), allocation, details=details)
    )
