"""What the text of the source says about its own races."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Module, Op, Value, children, ir, walk
from mlirguard.ir.locations import locate
from mlirguard.ir.structure import body, producer
from mlirguard.ops import Role
from mlirguard.results import Location

_MOST_STEPS = 8


def writes_where_inputs_say(module: Module) -> bool:
    """Whether parallel code writes at indices that come from the arguments, as a scatter does."""
    return any(
        isinstance(operand.type, ir.IndexType) and _comes_from_inputs(operand)
        for loop in walk(module.operation)
        if ops.facts(loop.name).is_unordered or ops.role(loop) is Role.STRUCTURED
        for op in walk(loop)
        if ops.role(op) is Role.VIEW or ops.facts(op.name).writes(op)
        for operand in op.operands
    )


def _comes_from_inputs(value: Value, steps: int = _MOST_STEPS) -> bool:
    if (maker := producer(value)) is None:
        owner = ir.BlockArgument(value).owner.owner.operation
        return ops.role(owner) in (Role.FUNCTION, Role.STRUCTURED)
    if ops.role(maker) in (Role.SCALAR, Role.SELECT):
        return steps > 0 and any(_comes_from_inputs(operand, steps - 1) for operand in maker.operands)
    return ops.role(maker) in (Role.LOAD, Role.ATOMIC)


def repeating_writers(module: Module) -> set[Location | None]:
    """The linalg ops whose parallel iterations share elements, but all write the same value to each."""
    return {locate(op) for op in walk(module.operation) if ops.role(op) is Role.STRUCTURED and _repeats(op)}


def _repeats(op: Op) -> bool:
    facts, maps = ops.facts(op.name), indexing_maps(op)
    loops = [{loop for result in each.mentioned for loop in result} for each in maps]
    *inside, last = children(body(op))
    arguments, outputs = list(body(op).arguments), facts.writes(op)
    answers = []
    for position, yielded in zip(outputs, last.operands, strict=True):
        if idle := set(facts.parallel_dimensions(op)) - set(maps[position].plain):
            varying = {one for i, one in enumerate(arguments) if i in outputs or loops[i] & idle}
            for inner in inside:
                counts = "dim" in inner.attributes and inner.attributes["dim"].value in idle
                if counts or len(inner.regions) or not varying.isdisjoint(inner.operands):
                    varying.update(inner.results)
            answers.append(yielded not in varying and not idle & loops[position])
    return bool(answers) and all(answers)
