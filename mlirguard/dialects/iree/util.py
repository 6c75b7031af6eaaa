"""The util dialect, without its globals, and the check dialect."""

from __future__ import annotations

import re
from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, Value, is_tensor
from .editing import ops_in

mlirguard.describe("util.func", "flow.func", kind="function")
mlirguard.describe("util.return", kind="return")
mlirguard.describe("util.call", kind="call")
mlirguard.describe("util.optimization_barrier", kind="identity")
mlirguard.describe("util.hoistable_conversion", kind="inline")


@mlirguard.expands("util.unfoldable_constant", "flow.tensor.constant", "flow.tensor.dynamic_constant")
def constant(op: Any) -> str:
    value = op.mlir.attributes["value"]
    return f"%c = arith.constant {value}\nreturn %c : {value.type}"


@mlirguard.expands("util.assume.int")
def assume(op: Any) -> str:
    """Each operand has one fact, or one for each of several cases, of which at least one holds."""
    code, rows = Code(), op.attribute("assumptions")
    cases = [
        [
            condition
            for value, row in zip(op.operands, rows, strict=True)
            for fact in row[case:][:1] or row[:1]
            for condition in conditions(code, value, dict(re.findall(r"(\w+) = (\d+)", fact)))
        ]
        for case in range(max(1, *map(len, rows)))
    ]
    for condition in cases[0] if len(cases) == 1 else [code.all_of(map(code.all_of, cases), "ori")]:
        code.require(condition, "a util.assume.int does not hold")
    return code.text(*op.operands)


def conditions(code: Code, value: Any, fact: dict[str, Any]) -> list[Value]:
    type_ = value.type

    def compared(predicate: str, left: Any, number: Any) -> Value:
        return code(f"arith.cmpi {predicate}, {left}, {code(f'arith.constant {number} : {type_}')} : {type_}")

    # Where the range lets them, signed tests say the same, and sizes are easier to solve for.
    largest = 2 ** (getattr(type_, "width", 64) - 1) - 1
    sign = "s" if int(fact.get("umax", largest + 1)) <= largest else "u"
    found = [compared(f"{sign}ge", value, fact.get("umin", 0))]
    if "umax" in fact and (sign == "s" or str(type_) != "index"):
        found.append(compared(f"{sign}le", value, fact["umax"]))
    if int(fact.get("udiv", 0)) > 1:
        divisor = code(f"arith.constant {fact['udiv']} : {type_}")
        found.append(compared("eq", code(f"arith.remui {value}, {divisor} : {type_}"), 0))
    return found


@mlirguard.expands("util.numeric.optional_narrow")
def optional_narrow(op: Any) -> str | None:
    """A promise that floats are whole numbers in a range, by default that of an integer type."""
    code, (value,) = Code(), op.operands
    type_ = value.type.element_type if is_tensor(value) else value.type
    narrow = op.mlir.attributes["semantic_type"].value
    if not (isinstance(type_, ir.FloatType) and isinstance(narrow, ir.IntegerType)):
        return None
    lowest = 0 if narrow.is_unsigned else -(2**narrow.width // 2)
    bounds = {
        "oge": op.attribute("min_value", lowest),
        "ole": op.attribute("max_value", lowest + 2**narrow.width - 1),
    }

    def fits(number: Any) -> Value:
        limits = {name: code(f"arith.constant {bound}.0 : {type_}") for name, bound in bounds.items()}
        limits["oeq"] = code(f"math.floor {number} : {type_}")
        return code.all_of(
            code(f"arith.cmpf {name}, {number}, {to} : {type_}") for name, to in limits.items()
        )

    if is_tensor(value):
        start = code.filled([], ir.IntegerType.get_signless(1), "1")
        with code.generic(start, [], [(value, range(value.type.rank))]) as body:
            body.yielded = code.all_of([body.yielded, fits(body.elements[0])])
        holds = code.load(body.results[0], [])
    else:
        holds = fits(value)
    code.require(holds, "a number is not as narrow as stated")
    return code.text(value)


@mlirguard.expands("util.align")
def align(op: Any) -> str:
    value, alignment = op.operands
    return f"""
        %units = arith.ceildivui {value}, {alignment} : {value.type}
        %aligned = arith.muli %units, {alignment} : {value.type}
        return %aligned"""


@mlirguard.expands("util.range.min", "util.range.max")
def extreme(op: Any) -> str:
    code, (result, *others) = Code(), op.operands
    for other in others:
        result = code(f"arith.{op.name[-3:]}ui {result}, {other} : {other.type}", other.type)
    return code.text(result)


@mlirguard.expands("util.switch")
def switch(op: Any) -> str:
    code, (index, result, *cases) = Code(), op.operands
    for number, value in enumerate(cases):
        is_chosen = code.arith("cmpi eq,", index, number)
        result = code(f"arith.select {is_chosen}, {value}, {result} : {value.type}", value.type)
    return code.text(result)


# What a test would check is compared instead.
_CHECKS = [f"check.expect_{name}" for name in ("eq", "almost_eq", "eq_const", "almost_eq_const", "all_true")]
mlirguard.describe(*_CHECKS, kind="result", key="number")


@mlirguard.prepares
def number_checks(module: ir.Module) -> None:
    for function in ops_in(module, "func.func"):
        for number, op in enumerate(ops_in(function, *_CHECKS), 1):
            op.attributes["number"] = ir.StringAttr.get(str(number))
