"""What ops do with their operands. The bindings cannot be asked, so these are tables."""

from __future__ import annotations

from collections.abc import Iterator

from mlirguard.model.program import Block, Node, Program, exits, split

# What an attribute or a type holds in place of a size, stride or offset that only a run knows.
DYNAMIC = -(1 << 63)

ALLOCATIONS = frozenset({"memref.alloc", "bufferization.clone", "memref.realloc"})
FREES = frozenset({"memref.dealloc", "bufferization.dealloc", "memref.realloc"})

# The first result is the first operand, with every element at the same indices.
WHOLE_VIEWS = frozenset(
    {
        "memref.cast",
        "memref.assume_alignment",
        "memref.memory_space_cast",
        "bufferization.to_tensor",
        "bufferization.to_buffer",
        "tensor.cast",
    }
)
# The first result lies in the buffer of the first operand.
PARTIAL_VIEWS = frozenset(
    {
        "memref.subview",
        "memref.view",
        "memref.reinterpret_cast",
        "memref.reshape",
        "memref.collapse_shape",
        "memref.expand_shape",
        "memref.transpose",
        "memref.extract_strided_metadata",
        "vector.type_cast",
        "tensor.extract_slice",
        "tensor.collapse_shape",
        "tensor.expand_shape",
        "ptr.to_ptr",
        "ptr.from_ptr",
        "ptr.ptr_add",
        "llvm.getelementptr",
        "llvm.bitcast",
        "llvm.addrspacecast",
        "llvm.extractvalue",
    }
)
SELECTS = frozenset({"arith.select", "llvm.select"})
NOT_RETURNING = ("abort", "exit", "_exit")
LOADS = frozenset({"memref.load", "affine.load"})
STORES = frozenset({"memref.store", "affine.store"})

# Ops that write through one operand, by its position.
_WRITTEN = {
    "memref.store": 1,
    "memref.copy": 1,
    "memref.atomic_rmw": 1,
    "memref.generic_atomic_rmw": 0,
    "affine.store": 1,
    "affine.vector_store": 1,
    "vector.store": 1,
    "vector.transfer_write": 1,
    "bufferization.materialize_in_destination": 1,
    "llvm.store": 1,
    "linalg.softmax": 1,
}
_READ_ONLY = LOADS | {"vector.load", "vector.transfer_read", "vector.maskedload", "affine.vector_load"}
_BRANCHES_WITH_CONDITION = ("cf.cond_br", "llvm.cond_br", "cf.switch", "llvm.switch")


def written_operands(node: Node) -> tuple[int, ...]:
    """The operands that the op is known to write through, unless it is masked or empty."""
    if node.name in _WRITTEN:
        return (node.operands[_WRITTEN[node.name]],)
    if node.name.startswith(("linalg.", "tm_tensor.")) and node.attribute("operandSegmentSizes") is not None:
        return node.segments()[1]
    return ()


def possibly_written_operands(node: Node) -> tuple[int, ...]:
    return () if node.name in _READ_ONLY else written_operands(node) or node.operands


def call_arguments(node: Node) -> tuple[int, ...]:
    return node.operands[1:] if node.name == "func.call_indirect" else node.operands


def branch_operands(node: Node) -> list[tuple[Block, tuple[int, ...]]]:
    """Each successor of a branch, with the values for its arguments."""
    forwarded = node.operands[1:] if node.name in _BRANCHES_WITH_CONDITION else node.operands
    sizes = [len(block.arguments) for block in node.successors]
    if sum(sizes) != len(forwarded):
        return [(block, ()) for block in node.successors]
    return list(zip(node.successors, split(forwarded, sizes), strict=True))


def initial_values(loop: Node) -> tuple[int, ...]:
    """The operands that a loop starts its results from."""
    return loop.operands[len(loop.operands) - len(loop.results) :]


def forwarded_values(node: Node) -> Iterator[tuple[int, int]]:
    """Pairs (from, to) of the values that control flow hands on unchanged. Calls are left out."""
    for block, values in branch_operands(node) if node.successors else ():
        yield from zip(values, block.arguments, strict=False)
    if node.name in ("scf.for", "affine.for", "scf.forall"):
        carried = node.body.arguments[len(node.body.arguments) - len(node.results) :]
        for sources in (initial_values(node), node.body.nodes[-1].operands):
            yield from zip(sources, carried, strict=False)
            yield from zip(sources, node.results, strict=False)
    elif node.name == "scf.while":
        before, after = node.regions[0][0], node.regions[1][0]
        for sources in (node.operands, after.nodes[-1].operands):
            yield from zip(sources, before.arguments, strict=True)
        for targets in (after.arguments, node.results):
            yield from zip(before.nodes[-1].operands[1:], targets, strict=True)
    elif not node.name.startswith(("linalg.", "tensor.", "tm_tensor.")):
        for region in node.regions:
            for terminator in exits(region):
                yield from zip(terminator.operands, node.results, strict=False)


def tensor_destinations(program: Program, node: Node) -> list[tuple[int, int]]:
    """Pairs (operand, result) of tensors that may share a buffer once the op is bufferized in place."""
    pairs = []
    unused = program.references(node.operands)
    for result in reversed(program.references(node.results)):
        alike = [value for value in unused if program.type_of(value) == program.type_of(result)]
        if alike:
            unused.remove(alike[-1])
            pairs.append((alike[-1], result))
    return pairs
