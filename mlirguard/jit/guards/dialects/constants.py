"""Each global gets a record. Its contents bypass LLVM, which would emit them number by number."""

from __future__ import annotations

import math

import numpy as np

from mlirguard.ir.bindings import Op, ir
from mlirguard.ir.constant_data import dense_elements, is_resource, resource_elements
from mlirguard.ir.formats import bits_of, dense_strides
from mlirguard.ir.types import Array, dtype_of
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.state import Global, Guard, Guarding
from mlirguard.jit.memrefs import bit_width, shape_of_memref, stored_bytes
from mlirguard.support.errors import Unsupported


def _contents(definition: Op) -> Array | None:
    """None where LLVM is to lay the global out."""
    type_ = definition.attributes["type"].value
    element, count = type_.element_type, math.prod(type_.shape)
    is_plain = isinstance(element, ir.IntegerType | ir.FloatType) and bit_width(element) in (8, 16, 32, 64)
    if not is_plain or not shape_of_memref(type_).dense or not count:
        return None
    value, dtype = definition.attributes["initial_value"], dtype_of(type_)
    if isinstance(value, ir.DenseElementsAttr):
        elements = dense_elements(value, dtype)
    elif is_resource(value):
        elements = resource_elements(value, definition, dtype, count)
    else:
        return None
    # Equal attributes share their bytes, so what may be written needs a copy.
    if "constant" in definition.attributes and elements.size == count:
        return elements
    # Pages of zeros take no memory until they are written.
    return np.array(np.broadcast_to(elements, count)) if bits_of(elements).any() else np.zeros(count, dtype)


def _define(guarding: Guarding, name: str) -> Global:
    definition = guarding.symbols[name]
    if "initial_value" not in definition.attributes:
        raise Unsupported(f"the global @{name} is defined outside the module")
    type_, is_constant = definition.attributes["type"].value, "constant" in definition.attributes
    label = f"the {'constant' if is_constant else 'global'} @{name}"
    site = guarding.site(definition, buffer="a constant" if name.startswith("__constant") else label)
    facts = [math.prod(type_.shape) * stored_bytes(type_.element_type), is_constant, 0]
    return Global(guarding.calls.sites.add(site, facts), _contents(definition))


def _get_global(guarding: Guarding, op: Op) -> None:
    name, type_ = op.attributes["name"].value, op.result.type
    if name not in guarding.globals:
        guarding.globals[name] = _define(guarding, name)
    site, contents = guarding.globals[name]
    if contents is None:
        plain = op.clone().result
        record = guarding.calls.plain("global", [calls.word(site), calls.data_of(plain)])
        guarding.replace(op, [calls.with_record(plain, record)])
    else:
        record = guarding.calls.plain("global", [calls.word(site), calls.pointer_to(contents.ctypes.data)])
        guarding.replace(op, [calls.memref_of(record, type_, 0, type_.shape, dense_strides(type_.shape))])


GUARDS: dict[str, Guard] = {"memref.get_global": _get_global}
