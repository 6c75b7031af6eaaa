"""Raw pointers, which are followed as far as the buffer that they point into."""

from __future__ import annotations

from mlirguard.lifetimes import addresses, ownership
from mlirguard.lifetimes.dialects.table import transfer
from mlirguard.lifetimes.domain.values import UNTRACKED, Storage, gather
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Kind, Node
from mlirguard.ops import Role


@transfer("llvm.inttoptr")
def int_to_pointer(machine: Machine, node: Node) -> None:
    logic, address = machine.logic, node.operands[0]
    found = addresses.pointees(machine, machine.cases(address))
    if rest := logic.any_of(found.values()) ^ 1:
        unknown = (when for (one, _), when in machine.cases(address).items() if one)
        if logic.both(logic.both(rest, machine.when), logic.any_of(unknown)):
            machine.give_up(node, "makes a pointer from an integer that cannot be traced to one buffer")
        found = gather(logic, [*found.items(), (UNTRACKED, rest)])
    machine.values[node.results[0]] = found


@transfer("builtin.unrealized_conversion_cast", "llvm.insertvalue")
def repack(machine: Machine, node: Node) -> None:
    """Between a memref, its descriptor and its pointers: all stand for the one buffer."""
    program = machine.program
    values = [*node.operands, *node.results]
    if len(values) == 2 and all(program.kinds[v] is Kind.INTEGER and program.widths[v] == 64 for v in values):
        # A partial lowering leaves these between index and i64.
        machine.set_cases(node.results[0], machine.cases(node.operands[0]))
        return
    machine.forget(node.results)
    ownership.doubt_pointers(machine, node)
    sources = [machine.cases(value) for value in program.references(node.operands)]
    tracked = [cases for cases in sources if set(cases) != {UNTRACKED}]
    results = program.references(node.results)
    if tracked and (not results or any(cases != tracked[0] for cases in tracked)):
        buffers = ownership.buffers_behind(machine, node.operands)
        ownership.lose_sight(machine, node, buffers, "turns a buffer into something that cannot be followed")
    elif tracked:
        machine.bind(results, [tracked[0]] * len(results))


@transfer("llvm.alloca")
def alloca(machine: Machine, node: Node) -> None:
    if node.function is machine.program.entries[0] and node.parent is None:
        # It lasts as long as all that is checked.
        machine.forget(node.results)
    else:
        ownership.allocate(machine, node, node.results[0], Storage.STACK)


@transfer("llvm.mlir.addressof", Role.FUNCTION_REFERENCE)
def untracked(machine: Machine, node: Node) -> None:
    machine.forget(node.results)
