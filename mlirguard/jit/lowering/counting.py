"""Makes the compiled code note each block that it enters."""

from __future__ import annotations

import ctypes
import functools
import mmap

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, ir, walk
from mlirguard.ir.structure import body, terminator
from mlirguard.jit.guards.calls import pointer_to
from mlirguard.model.blocks import optional_blocks
from mlirguard.model.scope import Scope

# A block's mark is an op that no pass drops and no guard takes for an access, with this attribute.
_NUMBER = "mlirguard.block"


class BlockCounter:
    """Its flags lie in memory that the children share, so they add up over all runs."""

    def __init__(self, module: Module, entry: str) -> None:
        # Handles to ops die with their module.
        self._module, self._entry = module, entry
        self.scope = Scope(module, entry)
        self.blocks = optional_blocks(self.scope)
        self._flags = mmap.mmap(-1, len(self.blocks) + 1)
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._flags))
        # Those of programs with the same blocks.
        self.twins: list[BlockCounter] = []

    @property
    def entered(self) -> list[bool]:
        """For each of `blocks`."""
        return list(map(any, zip(self._flags[:-1], *(twin.entered for twin in self.twins), strict=True)))

    def mark(self, copy: Module) -> None:
        """Do this before any other step changes the copy."""
        found = optional_blocks(Scope(copy, self._entry)) if self.blocks else []
        for number, (owner, region, block, _) in enumerate(found):
            if block is None:
                block = owner.regions[region].blocks.append()
                block.append(terminator(body(owner)).clone(ip=False))
            with ir.InsertionPoint.at_block_begin(block):
                mark = b.create("llvm.intr.stacksave", (), [b.type_("!llvm.ptr")])
            mark.attributes[_NUMBER] = b.attribute(f"{number} : i64")

    def lower_marks(self, copy: Module) -> None:
        """Do this after the guards are in place."""
        for mark in [op for op in walk(copy.operation) if _NUMBER in op.attributes] if self.blocks else []:
            raise_flag = functools.partial(_raise_flag, self._address + mark.attributes[_NUMBER].value)
            if _is_plain_loop(loop := mark.parent):
                # A store in the body would keep LLVM from vectorizing it.
                with b.at(loop):
                    b.branch(b.compare("slt", loop.operands[0], loop.operands[1]), raise_flag)
            else:
                with b.at(mark):
                    raise_flag()
            mark.erase()


def _raise_flag(address: int) -> None:
    b.create("llvm.store", [b.constant(1, "i8"), pointer_to(address)])


def _is_plain_loop(op: Op) -> bool:
    """One counter goes from operand 0 to operand 1."""
    ranges = ops.facts(op.name).ranges
    spans = ranges(op) if ranges else ()
    return [(span.lower, span.upper, span.signed) for span in spans] == [
        (ops.Bound.operand(0), ops.Bound.operand(1), True)
    ]
