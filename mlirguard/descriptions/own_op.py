"""What a description is shown of an op."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mlirguard.descriptions.boundary import Boundary
from mlirguard.ir.bindings import Op, Type, Value, context, ir
from mlirguard.ir.structure import SEGMENTS, body, numbers, split, terminator
from mlirguard.support.errors import Unsupported

REGION = "region"


@dataclass(frozen=True)
class Operand:
    """A value. In an f-string it gives its name."""

    mlir: Value
    name: str

    @property
    def type(self) -> Type:
        return self.mlir.type

    @property
    def constant(self) -> int | float | None:
        # It loads ml_dtypes, which a static check does without.
        from mlirguard.model.scope import constant_number

        return constant_number(self.mlir)

    def __str__(self) -> str:
        return self.name


class OwnOp:
    def __init__(self, op: Op, boundary: Boundary) -> None:
        self.mlir, self.name, self._boundary = op, op.name, boundary
        # Every value that the text may name.
        self.named: list[Operand] = []
        # The type of each region that the text runs.
        self.called: dict[int, str] = {}
        self.operands = [self._name(value) for value in op.operands]
        self.result_types = list(op.results.types)

    @property
    def segments(self) -> list[tuple[Operand, ...]]:
        """The operands, in the groups that `operandSegmentSizes` gives."""
        return split(self.operands, numbers(self.mlir, SEGMENTS))

    def attribute(self, name: str, default: Any = None) -> Any:
        from mlirguard.reference.values.attributes import python_value

        attributes = self.mlir.attributes
        return python_value(attributes[name], self.mlir) if name in attributes else default

    def region(self, *arguments: object, number: int = 0) -> str:
        """The text of an op that runs a region on `arguments`, and gives what the region yields."""
        if len(self.mlir.regions[number].blocks) != 1:
            raise Unsupported("only a region of one block can be inlined")
        block = body(self.mlir, number)
        yielded = [value.type for value in terminator(block).operands]
        self.called[number] = str(ir.FunctionType.get(block.arguments.types, yielded))
        return f"func.call @{REGION}{number}({', '.join(map(str, arguments))}) : {self.called[number]}"

    def argument(self, label: str, type: Type | str) -> Operand:
        """A further argument of the function around the op. The first to ask in the source sets its type."""
        wanted = ir.Type.parse(type, context()) if isinstance(type, str) else type
        return self._name(self._boundary.argument(self.mlir, label, wanted))

    def result(self, label: str, value: Operand) -> None:
        """Make `value` a further result of the function around the op."""
        self._boundary.result(self.mlir, label, value.mlir)

    def _name(self, value: Value) -> Operand:
        self.named.append(Operand(value, f"%operand.{len(self.named)}"))
        return self.named[-1]
