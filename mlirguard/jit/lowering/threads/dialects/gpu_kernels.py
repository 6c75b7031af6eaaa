"""A launch becomes a parallel loop over its blocks. A block's threads are a team if they ever meet."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Op, Type, Value, children, ir, walk
from mlirguard.ir.structure import body, operand_groups
from mlirguard.ir.symbols import has_body, symbol_name, symbols
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards.sites import BUFFER_MARK
from mlirguard.jit.lowering.threads import regions
from mlirguard.jit.lowering.threads.dialects.gpu_threads import MEETINGS, REWRITES, Thread
from mlirguard.jit.lowering.threads.regions import constant_of, replace
from mlirguard.jit.lowering.threads.teams import Teams
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role
from mlirguard.ops.dialects.gpu import is_workgroup_memory, subgroup_size

_DEEPEST_CALLS = 16
_IDS_AND_SIZES = 12
_GIVE_BUFFERS = ("memref.get_global", "memref.alloc", "memref.alloca")


class Kernels:
    def __init__(self, teams: Teams) -> None:
        self._teams, self._module = teams, teams.calls.module
        self._symbols = symbols(self._module)
        self.lanes = subgroup_size(self._module.operation)
        self.depends_on_lanes = False

    def launch(self, op: Op) -> None:
        self._inline_calls(op, self._symbols)
        self._run(
            op, op, _IDS_AND_SIZES, lambda thread: [*thread.block, *thread.ids, *thread.grid, *thread.sizes]
        )

    def launch_function(self, op: Op) -> None:
        outer, name = op.attributes["kernel"].value
        holder = self._symbols[outer]
        inner = children(body(holder)) if len(holder.regions) else ()
        own = {symbol_name(one): one for one in inner if "sym_name" in one.attributes}
        if name not in own or own[name].name != "gpu.func":
            raise refusal(op, "launches a kernel that is already lowered for a target")
        kernel, operands = own[name].clone().operation, operand_groups(op)[11]
        self._inline_calls(kernel, own)
        self._bring_out_symbols(kernel, outer, own)
        self._run(op, kernel, len(operands), lambda _: list(operands))
        kernel.erase()

    def drop_device_functions(self, entry: str) -> None:
        """Each call of one from a kernel has been inlined."""
        graph = CallGraph(symbols(self._module))
        for name in graph.functions.keys() - set(graph.reachable([entry])):
            graph.functions[name].erase()

    def _inline_calls(self, kernel: Op, known: dict[str, Op]) -> None:
        """A function may ask for its thread's ids, and each kernel has those as values of its own."""
        for _ in range(_DEEPEST_CALLS):
            named = (
                (op, known.get(ops.symbol_of(op) or "")) for op in walk(kernel) if ops.role(op) is Role.CALL
            )
            found = [(op, callee) for op, callee in named if callee is not None and has_body(callee)]
            if not found:
                return
            for op, callee in found:
                with b.at(op):
                    replace(op, regions.copy_here(callee, list(op.operands)))
        raise refusal(kernel, "runs a kernel with recursive calls")

    def _bring_out_symbols(self, kernel: Op, module: str, own: dict[str, Op]) -> None:
        for op in walk(kernel):
            if (name := ops.symbol_of(op)) not in own or name is None:
                continue
            outside = name if ops.role(own[name]) is Role.FUNCTION else f"{module}.{name}"
            if outside not in self._symbols:
                copy = self._symbols[outside] = (
                    own[name].clone(ir.InsertionPoint(self._module.body)).operation
                )
                copy.attributes["sym_name"] = ir.StringAttr.get(outside)
            op.attributes[ops.facts(op.name).symbol or ""] = ir.FlatSymbolRefAttr.get(outside)

    def _run(self, launch: Op, kernel: Op, leading: int, arguments: Callable[[Thread], list[Value]]) -> None:
        """The kernel's block takes `leading` values from `arguments`, and then its attributions."""
        groups = operand_groups(launch)
        if groups[7] or groups[-1]:
            raise refusal(launch, "has clusters or a stream of its own, which cannot be simulated")
        grid, sizes = ([regions.as_index(group[0]) for group in groups[i : i + 3]] for i in (1, 4))
        attributions = [argument.type for argument in list(body(kernel).arguments)[leading:]]
        counted = kernel.attributes.get("workgroup_attributions")
        shared_count = counted.value if counted is not None else 0
        shared = self._shared_memory(kernel)
        own_ops = [op for op in walk(kernel) if op.name in REWRITES]

        def each_block(block: list[Value]) -> None:
            workgroup = _attributed("workgroup", attributions[:shared_count])
            for makers in shared.values():
                is_dynamic = not makers[0].result.type.has_static_shape
                size = (
                    [regions.as_index(groups[10][0]) if groups[10] else b.constant(0)] if is_dynamic else []
                )
                with makers[0].location:
                    buffer = _stack_buffer(makers[0].result.type, size)
                for maker in makers:
                    replace(maker, [buffer])

            def each_thread(ids: list[Value]) -> None:
                thread = Thread(self._teams, _padded(block), _padded(ids), grid, sizes, self.lanes)
                private = _attributed("private", attributions[shared_count:])
                regions.move_here(kernel.regions[0], [*arguments(thread), *workgroup, *private])
                for op in reversed(own_ops):
                    with b.at(op):
                        replace(op, REWRITES[op.name](thread, op))
                self.depends_on_lanes |= thread.has_asked_for_lanes

            if any(op.name in MEETINGS for op in own_ops):
                self._teams.run(launch, _used(sizes), lambda: each_thread(self._ids(sizes)))
            else:
                _for_each("thread", _used(sizes), each_thread)

        _for_each("block", _used(grid), each_block)

    def _ids(self, sizes: list[Value]) -> list[Value]:
        number, ids = self._teams.ask("thread_number"), []
        for size in sizes:
            ids.append(b.binary("arith.remui", number, size))
            number = b.binary("arith.divui", number, size)
        return ids

    def _shared_memory(self, kernel: Op) -> dict[object, list[Op]]:
        """The other ops that give workgroup memory, by the buffer. It lasts as long as its block."""
        found: dict[object, list[Op]] = {}
        for op in walk(kernel):
            if op.name == "gpu.dynamic_shared_memory":
                found.setdefault(op.name, []).append(op)
            elif op.name in _GIVE_BUFFERS and is_workgroup_memory(op.result.type):
                if not op.result.type.has_static_shape:
                    raise refusal(op, "allocates workgroup memory of a dynamic size")
                found.setdefault(ops.symbol_of(op) or op, []).append(op)
            elif op.name == "memref.dealloc" and is_workgroup_memory(op.operands[0].type):
                op.erase()
        return found


def _stack_buffer(type_: Type, sizes: Sequence[Value] = (), **marks: Attribute) -> Value:
    return b.value("memref.alloca", sizes, type_, operandSegmentSizes=b.segments(len(sizes), 0), **marks)


def _attributed(kind: str, types: list[Type]) -> list[Value]:
    names = (ir.StringAttr.get(f"{kind} buffer {position}") for position in range(len(types)))
    return [_stack_buffer(type_, (), **{BUFFER_MARK: name}) for type_, name in zip(types, names, strict=True)]


def _used(sizes: list[Value]) -> list[Value]:
    """Without the last dimensions, where those are 1."""
    return _used(sizes[:-1]) if len(sizes) > 1 and constant_of(sizes[-1]) == 1 else sizes


def _padded(ids: list[Value]) -> list[Value]:
    return ids + [b.constant(0)] * (3 - len(ids))


def _for_each(noun: str, sizes: list[Value], each: Callable[[list[Value]], None]) -> None:
    regions.parallel_loop([[0] * len(sizes), sizes, [1] * len(sizes)], each, noun)
