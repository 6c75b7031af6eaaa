"""Words faults as findings: one for each cause, in the user's own names and lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from mlirguard.ir.locations import describe, locate, name_of
from mlirguard.lifetimes.domain.bdd import FALSE
from mlirguard.lifetimes.domain.paths import LATER_ITERATION, Certainty, Step
from mlirguard.lifetimes.domain.values import Buffer, Storage
from mlirguard.lifetimes.findings.faults import Fault
from mlirguard.lifetimes.findings.witnesses import Judge
from mlirguard.lifetimes.value_flow import Partition
from mlirguard.model.program import Node, Program
from mlirguard.ops import Role, own
from mlirguard.results import Finding, Location, Member, Note, Rule, Stage

_MOST_RELATED = 16
_MOST_STEPS = 8
_THING_AT_FAULT = {Rule.LEAK: "buffer", Rule.USE_AFTER_FREE: "use", Rule.READ_ONLY_WRITE: "write"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def group_faults(faults: Sequence[Fault], judge: Judge, past_faults: bool = False) -> list[list[Fault]]:
    """Faults that share a cause, in the order in which a run meets them. The first of a group leads it."""
    logic = judge.logic
    best: dict[Hashable, Fault] = {}
    corrupted = FALSE
    for fault in faults:
        # After a bad free the pool holds what the program thinks is gone, so its order says nothing new.
        if fault.rule is Rule.LIFO_ORDER and not logic.unless(fault.when, corrupted):
            continue
        is_bad_free = fault.rule in (Rule.DOUBLE_FREE, Rule.INVALID_FREE)
        if is_bad_free and fault.certainty is Certainty.CERTAIN and not past_faults:
            corrupted = logic.either(corrupted, fault.when)
        key = (fault.rule, None if fault.rule is Rule.LEAK else fault.node, fault.buffer.value)
        if key not in best or fault.certainty < best[key].certainty:
            best.pop(key, None)
            best[key] = fault
    causes = Partition[Hashable]()
    keys = [[(fault.rule, key) for key in _cause(fault)] for fault in best.values()]
    for first, *others in keys:
        for other in others:
            causes.join(other, first)
    groups: dict[Hashable, list[Fault]] = defaultdict(list)
    for fault, (first, *_) in zip(best.values(), keys, strict=True):
        groups[causes.find(first)].append(fault)
    ordered = [sorted(group, key=lambda fault: fault.certainty) for group in groups.values()]
    return sorted(ordered, key=lambda group: (group[0].certainty, group[0].rule is Rule.LEAK))


def _cause(fault: Fault) -> list[Hashable]:
    """Faults of one rule that have any of these in common are one finding."""
    if fault.rule is Rule.LEAK:
        return [None]
    if fault.rule is Rule.LIFO_ORDER:
        # The frees that a pass inserts at the end of a block share its terminator's location.
        return [
            fault.buffer.value,
            fault.blocker.value if fault.blocker else fault.node,
            locate(fault.node.op) or fault.node,
        ]
    return [fault.buffer.value, fault.node]


class Wording:
    def __init__(self, program: Program, judge: Judge) -> None:
        self._program = program
        self._judge = judge

    def doubt(self, fault: Fault) -> str:
        return f"cannot rule out {fault.rule} at {describe(fault.node.op)}: {self._message(fault)}"

    def finding(self, group: list[Fault]) -> Finding:
        fault = group[0]
        location = self._location(fault)
        related = [
            Note(f"likewise, {self._message(other)}", self._location(other), "alike")
            for other in group[1 : 1 + _MOST_RELATED]
        ]
        if len(group) > 1 + _MOST_RELATED:
            related.append(Note(f"and {len(group) - 1 - _MOST_RELATED} more"))
        message = self._message(fault)
        if len(group) > 1:
            thing = _THING_AT_FAULT.get(fault.rule, "free")
            message += f" (and {len(group) - 1} more {thing}{'s' * (len(group) > 2)} like it)"
        notes = (*self._history(fault, location), *self._path(fault), *related)
        details = {"certain": fault.certainty is Certainty.CERTAIN, "count": len(group)}
        origin, members = self._origin(fault.buffer), tuple(map(self._member, group))
        return Finding(
            fault.rule, Stage.STATIC, message, location, notes, origin, details=details, members=members
        )

    def _member(self, fault: Fault) -> Member:
        blocker = self._origin(fault.blocker) if fault.blocker else None
        places = (self._origin(fault.buffer), self._location(fault), blocker)
        return Member(places, str(self._program.type_of(fault.buffer.value)))

    def _name(self, buffer: Buffer) -> str:
        return self._program.buffer_name(buffer.value)

    def _origin(self, buffer: Buffer) -> Location | None:
        return locate(buffer.site.op if buffer.site else self._program.handles[buffer.value])

    def _location(self, fault: Fault) -> Location | None:
        at_allocation = fault.rule is Rule.LEAK or (
            fault.rule is Rule.LIFO_ORDER and _is_inserted(fault.node)
        )
        return self._origin(fault.buffer) if at_allocation else locate(fault.node.op)

    def _message(self, fault: Fault) -> str:
        name = self._name(fault.buffer)
        verb = "is" if fault.certainty is Certainty.CERTAIN else "may be"
        if fault.rule is Rule.LEAK:
            return f"{name} is never freed" if self._always_leaks(fault) else f"{name} {verb} left unfreed"
        if fault.rule is Rule.DOUBLE_FREE:
            return f"{name} {verb} freed a second time"
        if fault.rule is Rule.INVALID_FREE and fault.buffer.storage in (Storage.POOL, Storage.HEAP):
            wanted, used = _free_for(fault.buffer.site), _free_for(fault.node)
            return f"{name} {verb} given to {used}, but only {wanted} frees it"
        if fault.rule is Rule.INVALID_FREE:
            return f"{name} {verb} freed, but it is {fault.buffer.storage.value}"
        if fault.rule is Rule.READ_ONLY_WRITE:
            return f"{fault.node.name} writes to {name}, which is a constant"
        if fault.rule is Rule.USE_AFTER_FREE:
            how = "returned" if fault.node.role is Role.RETURN else f"used by {fault.node.name}"
            if fault.buffer.storage is Storage.STACK:
                return f"{name} {verb} {how}, but it is on a call stack that has ended"
            return f"{name} {verb} {how} after it was freed"
        if fault.node.role is Role.RETURN:
            return (
                f"{name} {verb} handed to the caller, but it lies in a pool, which will use its memory again"
            )
        if fault.blocker is None:
            return f"{name} {verb} freed in a parallel iteration, whose own pool does not hold it"
        newer = self._name(fault.blocker)
        if newer == name:
            newer = f"another {newer}" if newer.startswith("%") else "another from there"
            return f"{name} {verb} freed while {newer}, allocated later, is still live above it"
        return f"{name} {verb} freed while the newer {newer.removeprefix('the ')} is still live above it"

    def _always_leaks(self, fault: Fault) -> bool:
        buffer, is_certain = fault.buffer, fault.certainty is Certainty.CERTAIN
        return is_certain and not buffer.frees and not self._judge.logic.unless(buffer.allocated, buffer.live)

    def _history(self, fault: Fault, shown: Location | None) -> list[Note]:
        buffer, name = fault.buffer, self._name(fault.buffer)
        notes = []
        if (origin := self._origin(buffer)) != shown:
            made = {Storage.ARGUMENT: "passed in", Storage.GLOBAL: "taken", Storage.CONSTANT: "taken"}
            notes.append(
                Note(f"{name} is {made.get(buffer.storage, 'allocated')} here{_apart(buffer, fault)}", origin)
            )
        if fault.operand is not None and fault.operand != buffer.value:
            handle = self._program.handles[fault.operand]
            if (alias := name_of(handle)) and alias != name:
                notes.append(Note(f"{alias} aliases it from here", locate(handle)))
        if fault.blocker is not None:
            leaked = " in an earlier iteration, and never freed"
            since = leaked if fault.blocker.leaked else f", after it{_apart(fault.blocker, fault)}"
            notes.append(
                Note(f"{self._name(fault.blocker)} is allocated here{since}", self._origin(fault.blocker))
            )
        if fault.parallel_loop is not None:
            notes.append(
                Note("each iteration of this loop has a pool of its own", locate(fault.parallel_loop.op))
            )
        if fault.freed_by is not None and fault.freed_by is not fault.node:
            if buffer.storage is Storage.STACK:
                ended = "its stack frame ends here"
            elif _is_inserted(fault.freed_by):
                ended = f"{name} is freed by a free that a pass put before this"
            else:
                ended = f"{name} is freed here"
            notes.append(Note(ended, locate(fault.freed_by.op)))
        elif fault.rule is Rule.DOUBLE_FREE:
            notes.append(Note("the same op has freed it before"))
        if fault.rule is Rule.LIFO_ORDER and _is_inserted(fault.node):
            notes.append(Note("the free was inserted by a pass, before this", locate(fault.node.op)))
        if fault.rule is Rule.LEAK:
            ends = "the function returns" if fault.node.role is Role.RETURN else "an iteration or a call ends"
            notes.append(Note(f"it is still live when {ends} here", locate(fault.node.op)))
        return notes

    def _path(self, fault: Fault) -> list[Note]:
        steps = _steps(fault.path)[-_MOST_STEPS:]
        arguments = self._judge.arguments_for(fault)
        parts = [", ".join(_turn(step).removeprefix("the ") for step in steps)] if steps else []
        parts += [f"when {' and '.join(arguments)}"] if arguments else []
        notes = [Note(f"path: {', '.join(parts)}")] if parts else []
        for step in steps:
            if isinstance(step.turn, int) or step.turn == LATER_ITERATION:
                notes.append(Note(f"in {_turn(step)} of this loop", locate(step.node.op)))
            elif step.node.callee is not None:
                notes.append(Note(f"in this call of @{step.node.callee.name}", locate(step.node.op)))
        if (
            fault.certainty is not Certainty.CERTAIN
            and (value := self._judge.unmodelled_value(fault)) is not None
        ):
            handle = self._program.handles[value]
            notes.append(
                Note(
                    f"whether a run takes this path depends on {name_of(handle) or 'this value'}",
                    locate(handle),
                )
            )
        return notes


def _steps(path: Step | None) -> list[Step]:
    """The turns that the user can see, outermost first. A conditional free that a pass made is not one."""
    steps = []
    while path is not None:
        if path.turn != "" and not (path.node.role is Role.CHOICE and _is_inserted(path.node)):
            steps.append(path)
        path = path.outer
    return steps[::-1]


def _apart(buffer: Buffer, fault: Fault) -> str:
    """Where the way to a buffer's allocation leaves the way to the fault."""
    shared = {id(step) for step in _steps(fault.path)}
    own = [step for step in _steps(buffer.path) if id(step) not in shared][-_MOST_STEPS:]
    places = [(step, locate(step.node.op)) for step in own]
    turns = [f"{_turn(step)} (line {place.line})" if place else _turn(step) for step, place in places]
    return f", in {', '.join(turns)}" if turns else ""


def _turn(step: Step) -> str:
    if isinstance(step.turn, str):
        return step.turn
    return (
        f"the {_ORDINALS[step.turn]} iteration"
        if step.turn < len(_ORDINALS)
        else f"iteration {step.turn + 1}"
    )


def _is_inserted(node: Node) -> bool:
    """Whether a pass made this op: the user's line, at its location, shows some other."""
    place = locate(node.op)
    if place is None or not place.text:
        return place is None
    word = next((end for end in ("dealloc", "return") if node.name.endswith(end)), node.name)
    return word not in place.text[max(place.column - 1, 0) :]


def _free_for(node: Node | None) -> str:
    """The free of the allocator that an allocation or a free belongs to."""
    if node is not None and node.facts.is_on_device:
        return "a device's dealloc"
    return own.free_of(own.pool_of(node.op) if node else 0)
