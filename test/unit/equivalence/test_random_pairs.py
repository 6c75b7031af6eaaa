"""The prover against the reference and the JIT, on seeded pairs of expressions over floats, integers and truths."""

import random

import numpy as np
import pytest
from helpers.equivalence import over_the_reals
from helpers.reference import compiled_outputs, result

from mlirguard.equivalence.question import Proved

REAL, BYTE, TRUTH = "f64", "i8", "i1"
ROWS, TERMS = 48, 3
LEAVES = {REAL: ["%x", "%y", "0.0", "2.0", "-0.5"], BYTE: ["%i", "%j", "-1", "3", "127"], TRUTH: ["%p"]}
# By result: the types of the operands, and the ops that take them.
FORMS = {
    REAL: [
        ((REAL, REAL), ["arith.addf", "arith.mulf", "arith.subf", "arith.maximumf", "arith.minimumf"]),
        ((REAL, REAL), ["arith.addf", "arith.mulf"]),
        ((REAL,), ["arith.negf", "math.absf", "math.floor"]),
        ((TRUTH, REAL, REAL), ["arith.select"]),
        ((BYTE,), ["arith.sitofp", "arith.uitofp", "look-up"]),
        ((TRUTH,), ["arith.sitofp", "arith.uitofp"]),
    ],
    BYTE: [
        ((BYTE, BYTE), [f"arith.{op}" for op in ("addi", "muli", "subi", "andi", "xori", "maxsi", "maxui")]),
        ((TRUTH, BYTE, BYTE), ["arith.select"]),
        ((TRUTH,), ["arith.extsi", "arith.extui"]),
    ],
    TRUTH: [
        ((REAL, REAL), [f"arith.cmpf {p}," for p in ("olt", "uge", "ogt", "ule", "oeq", "une")]),
        ((BYTE, BYTE), [f"arith.cmpi {p}," for p in ("slt", "sge", "ugt", "ule", "eq", "ne")]),
        ((TRUTH, TRUTH), ["arith.andi", "arith.ori", "arith.xori", "arith.addi"]),
        ((BYTE,), ["arith.trunci"]),
    ],
}
IN_ANY_ORDER = {
    f"arith.{op}"
    for op in [
        "addf",
        "mulf",
        "maximumf",
        "minimumf",
        "addi",
        "muli",
        "andi",
        "ori",
        "xori",
        "maxsi",
        "maxui",
    ]
}
OPPOSITES = {ops[n ^ 1]: op for _, ops in FORMS[TRUTH][:2] for n, op in enumerate(ops)}


def expression(chance, type_, depth):
    """(type, op or leaf, operands)"""
    if not depth or chance.random() < 0.1:
        return type_, chance.choice(LEAVES[type_]), ()
    types, ops = chance.choice(FORMS[type_])
    return type_, chance.choice(ops), tuple(expression(chance, each, depth - 1) for each in types)


def rewritten(chance, tree):
    """The same function, written otherwise."""
    type_, op, operands = tree
    operands = tuple(rewritten(chance, operand) for operand in operands)
    if op == "arith.select" and operands[0][1] in OPPOSITES:
        (_, comparison, compared), a, b = operands
        return type_, op, ((TRUTH, OPPOSITES[comparison], compared), b, a)
    if op in IN_ANY_ORDER:
        a, b = chance.sample(operands, 2)
        if a[1] == op:
            return type_, op, (a[2][0], (type_, op, (a[2][1], b)))
        if (op, a[1]) == ("arith.mulf", "arith.addf"):
            return type_, a[1], tuple((type_, op, (term, b)) for term in a[2])
        return type_, op, (a, b)
    return type_, op, operands


def mutated(chance, tree):
    """With one op or leaf changed, which may or may not change the function."""
    type_, op, operands = tree
    if operands and chance.random() < 0.7:
        at = chance.randrange(len(operands))
        return type_, op, (*operands[:at], mutated(chance, operands[at]), *operands[at + 1 :])
    if not operands:
        return type_, chance.choice(LEAVES[type_]), ()
    ops = next(ops for types, ops in FORMS[type_] if types == tuple(x[0] for x in operands))
    return type_, chance.choice(ops), operands


def emit(tree, lines):
    type_, op, operands = tree
    if op.startswith("%"):
        return op
    names = ", ".join(emit(operand, lines) for operand in operands)
    name, source = f"%v{len(lines)}", operands[-1][0] if operands else None
    if not operands:
        lines.append(f"{name} = arith.constant {op} : {type_}")
    elif op == "look-up":
        lines.append(f"{name}_at = arith.index_castui {names} : i8 to index")
        lines.append(f"{name} = tensor.extract %table[{name}_at] : tensor<256xf64>")
    else:
        is_cast = len(operands) == 1 and source != type_
        lines.append(f"{name} = {op} {names} : {source}{f' to {type_}' if is_cast else ''}")
    return name


def module(tree, combiner, column="j"):
    """Reduces the rows of the expression's values, in the order of `column`."""
    lines = []
    term = emit(tree, lines)
    types = [f"tensor<{ROWS}x{TERMS}x{type_}>" for type_ in (REAL, REAL, BYTE, BYTE, TRUTH)]
    # The last operand of all only gives the loops their sizes.
    maps = ", ".join(f"affine_map<(i, j) -> ({each})>" for each in [*[f"i, {column}"] * 5, "i, j", "i"])
    out = f"tensor<{ROWS}xf64>"
    return f"""func.func @f({", ".join(f"%a{n}: {t}" for n, t in enumerate(types))}, %table: tensor<256xf64>, %start: {out}) -> {out} {{
  %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}
      ins(%a0, %a1, %a2, %a3, %a4, %a0 : {", ".join([*types, types[0]])}) outs(%start : {out}) {{
  ^bb0(%x: f64, %y: f64, %i: i8, %j: i8, %p: i1, %unused: f64, %total: f64):
    {chr(10).join(lines)}
    %next = arith.{combiner} %total, {term} : f64
    linalg.yield %next : f64
  }} -> {out}
  return %r : {out}
}}"""


def arguments(seed):
    """So small that no sum rounds, and with many ties and extremes."""
    chance, shape = np.random.default_rng(seed), (ROWS, TERMS)
    floats = [chance.integers(-4, 5, size) / 2 for size in (shape, shape, 256, ROWS)]
    integers = chance.choice([-128, -1, 0, 1, 2, 3, 127], (2, *shape))
    return [*floats[:2], *integers, chance.integers(0, 2, shape), *floats[2:]]


@pytest.mark.parametrize("first", range(0, 160, 20))
def test_a_proof_never_contradicts_a_run(first):
    rewrites_proved = faults_seen = 0
    for seed in range(first, first + 20):
        chance, given = random.Random(seed), arguments(seed)
        tree, combiner = expression(chance, REAL, 4), chance.choice(["addf", "addf", "maximumf"])
        source = module(tree, combiner)
        wanted = result(source, *given)
        for is_mutant in (False, True):
            other = rewritten(chance, mutated(chance, tree) if is_mutant else tree)
            compiled = module(other, combiner, f"{TERMS - 1} - j")
            is_proved = isinstance(over_the_reals(source, compiled, seed=seed), Proved)
            agrees = np.array_equal(result(compiled, *given), wanted)
            assert agrees or not is_proved, seed
            if is_proved and seed % 10 == 0:
                assert np.array_equal(compiled_outputs(compiled, *given)[0].array, wanted), seed
            rewrites_proved += is_proved and not is_mutant
            faults_seen += not agrees
    assert rewrites_proved >= 19
    assert faults_seen >= 3
