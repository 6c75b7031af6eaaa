"""The `<{...}>` of an op, where the bindings do not count it among the attributes."""

from __future__ import annotations

import re

from mlirguard.ir.bindings import Attribute, Op, context, ir
from mlirguard.ir.editing import attributes_of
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
    heir = ir.Operation.create(
        name,
        op.results.types,
        list(op.operands),
        attributes,
        list(op.successors),
        len(op.regions),
        op.location,
        ir.InsertionPoint(op),
    ).operation
    for region, successor in zip(op.regions, heir.regions, strict=True):
        for block in list(region.blocks):
            block.append_to(successor)
    for old, new in zip(op.results, heir.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
    return heir
