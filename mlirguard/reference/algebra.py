"""Another arithmetic for the reference to run in. Control flow, memory and the fast paths stay its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from mlirguard.ir.types import Array, DType
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import ValueType


class Algebra(Protocol):
    # New floats and integers are held in it. One that was only moved may still have its own dtype.
    dtype: DType

    @property
    def semantics(self) -> Mapping[str, Any]:
        """Takes the place of the registry."""

    def known(self, op: Any, value: Datum, type_: ValueType) -> Datum:
        """The plain integers that `value` stands for. Raises Unsupported if they depend on the data."""

    def fold(self, op: Any, name: str, type_: ValueType, start: Datum, terms: Datum) -> Datum:
        """Takes the place of `fast.folding.fold`."""

    def accumulator(self, adder: Any, start: Array) -> Any:
        """Takes the place of `fast.matmul.accumulator`."""
