"""Assertions, divisions, calls, prints, and the iterations of parallel loops."""

from __future__ import annotations

import math
import re

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.types import dtype_of, element_type, is_memref, shape_of
from mlirguard.jit.guards import calls, races
from mlirguard.jit.guards.dialects import pointers
from mlirguard.jit.guards.dialects.lifetimes import enter_scope
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.jit.memrefs import bit_width
from mlirguard.ops.promises import flag_words
from mlirguard.runtime import Access, Slot

_PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}


def trap_if(guarding: Guarding, op: Op, condition: Value, message: str) -> None:
    if isinstance(condition.type, ir.VectorType):
        flat = ir.VectorType.get([math.prod(condition.type.shape)], b.type_("i1"))
        lanes = b.value("vector.shape_cast", [condition], flat)
        condition = b.value("vector.reduction", [lanes], b.type_("i1"), kind=b.attribute("#vector.kind<or>"))
    b.branch(condition, lambda: guarding.calls.checked("trap", guarding.site(op, text=message)))


def _assert(guarding: Guarding, op: Op) -> None:
    failed = b.binary("arith.xori", op.operands[0], b.constant(1, "i1"))
    trap_if(guarding, op, failed, f"an assertion failed: {op.attributes['msg'].value}")
    guarding.replace(op)


def _filled(like: Value, number: int) -> Value:
    return b.filled(like.type, b.attribute(f"{number} : {element_type(like.type)}"))


def _division(guarding: Guarding, op: Op) -> None:
    """Only some processors trap, and an optimiser assumes that none has to."""
    dividend, divisor = op.operands
    source = structure.producer(divisor)
    if source is not None and source.name == "arith.constant":
        known = source.attributes["value"]
        if isinstance(known, ir.IntegerAttr) and known.value > 0:
            return
    if not b.is_used(op.result):
        return
    trap_if(guarding, op, b.compare("eq", divisor, _filled(divisor, 0)), f"{op.name} divides by zero")
    if op.name.rstrip("i").endswith("s"):
        lowest = _filled(dividend, -(1 << bit_width(element_type(dividend.type)) - 1))
        is_lowest, negates = b.compare("eq", dividend, lowest), b.compare("eq", divisor, _filled(divisor, -1))
        if "rem" in op.name:
            # The remainder by -1 is defined, but x86 traps on it. That by 1 is the same.
            op.operands[1] = b.select(negates, _filled(divisor, 1), divisor)
        else:
            message = f"{op.name} overflows: it divides the lowest integer by -1"
            trap_if(guarding, op, b.binary("arith.andi", is_lowest, negates), message)


def _call(guarding: Guarding, op: Op) -> None:
    callee = ops.symbol_of(op)
    if callee in guarding.externals and callee.startswith("mlirguard_"):
        return
    if callee in guarding.externals and re.match("printMemref(?!Shape)", callee):
        for memref in op.operands:
            if is_memref(memref.type):
                site = guarding.site(op, op_name=f"@{callee}")
                guarding.calls.checked("check_view", site, [Access.READ, *calls.view_facts(memref)])
    guarding.calls.mark(guarding.site(op, op_name=f"the call of @{callee}" if callee else op.name))
    pointers.adopt(guarding, op)


def _print(guarding: Guarding, op: Op) -> None:
    if "stringLiteral" in op.attributes:
        text = op.attributes["stringLiteral"].value_bytes.decode(errors="replace")
    else:
        text = _PUNCTUATION[flag_words(op.attributes["punctuation"])[0]]
    type_, size = None, 0
    if len(op.operands):
        type_ = op.operands[0].type
        size = math.prod(n or 0 for n in shape_of(type_)) * dtype_of(type_).itemsize
        calls.write_slot(Slot.DATA, op.operands[0])
    guarding.calls.checked("print", guarding.site(op, type=type_, text=text), [size])
    guarding.replace(op)


def _has_own_allocas(guarding: Guarding, loop: Op) -> bool:
    """It has stack buffers, and cannot carry one from a trip to the next."""
    return loop in guarding.around_allocas and not any(is_memref(result.type) for result in loop.results)


def _parallel(guarding: Guarding, op: Op) -> None:
    races.watch_loop(guarding, op)
    body = structure.body(op)
    first, last = ir.InsertionPoint.at_block_begin(body), ir.InsertionPoint(structure.terminator(body))
    if op not in guarding.around_prints:
        _make_reversible(guarding, op, first)
    if op in guarding.around_frees or op in guarding.around_allocations:
        with first:
            guarding.calls.plain("enter_iteration")
        with last:
            guarding.calls.checked("leave_iteration", guarding.site(op))
    if _has_own_allocas(guarding, op):
        with ir.InsertionPoint.at_block_begin(body):
            leave = enter_scope(guarding)
        with last:
            leave(op)


def _frame_each_iteration(guarding: Guarding, op: Op) -> None:
    """The stack buffers of a trip die with it, but stock lowering does not reuse their memory."""
    if _has_own_allocas(guarding, op):
        with ir.InsertionPoint.at_block_begin(structure.body(op)):
            mark = guarding.calls.plain("enter_frame")
        with ir.InsertionPoint(structure.terminator(structure.body(op))):
            guarding.calls.checked("leave_frame", guarding.site(op), fixed=[mark])


def _make_reversible(guarding: Guarding, op: Op, first: ir.InsertionPoint) -> None:
    guarding.has_reversible_loops = True
    backward = b.value("arith.trunci", [guarding.calls.plain("reversed")], b.type_("i1"))
    counters = list(structure.body(op).arguments)
    for position, counter in enumerate(counters):
        lower, upper, step = (op.operands[part * len(counters) + position] for part in range(3))
        span = b.binary("arith.subi", b.binary("arith.subi", upper, lower), 1)
        trips = b.binary("arith.divsi", span, b.binary("arith.maxsi", step, 1))
        ends = b.binary("arith.addi", b.binary("arith.addi", lower, lower), b.times(trips, step))
        uses = structure.uses_of(counter)
        with first:
            chosen = b.select(backward, b.binary("arith.subi", ends, counter), counter)
        for user, number in uses:
            user.operands[number] = chosen


_DIVISIONS = ("divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs")

GUARDS: dict[str, Guard] = {
    "cf.assert": _assert,
    "func.call": _call,
    "func.call_indirect": _call,
    "llvm.call": _call,
    "vector.print": _print,
    "scf.for": _frame_each_iteration,
    "scf.parallel": _parallel,
    **{f"arith.{name}i": _division for name in _DIVISIONS},
    **{f"index.{name}": _division for name in _DIVISIONS},
}
