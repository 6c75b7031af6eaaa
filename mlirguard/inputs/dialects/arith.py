"""The dialects of numbers: arith, index, math and complex."""

from __future__ import annotations

import numpy as np

from mlirguard import ops
from mlirguard.inputs.dialects import inverses
from mlirguard.inputs.dialects.meanings import Domain, describe, entries_of, meaning, operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.bindings import Op
from mlirguard.model.scope import constant_number, is_shaped
from mlirguard.ops.folding import BINARY_OPS, predicate_of, wrap

describe("arith", keeps_axes=True)
describe("arith", "extf truncf sitofp extsi extui trunci index_cast", casts=True, keeps_positive=True)
describe("arith", "extf truncf", copies=True)
describe("arith", "extf truncf sitofp", keeps_constant=True)
describe("arith", "addf mulf divf", keeps_positive=True)
describe("arith", "constant addf subf mulf divf negf extf truncf", keeps_signs=True)
describe("arith", "addf subf", adds=True)
describe("arith", "mulf", multiplies=True)
describe("arith", "cmpi cmpf", compares=True)
describe("arith", "cmpf fptosi fptoui", makes_integer_of_float=True)
describe("arith", "divsi divui remsi remui ceildivsi ceildivui floordivsi", divisor=1)
describe("arith", "shli shrsi shrui", shifts=True)
describe("arith", "maximumf minimumf maxnumf minnumf maxsi minsi maxui minui", clamps=True)
describe("arith", "andi ori", absorbs=True, undo=inverses.unchanged)
describe("arith", "addf addi", undo=inverses.of_sum)
describe("arith", "subf subi", undo=inverses.of_difference)
describe("arith", "mulf muli", undo=inverses.of_product)
describe("arith", "divf divsi divui ceildivsi ceildivui floordivsi", undo=inverses.of_quotient)
describe("arith", "shli", undo=inverses.of_left_shift)
describe("arith", "shrsi shrui", undo=inverses.of_right_shift)
describe("arith", "xori", undo=inverses.of_exclusive_or)
describe("arith", "remsi remui remf index_castui uitofp", undo=inverses.unchanged)
describe("arith", "negf", undo=lambda y, _: -y)

describe("index", "maxs mins maxu minu", clamps=True)
describe("index", "add", undo=inverses.of_sum)
describe("index", "sub", undo=inverses.of_difference)
describe("index", "mul", undo=inverses.of_product)
describe("index", "divs divu ceildivs ceildivu floordivs", undo=inverses.of_quotient)
describe("index", "casts castu rems remu", undo=inverses.unchanged)
describe("index", "cmp", compares=True)
describe("index", "divs divu rems remu ceildivs ceildivu floordivs", divisor=1)
describe("index", "shl shrs shru", shifts=True)

describe("math", keeps_axes=True)
describe("math", "log log2 log10 log1p sqrt rsqrt powf", domain=Domain.POSITIVE)
describe("math", "asin acos atanh", domain=Domain.SIGNED_UNIT)
describe("math", "acosh", domain=Domain.ABOVE_ONE)
describe("math", "ipowi fpowi", counts=operands(1))
describe("math", "clampf", clamps=True)
describe("math", "absf absi ceil floor round roundeven trunc", undo=inverses.unchanged)
describe("math", "sqrt", undo=lambda y, _: y * y)
describe("math", "exp", undo=lambda y, _: float(np.log(y)))
describe("math", "log", undo=lambda y, _: float(np.exp(y)))

describe("complex", needs_finite=True)
describe("complex", "create re im neg conj constant add sub", needs_finite=False)
describe("complex", "add", adds=True)
describe("complex", "add mul", keeps_signs=True)

_INTEGER_CASTS = {f"arith.{name}" for name in ("index_cast", "index_castui", "extsi", "extui", "trunci")}
_INTEGER_CASTS |= {"index.casts", "index.castu"}
_PREDICATE_ATTRIBUTES = {"arith.cmpi": "predicate", "index.cmp": "pred"}


@rule(*entries_of("arith"), *entries_of("index"), *entries_of("math"))
def compute(demands: Demands, op: Op) -> None:
    result, numbers = op.results[0], demands.each(op.operands)
    if is_shaped(result):
        shapes = [demands.shape(operand) for operand in op.operands if is_shaped(operand)]
        for shape in shapes:
            demands.agree(shapes[0], shape)
            demands.define(result, shape)
    elif isinstance(constant := constant_number(result), int):
        # The solver computes in i64.
        demands.numbers[result] = wrap(constant, 64)
    elif op.name in _INTEGER_CASTS:
        demands.numbers[result] = numbers[0]
    elif ops.role(op) is ops.Role.SELECT:
        demands.numbers[result] = demands.system.apply(np.where, *numbers)
    elif key := _PREDICATE_ATTRIBUTES.get(op.name):
        demands.numbers[result] = demands.apply(predicate_of(op.attributes[key]), *numbers)
    elif op.name in BINARY_OPS:
        if meaning(op).divisor:
            demands.require(demands.apply("ne", numbers[1], 0))
        demands.numbers[result] = demands.apply(BINARY_OPS[op.name], *numbers)
