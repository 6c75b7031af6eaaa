"""Runs one function of a module on NumPy arrays."""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mlirguard import ops
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import USUAL, Arithmetic, Circumstances, Evaluation, Output, Overlap
from mlirguard.ir.locations import from_mlir, locate
from mlirguard.ir.symbols import signature
from mlirguard.ir.types import Array
from mlirguard.model.program import Node, Program
from mlirguard.ops import Role
from mlirguard.ops.scaling import at_vscale
from mlirguard.reference.algebra import Algebra
from mlirguard.reference.audit import Audit
from mlirguard.reference.checks import Divergent
from mlirguard.reference.control import MAX_CALL_DEPTH, call
from mlirguard.reference.dialects import printing
from mlirguard.reference.fast.lanes import all_fit_lanes
from mlirguard.reference.listening import Listener
from mlirguard.reference.loading import Loader
from mlirguard.reference.machine import Machine
from mlirguard.reference.memory import MemRef, borrowing, holding
from mlirguard.reference.overlaps import aliases_of, sharing
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.registry import SEMANTICS, load_all_dialects
from mlirguard.reference.stepping import Stepper, can_step
from mlirguard.reference.uses import is_only_read
from mlirguard.reference.values.integers import wrapped
from mlirguard.reference.values.partial import Datum, Partial, compact, converted, data_of
from mlirguard.reference.values.types import ValueType, decode_type
from mlirguard.results import GapKind, Location
from mlirguard.support.errors import InputError, Unsupported

DEFAULT_MAX_BYTES = 8 << 30
_DEFAULT_ARITHMETIC = Arithmetic()
_PYTHON_FRAMES_A_CALL = 12
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def covered_ops() -> list[str]:
    """The names of the ops that the reference can run."""
    load_all_dialects()
    return sorted(SEMANTICS)


