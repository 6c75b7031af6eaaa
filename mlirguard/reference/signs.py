"""Lets a function on unsigned integers stand in for its lowering, whose integers have no sign."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlirguard.ir.bindings import Module, Type
from mlirguard.ir.evaluation import Evaluation
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import Array, DType, dtype_of
from mlirguard.reference.interpreter import Reference


def differ_only_in_signs(these: Sequence[Type], those: Sequence[Type]) -> bool:
    return list(map(_signless, these)) == list(map(_signless, those))


@functools.cache
def _signless(type_: Type) -> str:
    return str(type_).replace("ui", "i").replace("si", "i")


class IgnoringSigns:
    """`reference`, taking and giving the bits in the types that `entry` has in `lowered`."""

    def __init__(self, reference: Reference, lowered: Module, entry: str) -> None:
        self._reference = reference
        self._results = [dtype_of(type_) for type_ in signature(functions(lowered)[entry]).results]

    def __call__(self, arguments: Sequence[Array], *how: Any, **more: Any) -> Evaluation:
        own = [_viewed(*pair) for pair in zip(arguments, self._reference.argument_dtypes, strict=True)]
        evaluation = self._reference(own, *how, **more)
        for number, dtype in enumerate(self._results):
            output = evaluation.outputs[number]
            evaluation.outputs[number] = replace(output, array=_viewed(output.array, dtype))
        return evaluation


def _viewed(array: Array, dtype: DType) -> Array:
    return array.view(dtype) if {array.dtype.kind, dtype.kind} == {"i", "u"} else array
