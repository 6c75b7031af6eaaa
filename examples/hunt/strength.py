"""A pass with two faults, for `mlirguard hunt --load examples/hunt/strength.py -p reduce-strength`."""

from torch_mlir import ir

import mlirguard

UNSIGNED = {"arith.divui": "arith.shrui", "arith.remui": "arith.andi"}
# Wrong for a negative dividend: a shift rounds down, and a mask leaves no sign.
SIGNED = {"arith.divsi": "arith.shrsi", "arith.remsi": "arith.andi"}


@mlirguard.python_pass("reduce-strength")
def reduce_strength(module, run):
    """Divides by a power of two with a shift, and takes the remainder with a mask."""
    cheaper = UNSIGNED if "unsigned-only" in run.options else UNSIGNED | SIGNED
    found = []
    module.operation.walk(lambda op: (found.append(op), ir.WalkResult.ADVANCE)[1])
    for op in [op for op in found if op.name in cheaper]:
        divisor, type_ = constant(op.operands[1]), op.result.type
        if divisor > 0 and divisor.bit_count() == 1:
            number = divisor - 1 if cheaper[op.name] == "arith.andi" else divisor.bit_length() - 1
            with ir.InsertionPoint(op), op.location:
                value = {"value": ir.IntegerAttr.get(type_, number)}
                other = ir.Operation.create("arith.constant", [type_], attributes=value).result
                new = ir.Operation.create(cheaper[op.name], [type_], [op.operands[0], other])
            op.result.replace_all_uses_with(new.result)
            op.erase()


def constant(value):
    """0 for anything but an integer constant."""
    is_constant = isinstance(value, ir.OpResult) and value.owner.name == "arith.constant"
    attribute = value.owner.attributes["value"] if is_constant else None
    return attribute.value if isinstance(attribute, ir.IntegerAttr) else 0