class Reference:
    """The meaning of the function `entry`. No one array that it makes is larger than `max_bytes`.

    Without `fast`, all is run by its plain loops, which are the definition that the fast paths must meet.
    With an `algebra`, arguments may be of its dtype, and outputs are.
    """

    def __init__(
        self,
        module: Module,
        entry: str,
        max_bytes: int = DEFAULT_MAX_BYTES,
        fast: bool = True,
        audit: Audit | None = None,
        algebra: Algebra | None = None,
    ) -> None:
        # Handles to ops die with their module.
        self._module, program = module, Program(module, [entry])
        self._machine, function = Machine(program, max_bytes, fast), program.entries[0]
        self._machine.audit, self._machine.algebra = audit, algebra
        with _room():
            loader = Loader(self._machine, function)
        self._body, self._slots = loader.entry, function.parameters
        results = [decode_type(type_) for type_ in signature(function.op).results]
        # Faults of the arguments and results are reported at the function.
        call_site = Node(function.op, f"@{entry}", ops.facts(function.op.name), (), (), None, function)
        self._node = Instruction(
            self._body, call_site, Semantics(None), loader.types(self._slots, function), results
        )
        for type_ in (*self._node.operand_types, *results):
            if type_.dtype.hasobject:
                raise self._node.unsupported(
                    f"@{entry} takes or returns {type_.mlir}, which no array can stand for"
                )
        self.argument_dtypes = [type_.dtype for type_ in self._node.operand_types]
        self._result_locations = self._locate_results()
        self._scaled = functools.cache(
            lambda vscale: Reference(at_vscale(module, vscale), entry, max_bytes, fast, audit, algebra)
        )

    def __call__(
        self,
        arguments: Sequence[Array],
        arithmetic: Arithmetic = _DEFAULT_ARITHMETIC,
        listener: Listener | None = None,
        circumstances: Circumstances = USUAL,
    ) -> Evaluation:
        earlier, overlap, vscale = circumstances
        if vscale != 1:
            scaled: Reference = self._scaled(vscale)
            scaled._machine.audit = self._machine.audit
            return scaled(arguments, arithmetic, listener, circumstances._replace(vscale=1))
        if len(arguments) != len(self._slots):
            raise InputError(f"{self._node.name} takes {len(self._slots)} arguments, not {len(arguments)}")
        self._machine.reset(arithmetic, listener)
        try:
            with np.errstate(all="ignore"), _room():
                if earlier is not None:
                    self._evaluate(earlier.arguments)
                    self._machine.start_next_call(arithmetic, listener)
                return self._evaluate(arguments, overlap)
        finally:
            self._machine.reset(Arithmetic())

    def stepper(self, arguments: Sequence[Array]) -> Stepper | None:
        """None for a function with branches or buffers."""
        if not can_step(self._body):
            return None
        return Stepper(self._body.blocks[0], [self._argument(*each) for each in enumerate(arguments)])

    def audited(self, audit: Audit) -> Reference:
        """Later runs report to `audit`, in place of the one that this was made with."""
        self._machine.audit = audit
        return self

    def fits_lanes(self) -> bool:
        """Whether the function only computes with scalars, so that `in_lanes` can run it."""
        types = (*self._node.operand_types, *self._node.result_types)
        is_plain = len(self._body.blocks) == 1 and all(type_.kind == "scalar" for type_ in types)
        return is_plain and all_fit_lanes(self._body.nodes)

    def in_lanes(self, columns: Sequence[Array]) -> list[Output]:
        """The results of one call for each element of `columns`, which broadcast."""
        types, machine = self._node.operand_types, self._machine
        passed = [
            wrapped(x, t) if t.is_narrow_integer else x[()] for x, t in zip(columns, types, strict=True)
        ]
        machine.reset(Arithmetic())
        machine.in_lanes = True
        try:
            with np.errstate(all="ignore"), _room():
                results = call(self._node, self._body, passed)
        except Divergent:
            raise Unsupported("the calls take different paths") from None
        finally:
            machine.in_lanes = False
        pairs = enumerate(zip(results, self._node.result_types, strict=True))
        return [self._output("result", index, value, type_, None) for index, (value, type_) in pairs]

    def _evaluate(self, arguments: Sequence[Array], overlap: Overlap | None = None) -> Evaluation:
        machine, node = self._machine, self._node
        passed = [self._argument(index, np.asarray(array)) for index, array in enumerate(arguments)]
        for index, shared in sharing(node, arguments, overlap).items() if overlap else ():
            passed[index] = shared
        results = call(node, self._body, list(passed))
        outputs = [
            self._output("result", index, value, node.result_types[index], self._result_locations[index])
            for index, value in enumerate(results)
        ]
        outputs = [replace(each, aliases=aliases_of(each.index, results, passed)) for each in outputs]
        for index, type_ in enumerate(node.operand_types):
            if type_.kind == "memref":
                place = from_mlir(node.mlir.regions[0].blocks[0].arguments[index].location)
                outputs.append(self._output("argument", index, passed[index], type_, place))
        for index, (op, value) in enumerate(printing.chunks(machine.printed)):
            outputs.append(_output("printed", index, value, locate(op.op)))
        reads = list(machine.uninitialized_reads.values())
        return Evaluation(outputs, machine.longest_sum, reads, "".join(machine.printed.pieces), machine.work)

    def _argument(self, index: int, array: Array) -> Datum:
        type_, slot = self._node.operand_types[index], self._slots[index]
        shape = array.shape[: array.ndim - len(type_.element_shape)]
        is_foreign = self._machine.algebra is not None and array.dtype == self._machine.algebra.dtype
        if (array.dtype != type_.dtype and not is_foreign) or not type_.admits(shape):
            raise InputError(
                f"argument {index} is {type_.mlir}, but is given {array.dtype}{list(array.shape)}"
            )
        if slot not in self._body.users:
            return array
        if type_.is_narrow_integer and not is_foreign:
            array = wrapped(array, type_)
        if type_.kind != "memref":
            return array[()] if type_.kind == "scalar" else np.broadcast_to(array, array.shape)
        make = borrowing if is_only_read(self._body, slot) else holding
        return make(self._node, type_, array, "argument")

    def _output(
        self,
        kind: Literal["result", "argument"],
        index: int,
        value: Datum,
        type_: ValueType,
        place: Location | None,
    ) -> Output:
        if type(value) is MemRef:
            value.require_live(self._node)
            value = value.peek()
        return _output(kind, index, converted(value, self._machine.held(type_)), place)

    def _locate_results(self) -> list[Location | None]:
        makers = {slot: node for node in self._body.nodes for slot in node.results}
        returns = [node for node in self._body.nodes if node.facts.role is Role.RETURN]
        if len(returns) != 1:
            return [self._node.location] * len(self._node.result_types)
        return [makers.get(slot, returns[0]).location for slot in returns[0].operands]


def _output(
    kind: Literal["result", "argument", "printed"], index: int, value: Datum, place: Location | None
) -> Output:
    mask = None
    if type(value) is Partial and (marked := compact(value.mask) != 0).any():
        mask = np.broadcast_to(marked, value.shape)
    return Output(kind, index, np.asarray(data_of(value)), mask, place)


@contextlib.contextmanager
def _room() -> Iterator[None]:
    """Let Python recurse as deeply as calls may nest, and not rescan a large program for garbage."""
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, MAX_CALL_DEPTH * _PYTHON_FRAMES_A_CALL))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    except RecursionError:
        raise Unsupported(
            "calls or regions are nested too deeply: endless recursion?", GapKind.LIMIT
        ) from None
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
