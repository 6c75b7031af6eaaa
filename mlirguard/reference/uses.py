"""Whether a function only reads a tensor or a memref, so that it needs no copy."""

from __future__ import annotations

from mlirguard.reference.program import Routine

# Ops that only read their first operand.
_READERS = frozenset(
    {
        "affine.load",
        "affine.vector_load",
        "bufferization.clone",
        "memref.copy",
        "memref.dim",
        "memref.load",
        "memref.rank",
        "tensor.dim",
        "tensor.extract",
        "vector.gather",
        "vector.load",
        "vector.maskedload",
        "vector.transfer_read",
    }
)
# Ops whose result is their first operand, seen another way.
_VIEWS = frozenset(
    {
        "bufferization.to_tensor",
        "memref.assume_alignment",
        "memref.cast",
        "memref.collapse_shape",
        "memref.expand_shape",
        "memref.reinterpret_cast",
        "memref.subview",
        "memref.transpose",
        "tensor.cast",
        "tensor.collapse_shape",
        "tensor.expand_shape",
        "tensor.extract_slice",
    }
)


def is_only_read(function: Routine, slot: int) -> bool:
    """False if unsure."""
    pending, seen = [(function, slot)], set()
    while pending:
        function, slot = place = pending.pop()
        if place in seen:
            continue
        seen.add(place)
        for user, position in function.users.get(slot, ()):
            if user.name == "func.call":
                if (callee := user.callee) is not None:
                    pending.append((callee, callee.blocks[0].arguments[position]))
            elif user.name in _VIEWS and position == 0:
                pending.append((function, user.results[0]))
            elif user.name.startswith("linalg.") and user.regions:
                if position >= len(user.operands) - len(user.body.yielded):
                    return False
            elif user.name not in _READERS or position != 0:
                return False
    return True
