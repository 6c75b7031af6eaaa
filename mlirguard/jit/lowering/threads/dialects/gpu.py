"""The host's side of the gpu dialect. An op with a token becomes an async task."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, Value, ir, walk
from mlirguard.ir.structure import SEGMENTS, defined_values, operand_groups
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.jit.lowering.threads.dialects.gpu_kernels import Kernels
from mlirguard.jit.lowering.threads.regions import replace
from mlirguard.jit.lowering.threads.teams import Teams

_OWN_TOKEN, _TOKEN = "!gpu.async.token", "!async.token"


def simulate(teams: Teams, entry: str) -> int | None:
    """Gives the size of a subgroup, if anything depends on it."""
    module, kernels = teams.calls.module, Kernels(teams)
    work: dict[str, Callable[[Op], object]] = {
        "gpu.launch": kernels.launch,
        "gpu.launch_func": kernels.launch_function,
        "gpu.memcpy": lambda op: b.create("memref.copy", _others(op)[::-1]),
        "gpu.memset": _memset,
        "gpu.dealloc": lambda op: b.create("memref.dealloc", _others(op)),
        **dict.fromkeys(("gpu.alloc", "gpu.wait", "gpu.set_default_device"), lambda op: None),
        **dict.fromkeys(("gpu.host_register", "gpu.host_unregister"), lambda op: None),
    }
    _retype_tokens(module)
    for op in [op for op in walk(module.operation) if op.name in work]:
        with b.at(op):
            if op.name in ("gpu.alloc", "gpu.memcpy", "gpu.memset", "gpu.dealloc"):
                teams.calls.sites.remember(op)
            results = [_alloc(op)] if op.name == "gpu.alloc" else []
            results += _after_dependencies(op, work[op.name])
        replace(op, results)
    kernels.drop_device_functions(entry)
    return kernels.lanes if kernels.depends_on_lanes else None


def _retype_tokens(module: Module) -> None:
    def retyped(type_: Type) -> Type:
        return b.type_(str(type_).replace(_OWN_TOKEN, _TOKEN))

    inside = walk(module.operation)
    values = [value for op in inside for value in defined_values(op)]
    changed = {
        type_: retyped(type_) for type_ in {value.type for value in values} if _OWN_TOKEN in str(type_)
    }
    for value in values if changed else ():
        value.set_type(changed.get(value.type, value.type))
    for op in inside if changed else ():
        if _OWN_TOKEN in str(op.attributes.get("function_type")):
            op.attributes["function_type"] = ir.TypeAttr.get(retyped(op.attributes["function_type"].value))


def _dependencies(op: Op) -> list[Value]:
    if SEGMENTS in op.attributes:
        return list(operand_groups(op)[0])
    return [operand for operand in op.operands if operand.type == b.type_(_TOKEN)]


def _others(op: Op) -> list[Value]:
    return list(op.operands)[len(_dependencies(op)) :]


def _after_dependencies(op: Op, work: Callable[[Op], object]) -> list[Value]:
    """Gives the token, if the op has one."""
    tokens, token = _dependencies(op), b.type_(_TOKEN)
    if not any(result.type == token for result in op.results):
        for dependency in tokens:
            b.create("async.await", [dependency])
        work(op)
        return []
    task = ir.Operation.create(
        "async.execute", [token], tokens, {SEGMENTS: b.segments(len(tokens), 0)}, regions=1
    )
    with ir.InsertionPoint(task.regions[0].blocks.append()):
        end = b.create("async.yield")
    with ir.InsertionPoint(end):
        work(op)
    return [task.result]


def _alloc(op: Op) -> Value:
    _, sizes, symbols = operand_groups(op)
    attributes = {SEGMENTS: b.segments(len(sizes), len(symbols)), HEAP_MARK: ir.UnitAttr.get()}
    return b.value("memref.alloc", [*sizes, *symbols], op.results[0].type, **attributes)


def _memset(op: Op) -> None:
    target, content = _others(op)
    b.nest(b.sizes_of(target), lambda indices: b.store(content, target, indices))
