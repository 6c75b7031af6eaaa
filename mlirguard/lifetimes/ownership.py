"""The pool's rules: what it means to allocate, use, free and leak a buffer."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.memory import REST, UNKNOWN_CONTENTS
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.values import UNTRACKED, Buffer, Cases, Freedom, Storage, merge_cases
from mlirguard.lifetimes.findings.faults import Fault
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node
from mlirguard.ops import Role, own
from mlirguard.results import Rule

FREEABLE = (Storage.POOL, Storage.HEAP, Storage.EXTERNAL, Storage.TENSOR)
# The buffers whose lifetime can end during a call.
MORTAL = (*FREEABLE, Storage.STACK, Storage.BORROWED)
_MOST_BLOCKERS = 8


def allocate(machine: Machine, site: Node, result: int, storage: Storage | None = None) -> Buffer:
    storage = storage or (Storage.HEAP if site in machine.setting.heap_sites else Storage.POOL)
    buffer = machine.memory.allocate(storage, result, site, machine.when)
    buffer.path = machine.path
    machine.values[result] = {buffer: TRUE}
    return buffer


def pool_of(machine: Machine, node: Node | None) -> int:
    """The number of the allocator that an allocation or a free belongs to; 0 for none."""
    if node is None or not own.ALLOCATORS:
        return 0
    if (key := ("pool", node)) not in machine.setting.cache:
        machine.setting.cache[key] = own.pool_of(node.op)
    return int(machine.setting.cache[key])


def make_tensor(machine: Machine, node: Node, result: int, destinations: Sequence[int] = ()) -> None:
    """The result of a tensor op has a buffer of its own or, if bufferized in place, a destination's."""
    logic = machine.logic
    its = allocate(machine, node, result, Storage.TENSOR) if machine.program.frees_tensors else UNTRACKED
    machine.values[result] = {its: TRUE}
    buffers = buffers_behind(machine, destinations)
    if handed_on := [one.value for one in buffers if one.site in machine.setting.heap_sites]:
        machine.setting.excused.update(handed_on)
        machine.assume("a heap buffer that a tensor op updates is handed on in that op's result")
    for destination in destinations:
        cases = machine.cases(destination)
        if any(one.storage in MORTAL for one in cases) and machine.setting.flow.is_writable(destination):
            in_place = machine.scalars.unknown_flag(result, Freedom.OUTCOME)
            machine.values[result] = merge_cases(
                logic, [(in_place, cases), (in_place ^ 1, machine.cases(result))]
            )


def doubt_pointers(machine: Machine, node: Node) -> None:
    """Give up if an op that gives untracked pointers or memrefs may make them from an address."""
    program = machine.program
    gives_pointers = not all(map(program.is_tensor, program.references(node.results)))
    if gives_pointers and any(map(machine.setting.addresses.sources, node.operands)):
        machine.give_up(node, "may make a pointer from an address that cannot be traced")


def buffers_behind(machine: Machine, operands: Sequence[int]) -> list[Buffer]:
    """The buffers that these operands may name here."""
    return [
        buffer
        for operand in machine.program.references(operands)
        for buffer, when in machine.cases(operand).items()
        if machine.logic.both(when, machine.when)
    ]


def use(machine: Machine, node: Node, operand: int, cases: Cases | None = None) -> None:
    logic = machine.logic
    for buffer, when in (machine.cases(operand) if cases is None else cases).items():
        if buffer.frees:
            dead = logic.unless(logic.both(machine.when, when), buffer.live)
            if dead:
                freed_by = _freed_by(machine, buffer, dead)
                with machine.entering(node, "", machine.when, _certainty_of_end(buffer, freed_by)):
                    machine.report(Fault(Rule.USE_AFTER_FREE, node, buffer, dead, operand, freed_by=freed_by))
        elif buffer.storage is Storage.CONSTANT and _surely_writes(machine, node, operand):
            machine.report(Fault(Rule.READ_ONLY_WRITE, node, buffer, logic.both(machine.when, when), operand))


def _certainty_of_end(buffer: Buffer, freed_by: Node | None) -> Certainty:
    """By its definition a sequential loop ends its stack buffers, but the usual lowering keeps them."""
    scope = freed_by.parent if freed_by and buffer.storage is Storage.STACK else None
    return Certainty.DOUBTFUL if scope and not scope.facts.ends_stack_buffers else Certainty.CERTAIN


