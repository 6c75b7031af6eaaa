"""Teams of logical threads. Each runs a function of its own, on the values that its region captured."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.ir.editing import copy_op
from mlirguard.ir.structure import uses_of
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.dialects.pointers import size_of
from mlirguard.jit.guards.kernels import used_values
from mlirguard.jit.lowering.threads.regions import as_index
from mlirguard.runtime import Meeting, Slot


class Teams:
    def __init__(self, runtime: Calls) -> None:
        self.calls = runtime
        # The function of each team.
        self.functions: list[str] = []

    def run(self, op: Op, sizes: Sequence[b.Index], body: Callable[[], object]) -> None:
        """Write a team that runs what `body` writes."""
        name = f"mlirguard.team.{len(self.functions)}"
        self.functions.append(name)
        with ir.InsertionPoint(self.calls.module.body):
            function = b.declare(name, [], [])
        block = function.regions[0].blocks.append()
        with ir.InsertionPoint(block):
            end = b.create("func.return")
        with ir.InsertionPoint(end):
            body()
        constants, captured = used_values(function)
        inner: dict[Value, Value] = {value: block.add_argument(value.type, op.location) for value in captured}
        function.attributes["function_type"] = ir.TypeAttr.get(
            ir.FunctionType.get([v.type for v in captured], [])
        )
        with ir.InsertionPoint.at_block_begin(block):
            for constant in constants:
                copy_op(constant, inner)
        inside = set(walk(function))
        for outer, own in inner.items():
            for use in uses_of(outer):
                if use.op in inside:
                    use.op.operands[use.position] = own
        # It stands for the whole team until `bind`.
        b.call(name, captured)
        self.calls.checked("run_team", self.calls.sites.describe(op, text="thread"), [len(sizes), *sizes])

    def ask(self, name: str) -> Value:
        return as_index(self.calls.plain(name))

    def meet(self, op: Op, kind: Meeting, first: b.Index, count: b.Index, shown_bytes: int = 0) -> None:
        site = self.calls.sites.describe(op, op_name=op.name)
        self.calls.checked("meet", site, [kind, first, count, shown_bytes])

    def barrier(self, op: Op) -> None:
        self.meet(op, Meeting.BARRIER, 0, self.ask("team_size"))

    def bind(self) -> None:
        """Once all is in the LLVM dialect, any arguments can be packed for the runtime to hand on."""
        names = set(self.functions)
        for op in walk(self.calls.module.operation) if names else ():
            if ops.role(op) is ops.Role.CALL and (name := ops.symbol_of(op)) in names:
                with b.at(op):
                    self._hand_over(op, f"{name}.start")
                    self._define_start(op, f"{name}.start")

    def _hand_over(self, call: Op, start: str) -> None:
        packed = b.value("llvm.mlir.poison", (), _struct_for(call))
        for position, operand in enumerate(call.operands):
            place = ir.DenseI64ArrayAttr.get([position])
            packed = b.value("llvm.insertvalue", [packed, operand], packed.type, position=place)
        target = calls.slot(Slot.DATA)
        b.create("llvm.store", [packed, target], alignment=b.attribute("1 : i64"))
        address = b.value("llvm.mlir.addressof", (), target.type, global_name=ir.FlatSymbolRefAttr.get(start))
        self.calls.plain("set_body", [address, size_of(packed.type)])

    def _define_start(self, call: Op, name: str) -> None:
        """The call moves in there."""
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "function_type": b.attribute("!llvm.func<void (ptr)>"),
            "linkage": b.attribute("#llvm.linkage<internal>"),
        }
        place = ir.InsertionPoint(self.calls.module.body)
        function = ir.Operation.create("llvm.func", attributes=attributes, regions=1, ip=place)
        block = function.regions[0].blocks.append(b.type_("!llvm.ptr"))
        with ir.InsertionPoint(block):
            packed = b.value(
                "llvm.load", [block.arguments[0]], _struct_for(call), alignment=b.attribute("1 : i64")
            )
            for position, operand in enumerate(call.operands):
                field = ir.DenseI64ArrayAttr.get([position])
                call.operands[position] = b.value("llvm.extractvalue", [packed], operand.type, position=field)
            call.move_before(b.create("llvm.return"))


def _struct_for(call: Op) -> ir.Type:
    return b.type_(f"!llvm.struct<({', '.join(str(operand.type) for operand in call.operands)})>")
