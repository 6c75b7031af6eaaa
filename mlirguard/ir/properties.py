"""The `<{...}>` of an op, where the bindings do not count it among the attributes."""

from __future__ import annotations

import re

from mlirguard.ir.bindings import Attribute, Op, context, ir
from mlirguard.ir.editing import attributes_of, rebuild
from mlirguard.ir.reading.text import closing, masked

_BEFORE_PROPERTIES = re.compile(r'[^"]*" *"\([^()]*\)(?:\[[^\]]*\])? <(?=\{)')


def with_properties(op: Op) -> dict[str, Attribute]:
    """All of an op's attributes, whichever way they were written."""
    return attributes_of(op) | ({} if context().is_registered_operation(op.name) else properties_of(op))


def properties_of(op: Op) -> dict[str, Attribute]:
    text = op.get_asm(
        use_local_scope=True, skip_regions=True, assume_verified=True, print_generic_op_form=True
    )
    if not (start := _BEFORE_PROPERTIES.match(code := masked(text))):
        return {}
    properties = ir.DictAttr(ir.Attribute.parse(text[start.end() : closing(code, start.end())], context()))
    return {item.name: item.attr for item in properties}


def recreated(op: Op, name: str, attributes: dict[str, Attribute]) -> Op:
    """Replace `op` by one of another name or other attributes, which takes over its regions."""
    return rebuild(op, name, attributes, list(op.operands), list(op.results))
