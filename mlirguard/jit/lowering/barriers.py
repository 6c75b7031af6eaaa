"""Keeps MLIR from folding a module's arithmetic, which every conversion and pattern driver would do.

Some folds are wrong, and only the user's passes are on trial. So a value that goes from one computation
to another passes through an op that MLIR does not know, until both are in the LLVM dialect.
"""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, ir, walk
from mlirguard.ir.structure import uses_of
from mlirguard.ops import Role

_BARRIER = "mlirguard.barrier"
_ROLES = (Role.CONSTANT, Role.SCALAR, Role.SELECT, Role.POSITION, Role.REARRANGE, Role.COMPUTE)
_COMPUTATIONS = {name for name in ops.names(*_ROLES) if ops.dialect_of(name) not in ("affine", "llvm")}


def add_barriers(module: Module) -> None:
    for op in walk(module.operation):
        if op.name not in _COMPUTATIONS:
            continue
        # With these flags, the result would depend on how hard MLIR and LLVM try.
        if "fastmath" in op.attributes:
            op.attributes["fastmath"] = b.attribute("#arith.fastmath<none>")
        # The verifier allows no unknown op in the body of an atomic update.
        for result in () if ops.role(op.parent) is Role.ATOMIC else op.results:
            if uses := [use for use in uses_of(result) if use.op.name in _COMPUTATIONS]:
                with ir.InsertionPoint.after(op), op.location:
                    hidden = b.value(_BARRIER, [result], result.type)
                for use in uses:
                    use.op.operands[use.position] = hidden


def remove_barriers(module: Module) -> None:
    for op in walk(module.operation):
        if op.name == _BARRIER:
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()
