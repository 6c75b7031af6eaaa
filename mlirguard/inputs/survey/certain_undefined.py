"""Proves, where it can, that a source's undefined behaviour happens whatever the arguments."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.inputs.survey.content_flow import reads_contents
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.structure import body, producer
from mlirguard.ir.types import is_memref
from mlirguard.model.scope import Scope, constant_number, is_direct_call, is_shaped
from mlirguard.ops import Role


def is_inevitable(scope: Scope, fault: UndefinedBehaviour) -> bool:
    """True only if the arguments decide neither whether the faulty op runs nor whether it faults."""
    if not any(list(argument.uses) for argument in scope.arguments):
        return True
    suspects, proof = _suspects(scope, fault), _Proof(scope)
    if not suspects or not all(proof.always_runs(op) and proof.faults_alike(op, fault) for op in suspects):
        return False
    if fault.kind in ("out-of-bounds", "assertion") or not any(
        is_memref(v.type) for v in suspects[0].operands
    ):
        return True
    # Whether a buffer is alive depends on all that ran before.
    return all(proof.always_runs(op) and not _selects_buffer(op) for op in scope.ops if _touches_buffer(op))


def is_always_out_of_bounds(scope: Scope, fault: UndefinedBehaviour) -> bool:
    """Whether the faulty op has a constant index that no size admits."""

    def has_negative_index(op: Op) -> bool:
        facts = ops.facts(op.name)
        if facts.indexed is None or facts.has_affine_indices or facts.is_masked:
            return False
        container, *rest = list(op.operands)[facts.indexed :]
        return any((constant_number(index) or 0) < 0 for index in rest[: container.type.rank])

    suspects = _suspects(scope, fault)
    return fault.kind == "out-of-bounds" and bool(suspects) and all(map(has_negative_index, suspects))


def _suspects(scope: Scope, fault: UndefinedBehaviour) -> list[Op]:
    return [op for op in scope.ops if fault.location is not None and locate(op) == fault.location]


def _touches_buffer(op: Op) -> bool:
    return any(is_memref(value.type) for value in (*op.operands, *op.results))


def _selects_buffer(op: Op) -> bool:
    return ops.role(op) is Role.SELECT or (ops.role(op) is Role.FREE and len(op.operands) > 1)


def _reaches_outside(op: Op) -> bool:
    return _touches_buffer(op) or ops.role(op) in (Role.CALL, Role.UNKNOWN) or ops.symbol_of(op) is not None


def _is_sized_by_frames(op: Op) -> bool:
    """Whether its operands' sizes and indices give its results' sizes, and no contents and no region do."""
    means, facts = meaning(op), ops.facts(op.name)
    return means.moves and not means.picks_by_contents and facts.role is not Role.LOAD and not facts.leaves


class _Proof:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._known: dict[Value, bool] = {}

    def always_runs(self, op: Op, callers: frozenset[Op] = frozenset()) -> bool:
        """Whether `op` runs equally often on all arguments."""
        parent = op.parent
        if any(len(region.blocks) > 1 for region in parent.regions):
            return False
        if ops.role(parent) is Role.FUNCTION:
            calls = self._scope.callers[parent]
            return parent not in callers and all(
                is_direct_call(call) and self.always_runs(call, callers | {parent}) for call in calls
            )
        return self._runs_alike(parent) and self.always_runs(parent, callers)

    def faults_alike(self, op: Op, fault: UndefinedBehaviour) -> bool:
        operands, means = list(op.operands), meaning(op)
        if means.divisor == 1 and fault.kind not in ("signed-overflow", "undefined-dividend"):
            return self._is_fixed(operands[1])
        if ops.role(op) is Role.STORE and ops.facts(op.name).indexed == 1:
            operands = operands[1:]
        elif not means.moves or means.picks_by_contents:
            return all(map(self._is_fixed, operands))
        return all(map(self._is_fixed_frame, operands))

    def _runs_alike(self, op: Op) -> bool:
        facts = ops.facts(op.name)
        if facts.ranges is not None:
            bounds = (bound for span in facts.ranges(op) for bound in (span.lower, span.upper, span.step))
            return all(self._is_fixed(op.operands[n]) for bound in bounds for n in bound.positions)
        if facts.role is Role.CHOICE:
            return all(map(self._is_fixed, op.operands))
        return facts.role not in (Role.LOOP, Role.UNKNOWN) and all(map(self._is_fixed_frame, op.operands))

    def _is_fixed_frame(self, value: Value) -> bool:
        """For an operand of which only the size matters, or an index or a mask."""
        if is_shaped(value) and not isinstance(value.type, ir.VectorType):
            return self._has_fixed_shape(value)
        return isinstance(value.type, ir.FloatType) or self._is_fixed(value)

    def _has_fixed_shape(self, value: Value) -> bool:
        if value.type.has_static_shape:
            return True
        op = producer(value)
        return op is not None and _is_sized_by_frames(op) and all(map(self._is_fixed_frame, op.operands))

    def _is_fixed(self, value: Value) -> bool:
        if value not in self._known:
            self._known[value] = False
            try:
                self._known[value] = self._derive(value)
            except RecursionError:
                return False
        return self._known[value]

    def _is_fixed_argument(self, value: ir.BlockArgument) -> bool:
        parent, number = value.owner.owner.operation, value.arg_number
        if (
            ops.role(parent) is Role.FUNCTION
            and parent != self._scope.function
            and value.owner == body(parent)
        ):
            calls = self._scope.callers[parent]
            return all(is_direct_call(call) and self._is_fixed(call.operands[number]) for call in calls)
        ranges = ops.facts(parent.name).ranges
        return ranges is not None and number < len(ranges(parent)) and self._runs_alike(parent)

    def _derive(self, value: Value) -> bool:
        op = producer(value)
        if op is None:
            return self._is_fixed_argument(ir.BlockArgument(value))
        if not reads_contents(op):
            return all(map(self._is_fixed_frame, op.operands))
        if ops.role(op) is Role.POSITION and ops.role(op.parent) is Role.STRUCTURED and not len(op.operands):
            return self._runs_alike(op.parent)
        inside = walk(op)
        if any(map(_reaches_outside, inside)):
            return False
        made = {r for inner in inside for r in inner.results}
        made |= {
            a for inner in inside for region in inner.regions for b in region.blocks for a in b.arguments
        }
        return all(self._is_fixed(v) for inner in inside for v in inner.operands if v not in made)
