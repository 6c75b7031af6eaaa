"""Enough of the llvm dialect to print a constant string, and to audit the flags of arithmetic.

A pointer is the bytes behind it.
"""

from __future__ import annotations

import functools

from mlirguard.ir.bindings import ir
from mlirguard.reference.checks import claim, defined, integer
from mlirguard.reference.dialects import arith  # noqa: F401 (enters the ops that these are like)
from mlirguard.reference.dialects.cf import poison, require_static
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.registry import IN_AUDITS, SEMANTICS, executes, terminators
from mlirguard.reference.values.attributes import named_constant, python_value
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import Datum

terminators("llvm.return")
executes("llvm.mlir.undef", "llvm.mlir.poison", lanes=True, check=require_static)(poison)

_IN_ARITH = """add=addi sub=subi mul=muli sdiv=divsi udiv=divui srem=remsi urem=remui and=andi or=ori xor=xori
    shl=shli ashr=shrsi lshr=shrui icmp=cmpi select=select sext=extsi zext=extui trunc=trunci sitofp=sitofp
    uitofp=uitofp fadd=addf fsub=subf fmul=mulf fdiv=divf frem=remf fneg=negf fcmp=cmpf fpext=extf
    fptrunc=truncf intr.smax=maxsi intr.smin=minsi intr.umax=maxui intr.umin=minui intr.maximum=maximumf
    intr.minimum=minimumf"""
for _own, _like in (pair.split("=") for pair in _IN_ARITH.split()):
    IN_AUDITS[f"llvm.{_own}"] = SEMANTICS[f"arith.{_like}"]


def assume(op: Instruction, condition: Datum, *_: Datum) -> None:
    claim(op, defined(op, condition, "a condition"), "assertion", "assumes what is false")


IN_AUDITS["llvm.intr.assume"] = Semantics(lambda op: functools.partial(assume, op))

# How getelementptr marks an index that is an operand.
_DYNAMIC_INDEX = -(1 << 31)


def _string(op: Instruction) -> bytes:
    symbol = op.machine.program.symbols[op.attribute("global_name")]
    value = symbol.attributes.get("value")
    if isinstance(value, ir.StringAttr):
        return bytes(value.value_bytes)
    if isinstance(value, ir.DenseIntElementsAttr) and str(value.type.element_type) == "i8":
        return bytes(python_value(value, symbol).tobytes())
    raise op.unsupported(f"the reference cannot run {op}, which is not the address of a string")


@executes("llvm.mlir.addressof", check=_string)
def addressof(op: Instruction) -> bytes:
    return op.cached(_string)


@executes("llvm.getelementptr")
def getelementptr(op: Instruction, base: Datum, *dynamic: Datum) -> Datum:
    given = iter(dynamic)
    *outer, last = [
        integer(op, next(given)) if i == _DYNAMIC_INDEX else i for i in op.attribute("rawConstantIndices")
    ]
    is_byte = str(op.attribute("elem_type")).endswith("x i8>" if outer else "i8")
    if not isinstance(base, bytes) or any(outer) or last < 0 or (last and not is_byte):
        raise op.unsupported(f"the reference cannot run {op}, which does not point into a string")
    return base[last:]


def _constant(op: Instruction) -> Datum:
    value = named_constant(op.mlir, "value")
    return wrapped(value, op.type) if op.type.dtype.kind in "biu" else value.astype(op.type.dtype)


@executes("llvm.mlir.constant", lanes=True, check=_constant)
def constant(op: Instruction) -> Datum:
    return op.cached(_constant)