def _surely_writes(machine: Machine, node: Node, operand: int) -> bool:
    # Bufferization copies a tensor that wraps a constant before anything writes to it.
    if operand not in node.written() or machine.program.tensors_wrap_buffers:
        return False
    if node.facts.is_users or node.facts.may_write or machine.program.has_mask(node):
        return False
    type_ = machine.program.type_of(operand)
    return machine.program.is_pointer(operand) or not type_.has_rank or 0 not in type_.shape


def access(machine: Machine, node: Node) -> None:
    """An op that reads or writes its operands, and frees and keeps none of them."""
    relevance = machine.relevance
    for operand in machine.program.references(node.operands):
        use(machine, node, operand)
        # A raw pointer belongs to no family, so it may point into any.
        followed = relevance.containers and (
            relevance.follows_contents(operand) or machine.program.is_pointer(operand)
        )
        if followed and (node.role is Role.CALL or operand in node.written()):
            scribble(machine, node, machine.cases(operand))
        elif followed:
            containers = buffers_behind(machine, [operand])
            held = [buffer for one in containers for buffer in machine.memory.held_buffers(one)]
            lose_sight(machine, node, held, "reads a memref that holds buffers")


def scribble(machine: Machine, node: Node, containers: Cases) -> None:
    """Unknown values are written to unknown cells."""
    for container, when in containers.items():
        when = machine.logic.both(when, machine.when)
        if when and container is not UNTRACKED:
            held = machine.memory.held_buffers(container)
            lose_sight(machine, node, held, "may overwrite a memref that holds buffers")
            machine.memory.write(container, REST, UNKNOWN_CONTENTS, when)


def lose_sight(machine: Machine, node: Node, buffers: Iterable[Buffer], reason: str) -> None:
    """Give up if any of `buffers` is one whose lifetime can end."""
    mortal = [buffer for buffer in buffers if buffer.storage in MORTAL]
    if mortal:
        machine.give_up(node, reason, mortal)


def free(machine: Machine, node: Node, operand: int, condition: Condition = TRUE) -> None:
    logic = machine.logic
    here = logic.both(machine.when, condition)
    for buffer, when in machine.cases(operand).items():
        when = logic.both(when, here)
        if not when:
            continue
        if buffer.storage in FREEABLE:
            if buffer.storage is not Storage.EXTERNAL and not _belong_together(machine, buffer.site, node):
                machine.report(Fault(Rule.INVALID_FREE, node, buffer, when, operand))
            _free_buffer(machine, node, operand, buffer, when)
        elif buffer is UNTRACKED or buffer.storage is Storage.BORROWED:
            what = (
                "a buffer whose origin is not known"
                if buffer is UNTRACKED
                else "an argument of a recursive call"
            )
            with machine.entering(node, "", when):
                machine.give_up(node, f"frees {what}")
        else:
            machine.report(Fault(Rule.INVALID_FREE, node, buffer, when, operand))


def _belong_together(machine: Machine, site: Node | None, free: Node) -> bool:
    if site is not None and site.facts.is_on_device != free.facts.is_on_device:
        return False
    return pool_of(machine, site) == pool_of(machine, free)


def _free_buffer(machine: Machine, node: Node, operand: int, buffer: Buffer, when: Condition) -> None:
    if again := machine.logic.unless(when, buffer.live):
        freed_by = _freed_by(machine, buffer, again)
        machine.report(Fault(Rule.DOUBLE_FREE, node, buffer, again, operand, freed_by=freed_by))
    if when := machine.logic.both(when, buffer.live):
        if buffer.storage is Storage.POOL and Rule.LIFO_ORDER not in machine.setting.ignored:
            _check_order(machine, node, operand, buffer, when)
        machine.setting.last_frees[buffer.value] = node
        machine.memory.release(buffer, when, node)


