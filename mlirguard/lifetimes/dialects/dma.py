"""Transfers that go on after the op that starts them. The wait that ends one uses its buffers."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from mlirguard.ir.affine import decode_map
from mlirguard.lifetimes import ownership
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE
from mlirguard.lifetimes.domain.memory import Contents
from mlirguard.lifetimes.domain.values import UNTRACKED, Buffer, Cases, Storage
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node

# Holds the buffers of each transfer in flight, as a memref might, so that loops carry them along.
_IN_FLIGHT = Buffer(Storage.UNTRACKED, -1, None, 0)
# Its position among the memrefs of a start, after the source and the target.
_TAG = 2


@transfer("memref.dma_start", "affine.dma_start")
def start(machine: Machine, node: Node) -> None:
    ownership.access(machine, node)
    if machine.detached:
        machine.give_up(node, "starts a transfer inside a recursive call")
    _give_up_if_in_flight(machine, node, "starts again before it is known to have ended")
    for key, operand in _cells(machine, node):
        machine.memory.write(_IN_FLIGHT, key, machine.cases(operand), machine.when)


@transfer("memref.dma_wait", "affine.dma_wait")
def wait(machine: Machine, node: Node) -> None:
    logic, tags = machine.logic, machine.cases(node.operands[0])
    ownership.access(machine, node)
    if machine.detached:
        machine.give_up(node, "waits for a transfer inside a recursive call")
    for started in _starts(machine):
        if not _same_element(machine, started, node):
            continue
        cells = list(_cells(machine, started))
        awaited = _in_flight(machine, cells[_TAG][0]).items()
        same = logic.any_of(logic.both(when, tags.get(tag, FALSE)) for tag, when in awaited)
        with machine.entering(node, "", logic.both(machine.when, same)):
            for key, operand in cells if machine.when else ():
                ownership.use(machine, node, operand, _in_flight(machine, key))
                if operand in started.written() and machine.relevance.follows_contents(operand):
                    ownership.scribble(machine, node, _in_flight(machine, key))
                machine.memory.write(_IN_FLIGHT, key, {Contents.INITIAL: TRUE}, machine.when)


def note_unfinished(machine: Machine) -> None:
    """The entry returns."""
    for started in _starts(machine):
        _give_up_if_in_flight(machine, started, "is not known to end before its buffers do")


def _give_up_if_in_flight(machine: Machine, started: Node, reason: str) -> None:
    for key, _ in _cells(machine, started):
        for buffer, when in _in_flight(machine, key).items():
            if buffer.storage in ownership.MORTAL:
                with machine.entering(started, "", machine.logic.both(machine.when, when)):
                    machine.give_up(started, reason)


def _starts(machine: Machine) -> dict[Node, int]:
    """Each op that starts a transfer, with a number."""
    cache = machine.setting.cache
    if _IN_FLIGHT not in cache:
        cache[_IN_FLIGHT] = {
            node: i for i, node in enumerate(machine.program.nodes) if node.facts.is_deferred
        }
    starts: dict[Node, int] = cache[_IN_FLIGHT]
    return starts


def _cells(machine: Machine, started: Node) -> Iterator[tuple[Hashable, int]]:
    for position, operand in enumerate(machine.program.references(started.operands)):
        yield (_starts(machine)[started], position), operand


def _in_flight(machine: Machine, key: Hashable) -> Cases:
    cases = machine.memory.read(_IN_FLIGHT, key).items()
    return {buffer: when for buffer, when in cases if isinstance(buffer, Buffer) and buffer is not UNTRACKED}


def _same_element(machine: Machine, started: Node, waiting: Node) -> bool:
    """Whether the two surely name the same element, if their tags lie in the same buffer."""
    (first, is_fixed), (second, _) = _tag_element(machine, started, _TAG), _tag_element(machine, waiting, 0)
    if first != second or is_fixed:
        return first == second
    # A value is the same number in both only within one run of their block.
    regions = waiting.parent.regions if waiting.parent else [waiting.function.blocks]
    nodes = next(block.nodes for region in regions for block in region if waiting in block.nodes)
    return started in nodes[: nodes.index(waiting)]


def _tag_element(machine: Machine, node: Node, position: int) -> tuple[Hashable, bool]:
    """How an op names its tag's element, and whether that is the same in every run."""
    program = machine.program
    place = [i for i, value in enumerate(node.operands) if program.references([value])][position]
    tag, tag_map = node.operands[place], node.attribute("tag_map")
    count = program.type_of(tag).rank if tag_map is None else decode_map(tag_map).inputs
    names: list[Hashable] = [tag] if machine.setting.flow.is_displaced(tag) else []
    for index in node.operands[place + 1 : place + 1 + count]:
        names.append(index if (literal := program.literal(index)) is None else literal)
    return (tag_map, *names), not any(isinstance(name, int) for name in names)
