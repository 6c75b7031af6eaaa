"""Sets up the bindings. The rest of the project takes them from here."""

from __future__ import annotations

import functools
import io
from collections.abc import Iterator
from typing import TypeAlias

from torch_mlir import ir
from torch_mlir._mlir_libs import _mlir
from torch_mlir.passmanager import PassManager

from mlirguard.ir.bindings import weights
from mlirguard.ir.bindings.dense import admit_complex_elements
from mlirguard.ir.bindings.identity import hash_ops_by_identity
from mlirguard.ir.bindings.names import spell_stray_bytes

__all__ = ["PassManager", "context", "ir"]

# The major version of the MLIR in the wheel.
MLIR_VERSION = 24

hash_ops_by_identity()
spell_stray_bytes()
# Otherwise the first op of each dialect that Python touches imports that dialect's op classes,
# which costs more than a small check.
_mlir.globals.dialect_search_modules = []

# Their types are in stubs/.
Module: TypeAlias = ir.Module
Op: TypeAlias = ir.Operation
Region: TypeAlias = ir.Region
Block: TypeAlias = ir.Block
Value: TypeAlias = ir.Value
Type: TypeAlias = ir.Type
Attribute: TypeAlias = ir.Attribute


@functools.cache
def context() -> ir.Context:
    """The one context of this process. It is single-threaded, which makes forking safe."""
    created = ir.Context()
    created.allow_unregistered_dialects = True
    admit_complex_elements(created)
    return created


@functools.cache
def load_torch_dialects() -> None:
    """Register the torch, tm_tensor and StableHLO dialects and their passes."""
    from torch_mlir._mlir_libs import _stablehlo, _torchMlir

    _torchMlir.register_dialect(context())
    _stablehlo.register_dialect(context())
    _stablehlo.register_stablehlo_passes()
    # tm_tensor and chlo load only as the dependencies of a pass.
    run_passes(
        ir.Module.parse("", context()), "func.func(convert-torch-to-tmtensor,convert-torch-to-stablehlo)"
    )


def run_passes(module: Module, passes: str) -> None:
    """Run a comma-separated list of passes on `module`, in this process. Raises `ir.MLIRError`."""
    PassManager.parse(f"builtin.module({passes})", context()).run(module.operation)


def apply_schedule(module: Module, schedule: Module) -> None:
    """Run the first named sequence of a transform module on `module`."""
    from torch_mlir._mlir_libs import _mlirTransformInterpreter

    sequence = schedule.body.operations[0]
    _mlirTransformInterpreter.apply_named_sequence(module.operation, sequence, schedule.operation)


def indexing_maps(op: Op) -> list[ir.AffineMap] | None:
    """The map of each operand of a structured linalg op, named or generic. None for any other op."""
    from torch_mlir._mlir_libs import _mlirDialectsLinalg

    found = _mlirDialectsLinalg.get_indexing_maps(op)
    return None if found is None else [attribute.value for attribute in found]


def to_bytes(module: Module | Op) -> bytes:
    """Bytecode, with locations: the form in which a module crosses between our processes."""
    buffer = io.BytesIO()
    with weights.left_out(module.operation):
        module.operation.write_bytecode(buffer)
    return buffer.getvalue()


def from_bytes(data: bytes) -> Module:
    module = ir.Module.parse(data, context())
    weights.fill_in(module.operation)
    return module


def clone(module: Module) -> Module:
    """Not by way of bytecode, which would load each `dense_resource` again under a new name."""
    return as_module(module.operation)


def as_module(op: Op) -> Module:
    """A copy of a `builtin.module` op, nested or not."""
    body = op.regions[0].blocks[0]
    if any(len(child.results) for child in children(body)):
        # Top-level ops that use each other's values can only be copied together.
        return from_bytes(to_bytes(op))
    try:
        names = list(op.attributes)
    except RuntimeError:
        # An attribute's name is not UTF-8.
        return from_bytes(to_bytes(op))
    copy = ir.Module.create(op.location)
    for name in names:
        copy.operation.attributes[name] = op.attributes[name]
    for child in children(body):
        copy.body.append(child.clone(ip=False))
    return copy


def walk(root: Op) -> list[Op]:
    """`root` and every op inside it, parents first, as plain `Operation`s."""
    found: list[Op] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: Op) -> ir.WalkResult:
        found.append(op)
        return advance

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def children(block: Block) -> Iterator[Op]:
    """The ops of a block as plain `Operation`s, whose `name` is always the op's own."""
    return (view.operation for view in block.operations)
