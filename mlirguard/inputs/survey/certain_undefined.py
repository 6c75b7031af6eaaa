"""Proves, where it can, that a source's undefined behaviour happens whatever the arguments."""

from __future__ import annotations

from mlirguard.inputs.survey.content_flow import is_container_op, reads_contents
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.types import is_memref
from mlirguard.model.scope import Scope, body, is_shaped, producer

_LOOPS = frozenset({"scf.for", "affine.for", "scf.forall", "scf.parallel", "affine.parallel"})
_BRANCHES = frozenset({"scf.if", "affine.if", "scf.index_switch"})
_BY_ZERO_ONLY = ("arith.div", "arith.rem", "arith.ceildiv", "arith.floordiv", "index.div", "index.rem")


def is_inevitable(scope: Scope, fault: UndefinedBehaviour) -> bool:
    """True only if the arguments decide neither whether the faulty op runs nor whether it faults."""
    if not any(list(argument.uses) for argument in scope.arguments):
        return True
    suspects = [op for op in scope.ops if fault.location is not None and locate(op) == fault.location]
    proof = _Proof(scope)
    if not suspects or not all(proof.always_runs(op) and proof.faults_alike(op, fault) for op in suspects):
        return False
    if fault.kind in ("out-of-bounds", "assertion") or not any(
        is_memref(v.type) for v in suspects[0].operands
    ):
        return True
    # Whether a buffer is alive depends on all that ran before.
    return all(proof.always_runs(op) and not _selects_buffer(op) for op in scope.ops if _touches_buffer(op))


def _touches_buffer(op: Op) -> bool:
    return any(is_memref(value.type) for value in (*op.operands, *op.results))


def _selects_buffer(op: Op) -> bool:
    return op.name in ("arith.select", "bufferization.dealloc")


class _Proof:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._known: dict[Value, bool] = {}

    def always_runs(self, op: Op, callers: frozenset[Op] = frozenset()) -> bool:
        """Whether `op` runs equally often on all arguments."""
        parent = op.parent
        if any(len(region.blocks) > 1 for region in parent.regions):
            return False
        if parent.name == "func.func":
            calls = self._scope.callers[parent]
            return parent not in callers and all(
                call.name == "func.call" and self.always_runs(call, callers | {parent}) for call in calls
            )
        return self._runs_alike(parent) and self.always_runs(parent, callers)

    def faults_alike(self, op: Op, fault: UndefinedBehaviour) -> bool:
        operands = list(op.operands)
        if op.name.startswith(_BY_ZERO_ONLY) and "overflow" not in fault.kind:
            return self._is_fixed(operands[1])
        if op.name.endswith((".store", "tensor.insert", "_store", ".transfer_write")):
            operands = operands[1:]
        elif not is_container_op(op) or op.name.endswith((".gather", ".scatter", ".reshape")):
            return all(map(self._is_fixed, operands))
        return all(map(self._is_fixed_frame, operands))

    def _runs_alike(self, op: Op) -> bool:
        if op.name in _LOOPS:
            bounds = list(op.operands)[: len(op.operands) - len(op.results)]
            return all(map(self._is_fixed, bounds))
        if op.name in _BRANCHES:
            return all(map(self._is_fixed, op.operands))
        return op.name != "scf.while" and all(map(self._is_fixed_frame, op.operands))

    def _is_fixed_frame(self, value: Value) -> bool:
        """For an operand of which only the size matters, or an index or a mask."""
        if is_shaped(value) and not isinstance(value.type, ir.VectorType):
            return self._has_fixed_shape(value)
        return isinstance(value.type, ir.FloatType) or self._is_fixed(value)

    def _has_fixed_shape(self, value: Value) -> bool:
        if value.type.has_static_shape:
            return True
        op = producer(value)
        return op is not None and is_container_op(op) and all(map(self._is_fixed_frame, op.operands))

    def _is_fixed(self, value: Value) -> bool:
        if value not in self._known:
            self._known[value] = False
            try:
                self._known[value] = self._derive(value)
            except RecursionError:
                return False
        return self._known[value]

    def _derive(self, value: Value) -> bool:
        op = producer(value)
        if op is None:
            parent = value.owner.owner.operation
            if parent.name == "func.func" and parent != self._scope.function and value.owner == body(parent):
                calls = self._scope.callers[parent]
                return all(
                    c.name == "func.call" and self._is_fixed(c.operands[value.arg_number]) for c in calls
                )
            is_counter = parent.name in _LOOPS and value.arg_number < len(value.owner.arguments) - len(
                parent.results
            )
            return is_counter and self._runs_alike(parent)
        if not reads_contents(op) or op.name == "linalg.index":
            return all(
                map(self._is_fixed_frame, op.parent.operands if op.name == "linalg.index" else op.operands)
            )
        inside = walk(op)
        if any(_touches_buffer(inner) or inner.name.startswith(("func.", "ml_program.")) for inner in inside):
            return False
        made = {r for inner in inside for r in inner.results}
        made |= {
            a for inner in inside for region in inner.regions for b in region.blocks for a in b.arguments
        }
        return all(self._is_fixed(v) for inner in inside for v in inner.operands if v not in made)