def _check_order(machine: Machine, node: Node, operand: int, buffer: Buffer, when: Condition) -> None:
    if machine.parallel and buffer.born < machine.parallel[1]:
        machine.report(Fault(Rule.LIFO_ORDER, node, buffer, when, operand, parallel_loop=machine.parallel[0]))
        return
    logic = machine.logic
    # By site. The last found of a site takes the fewest iterations, and so makes the simplest example.
    blockers: dict[int, list[tuple[Buffer, Condition]]] = {}
    room = _MOST_BLOCKERS
    for newer in reversed(machine.memory.pool):
        if newer is buffer or not when or not room:
            break
        logic.spend(1)
        if pool_of(machine, newer.site) != pool_of(machine, buffer.site):
            continue
        if (covered := logic.both(when, newer.live)) and newer.value not in machine.setting.excused:
            blockers.setdefault(newer.value, []).insert(0, (newer, covered))
            when = logic.unless(when, covered)
            room -= 1
    for newer, covered in itertools.chain.from_iterable(blockers.values()):
        machine.report(Fault(Rule.LIFO_ORDER, node, buffer, covered, operand, blocker=newer))


def _freed_by(machine: Machine, buffer: Buffer, when: Condition) -> Node | None:
    return next((node for _, freed, node in buffer.frees if machine.logic.both(freed, when)), None)


def leak(machine: Machine, node: Node, buffer: Buffer, when: Condition) -> None:
    if not buffer.leaked and buffer.value not in machine.setting.excused:
        machine.report(Fault(Rule.LEAK, node, buffer, when))


def end_stack_scope(machine: Machine, node: Node, start: int) -> None:
    """The call stack shrinks back to `start` buffers."""
    for buffer in machine.memory.stack[start:]:
        machine.memory.release(buffer, TRUE, node)
        machine.setting.last_frees[buffer.value] = node
    del machine.memory.stack[start:]


def end_pool(machine: Machine, node: Node, start: int) -> None:
    """An iteration of a parallel loop ends, and with it the pool of the buffers from `start` on."""
    for buffer in machine.memory.owned[start:]:
        if buffer.live and buffer.storage is Storage.POOL:
            leak(machine, node, buffer, machine.logic.both(machine.when, buffer.live))
            machine.memory.release(buffer, TRUE, node)


def _with_contents(machine: Machine, roots: Iterable[tuple[Buffer, Condition]]) -> Cases:
    """These buffers, and all that they hold at any depth."""
    logic, pending = machine.logic, list(roots)
    found: Cases = {}
    while pending:
        buffer, when = pending.pop()
        if logic.unless(when, found.get(buffer, FALSE)):
            found[buffer] = logic.either(found.get(buffer, FALSE), when)
            pending += [(held, logic.both(when, inner)) for held, inner in machine.memory.held_cases(buffer)]
    return found


def return_to_caller(machine: Machine, node: Node, keeps_pooled: bool) -> None:
    """The entry returns: its results must be live, and nothing else that it allocated may be."""
    logic, memory = machine.logic, machine.memory
    given: list[tuple[Buffer, Condition]] = []
    for operand in machine.program.references(node.operands):
        use(machine, node, operand)
        for buffer, when in machine.cases(operand).items():
            given.append((buffer, when))
            if buffer.storage is Storage.STACK:
                when = logic.both(when, machine.when)
                machine.report(Fault(Rule.USE_AFTER_FREE, node, buffer, when, operand, freed_by=node))
    given += [(buffer, TRUE) for buffer in memory.cells if buffer.storage is Storage.ARGUMENT]
    # Whether the caller ever looks at a buffer that is left in its memory is not known.
    with machine.entering(node, "", machine.when, Certainty.DOUBTFUL):
        held = [
            (one, logic.both(when, inner)) for box, when in given for one, inner in memory.held_cases(box)
        ]
        for buffer, when in _with_contents(machine, held).items():
            ended = when if buffer.storage is Storage.STACK else logic.unless(when, buffer.live)
            machine.report(Fault(Rule.USE_AFTER_FREE, node, buffer, logic.both(machine.when, ended)))
    kept = _with_contents(
        machine, given + [(one, TRUE) for one in memory.cells if one.storage is Storage.GLOBAL]
    )
    logic.spend(len(memory.owned) // 16)
    for buffer in memory.owned:
        if buffer.live:
            is_own = pool_of(machine, buffer.site) != 0
            spared = (
                kept.get(buffer, FALSE) if keeps_pooled or is_own or buffer.storage is Storage.HEAP else FALSE
            )
            if is_own and Rule.LIFO_ORDER not in machine.setting.ignored:
                returned = logic.both(logic.both(machine.when, buffer.live), spared)
                machine.report(Fault(Rule.LIFO_ORDER, node, buffer, returned))
            leak(machine, node, buffer, logic.unless(logic.both(machine.when, buffer.live), spared))
