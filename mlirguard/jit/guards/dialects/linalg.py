"""A linalg op is checked once, from its operands' extents. The runtime itself does the commonest kinds."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.structure import producer
from mlirguard.jit.guards import calls, kernels
from mlirguard.jit.guards.state import Guarding
from mlirguard.jit.guards.structured import Operand, Row, Structured, read_structured
from mlirguard.runtime import Access, Number, Slot, Task
from mlirguard.support.records import dataclass

_NUMBERS = {"f32": Number.F32, "f64": Number.F64, "bf16": Number.BF16, "f16": Number.F16}


@dataclass
class _Plan:
    task: Task
    operands: list[Operand]
    numbers: tuple[int, int] = (0, 0)
    fill: Value | None = None


def lower(guarding: Guarding, op: Op) -> None:
    structured = read_structured(op)
    plan = _as_move(structured) or _as_contraction(structured)
    plan = plan or _Plan(Task.CHECK_ONLY, [operand for operand in structured.operands if operand.is_accessed])
    if plan.fill is not None:
        calls.write_slot(Slot.DATA, plan.fill)
    accesses = [(operand.value, operand.rows, operand.is_output) for operand in plan.operands]
    may_reorder = _write_call(guarding, op, [plan.task, *plan.numbers], structured.sizes(), accesses)
    if plan.task is not Task.CHECK_ONLY:
        return
    if kernels.is_worth_optimising(structured, guarding.eager):
        kernels.write_kernel_call(guarding, structured, may_reorder)
    else:
        kernels.write_plain(guarding, structured)


def write_copy(guarding: Guarding, op: Op, source: Value, target: Value) -> None:
    rank = source.type.rank
    rows = [[0] + [int(loop == dimension) for loop in range(rank)] for dimension in range(rank)]
    _write_call(
        guarding, op, [Task.COPY, 0, 0], b.sizes_of(source), [(source, rows, False), (target, rows, True)]
    )


def _write_call(
    guarding: Guarding,
    op: Op,
    task: Sequence[int],
    sizes: Sequence[b.Index],
    accesses: Sequence[tuple[Value, list[Row], bool]],
) -> Value:
    parallel = sum(1 << loop for loop in ops.facts(op.name).parallel_dimensions(op))
    parallel *= not guarding.watching.is_known_to_race(op)
    facts = [*task, parallel, len(sizes), *sizes, len(accesses)]
    for memref, rows, writes in accesses:
        facts += [Access.WRITE if writes else Access.READ, *calls.view_facts(memref)]
        facts += [number for row in rows for number in row]
    return guarding.calls.checked("structured", guarding.site(op, text="iteration"), facts)


def _operand_behind(structured: Structured, value: Value) -> Operand | None:
    return next((operand for operand in structured.operands if operand.argument == value), None)


def _as_move(structured: Structured) -> _Plan | None:
    """A copy, transpose, broadcast or fill: the body only passes a value on."""
    if structured.body or len(structured.yielded) != 1:
        return None
    (value,), output = structured.yielded, structured.operands[-1]
    source = _operand_behind(structured, value)
    if source is not None and source.is_memref:
        return _Plan(Task.COPY, [source, output]) if source is not output else None
    if not isinstance(value.type, ir.IntegerType | ir.FloatType | ir.IndexType | ir.ComplexType):
        return None
    return _Plan(Task.FILL, [output], fill=value if source is None else source.value)


def _made_by(value: Value, name: str) -> list[Value]:
    """The operands of the op that makes `value`, if it is a `name` that rounds in the usual way."""
    op = producer(value)
    return list(op.operands) if op and op.name == name and "roundingmode" not in op.attributes else []


def _as_contraction(structured: Structured) -> _Plan | None:
    """out + a * b, where a and b may first be widened to f32."""
    output, body = structured.operands[-1], structured.body
    if len(structured.yielded) != 1 or not 2 <= len(body) <= 4:
        return None
    terms = _made_by(structured.yielded[0], "arith.addf")
    if terms.count(output.argument) != 1:
        return None
    terms.remove(output.argument)
    factors = _made_by(terms[0], "arith.mulf")
    sources = [_operand_behind(structured, (_made_by(x, "arith.extf") or [x])[0]) for x in factors]
    inputs = [source for source in sources if source and source.is_memref and not source.is_output]
    if len(inputs) != 2 or any(op.name not in ("arith.addf", "arith.mulf", "arith.extf") for op in body):
        return None
    numbers = _numbers(inputs[0].argument.type, inputs[1].argument.type, output.argument.type)
    return numbers and _Plan(Task.CONTRACT, [*inputs, output], numbers)


def _numbers(left: Type, right: Type, result: Type) -> tuple[int, int] | None:
    given, made = _NUMBERS.get(str(left)), _NUMBERS.get(str(result))
    if left != right or given is None or made is None or (given is not made and made is not Number.F32):
        return None
    return given, made
