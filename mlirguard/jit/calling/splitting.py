"""Moves the kernels into a module of their own.

LLVM's level holds for a whole module, and even a function that is marked to be left alone then gets the
slow register allocator. For the long entry of a model, that is most of the time.
"""

from __future__ import annotations

from collections.abc import Collection

from mlirguard import ops
from mlirguard.ir.bindings import Module, children, ir, run_passes
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.symbols import symbols
from mlirguard.ops import Role

# A shorter entry costs less than starting LLVM twice.
_LONG_ENTRY = 2000


def split_off(module: Module, entry: str, kernels: Collection[str]) -> Module | None:
    """Leaves their declarations. None, and no change, if it does not pay or the two would share state."""
    found = symbols(module)
    kernels = [name for name in kernels if name in found]
    if not kernels or sum(len(block.operations) for block in found[entry].regions[0].blocks) < _LONG_ENTRY:
        return None
    apart = ir.Module.create(module.operation.location)
    for name, op in found.items():
        if name != entry:
            apart.body.append(copy := op.clone(ip=False).operation)
            copy.attributes["sym_visibility"] = ir.StringAttr.get("private", module.context)
            if name in kernels:
                del copy.attributes["sym_visibility"]
                copy.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<external>", module.context)
                # Else LLVM optimises it again inside the wrapper that the engine adds.
                copy.attributes["no_inline"] = ir.UnitAttr.get(module.context)
    run_passes(apart, "symbol-dce")
    if any(
        ops.role(op) is not Role.FUNCTION and "constant" not in op.attributes for op in children(apart.body)
    ):
        return None
    for name, kernel in symbols(apart).items():
        if name in kernels:
            place = ir.InsertionPoint(found[name])
            ir.Operation.create(kernel.name, [], [], attributes_of(kernel), [], 1, kernel.location, place)
            found[name].erase()
    return apart
