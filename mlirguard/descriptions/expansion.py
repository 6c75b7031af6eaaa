"""Replaces one op by the text that its description gives."""

from __future__ import annotations

import re

from mlirguard import ops
from mlirguard.descriptions.boundary import Boundary
from mlirguard.descriptions.own_op import REGION, OwnOp
from mlirguard.descriptions.registry import Expansion
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, Value, children, context, ir, walk
from mlirguard.ir.editing import copy_op
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.ir.structure import body, terminator
from mlirguard.ir.types import is_memref, is_tensor
from mlirguard.support.errors import Unsupported

_RETURN = re.compile(r"(?:\A|\n)\s*return\b([^:\n]*)(?::(.*))?\s*\Z")


def expand(op: Op, expansion: Expansion, boundary: Boundary) -> None:
    """Raises Unsupported, and leaves `op` as it is, if its description does not cover it."""
    own = OwnOp(op, boundary)
    try:
        text = expansion(own)
    except Unsupported:
        raise
    except Exception as error:
        raise Unsupported(f"its description raised {type(error).__name__}: {error}") from None
    if not isinstance(text, str):
        raise Unsupported("its description does not cover this form of it")
    scratch = _parsed(own, text)
    function = next(children(scratch.body))
    if len(terminator(body(function)).operands) != len(op.results):
        raise Unsupported("its description returns another number of results")
    try:
        _cast_results(terminator(body(function)), own.result_types)
    except ir.MLIRError as error:
        raise Unsupported(f"its description returns another type: {_complaint(error)}") from None
    _splice(function, own)


def _parsed(own: OwnOp, text: str) -> Module:
    """As a function of the operands, which ends in an op that holds the results."""
    end = _RETURN.search(text)
    values, types = (end[1], end[2] or ", ".join(map(str, own.result_types))) if end else ("", "")
    lines = [
        f"func.func @expansion({', '.join(f'{value}: {value.type}' for value in own.named)}) {{",
        text[: end.start()] if end else text,
        f'"mlirguard.results"({values}) : ({types}) -> ()\n}}',
        *(f"func.func private @{REGION}{number}{type_}" for number, type_ in own.called.items()),
    ]
    try:
        return ir.Module.parse("\n".join(lines), context())
    except ir.MLIRError as error:
        raise Unsupported(f"its description is not valid MLIR here: {_complaint(error)}") from None


def _complaint(error: ir.MLIRError) -> str:
    return "; ".join(note.message for note in diagnostics_of(error)[:1])


def _cast_results(end: Op, types: list[Type]) -> None:
    for position, (value, wanted) in enumerate(zip(end.operands, types, strict=True)):
        if value.type == wanted:
            continue
        if not (is_tensor(wanted) or is_memref(wanted)):
            raise Unsupported(f"its description returns a {value.type} for a {wanted}")
        with b.at(end):
            cast = b.create("tensor.cast" if is_tensor(wanted) else "memref.cast", [value], [wanted])
        cast.verify()
        end.operands[position] = cast.result


def _splice(function: Op, own: OwnOp) -> None:
    op, inside = own.mlir, walk(function)[1:]
    for inner in inside:
        inner.location = op.location
    for parameter, operand in zip(body(function).arguments, own.named, strict=True):
        parameter.replace_all_uses_with(operand.mlir)
    calls = [inner for inner in inside if (ops.symbol_of(inner) or "").startswith(REGION)]
    *written, end = children(body(function))
    for inner in written:
        inner.move_before(op)
    for call in calls:
        _inline(call, op, int(call.attributes["callee"].value.removeprefix(REGION)))
    for result, value in zip(op.results, end.operands, strict=True):
        result.replace_all_uses_with(value)
    end.erase()
    op.erase()


def _inline(call: Op, owner: Op, region: int) -> None:
    block = body(owner, region)
    mapping: dict[Value, Value] = dict(zip(block.arguments, call.operands, strict=True))
    *inside, end = children(block)
    with b.at(call):
        for op in inside:
            copy_op(op, mapping)
    for result, value in zip(call.results, end.operands, strict=True):
        result.replace_all_uses_with(mapping.get(value, value))
    call.erase()
