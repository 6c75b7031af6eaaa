"""The prover of integers against the reference and the JIT, on types so narrow that all inputs can be run."""

import itertools
import random

import numpy as np
import pytest
from helpers.equivalence import for_integers
from helpers.reference import compiled_outputs

from mlirguard.equivalence.question import Proved
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.reading.parsing import parse
from mlirguard.ops.folding import PREDICATES
from mlirguard.reference import Reference

INPUTS = list(itertools.product(range(-4, 4), repeat=2))
POISON, UNDEFINED = "poison", "undefined"
PLAIN = "addi subi muli andi ori xori minsi maxsi minui maxui shli shrsi shrui"
DIVISIONS = "divsi divui remsi remui floordivsi ceildivsi ceildivui"
# Each makes {r} from {a} and {b}.
STEPS = [
    *(f"{{r}} = arith.{op} {{a}}, {{b}} : i3" for op in f"{PLAIN} {DIVISIONS}".split()),
    *(
        f"{{r}} = arith.{op} {{a}}, {{b}} overflow<{flag}> : i3"
        for op in ("addi", "subi", "muli", "shli")
        for flag in ("nsw", "nuw")
    ),
    *(f"{{r}} = arith.{op} {{a}}, {{b}} exact : i3" for op in ("divsi", "divui", "shrsi", "shrui")),
    *(f"{{r}} = math.{op} {{a}} : i3" for op in ("absi", "ctlz", "cttz", "ctpop")),
    *(f"{{r}}_low, {{r}} = arith.mul{sign}i_extended {{a}}, {{b}} : i3" for sign in "su"),
    "{r}_low, {r}_c = arith.addui_extended {a}, {b} : i3, i1\n{r} = arith.extsi {r}_c : i1 to i3",
    *(
        f"{{r}}_c = arith.cmpi {p}, {{a}}, {{b}} : i3\n{{r}} = arith.select {{r}}_c, {{a}}, %one : i3"
        for p in PREDICATES
    ),
    *(
        f"{{r}}_t = arith.trunci {{a}} {flag} : i3 to i2\n{{r}} = arith.{op} : i2 to i3"
        for flag, op in [
            ("overflow<nsw>", "extui {r}_t"),
            ("overflow<nuw>", "extsi {r}_t"),
            ("", "extui {r}_t nneg"),
        ]
    ),
    """{r}_c = arith.cmpi sgt, {b}, %one : i3
    {r} = scf.if {r}_c -> i3 {{
      {r}_q = arith.divsi {b}, {a} : i3
      scf.yield {r}_q : i3
    }} else {{ scf.yield {a} : i3 }}""",
]
MAPS = [
    *(f"affine.apply affine_map<()[a, b] -> (a {op} b)>()[%i, %j]" for op in ("mod", "floordiv", "ceildiv")),
    "affine.min affine_map<(a, b) -> (a * 2 - b, b mod 3)>(%i, %j)",
    "affine.linearize_index disjoint [%i, %j] by (2, 3) : index",
]


def function(body):
    return f"func.func @f(%x: i3, %y: i3) -> i3 {{\n%one = arith.constant 1 : i3\n{body}\nreturn %r : i3\n}}"


def outcomes(text):
    reference = Reference(parse(text, "m.mlir"), "f")

    def outcome(arguments):
        try:
            (output,) = reference([np.int8(x) for x in arguments]).outputs
        except UndefinedBehaviour:
            return UNDEFINED
        return int(output.array) if output.undefined is None else POISON

    return dict(zip(INPUTS, map(outcome, INPUTS), strict=True))


def looked_up(table):
    """A function with just these outcomes, that has none of the ops under test."""
    rows = [[table[x, y] for y in (*range(4), *range(-4, 0))] for x in (*range(4), *range(-4, 0))]

    def read(name, type_, entry):
        data = str([[entry(each) for each in row] for row in rows]).lower()
        return f"""%{name}s = arith.constant dense<{data}> : tensor<8x8x{type_}>
        %{name} = tensor.extract %{name}s[%i, %j] : tensor<8x8x{type_}>"""

    return function(f"""%i = arith.index_castui %x : i3 to index
      %j = arith.index_castui %y : i3 to index
      {read("number", "i3", lambda each: each if isinstance(each, int) else 0)}
      {read("poisoned", "i1", lambda each: each == POISON)}
      {read("defined", "i1", lambda each: each != UNDEFINED)}
      cf.assert %defined, "undefined"
      %poison = ub.poison : i3
      %r = arith.select %poisoned, %poison, %number : i3""")


def refines(wanted, got):
    return wanted in (UNDEFINED, got) or (wanted == POISON and got != UNDEFINED)


@pytest.mark.parametrize(
    "body",
    [step.format(r="%r", a="%x", b="%y") for step in STEPS]
    + [
        f"%i = index.casts %x : i3 to index\n%j = index.casts %y : i3 to index\n%k = {op}\n"
        "%r = index.casts %k : index to i3"
        for op in MAPS
    ],
)
def test_each_op_means_what_the_reference_does(body):
    text = function(body)
    table = looked_up(outcomes(text))
    assert isinstance(for_integers(text, table), Proved)
    assert isinstance(for_integers(table, text), Proved)


def program(steps):
    names = ["%x", "%y", "%one", *(f"%v{n}" for n in range(len(steps) - 1)), "%r"]
    return function(
        "\n".join(step.format(r=names[3 + n], a=names[a], b=names[b]) for n, (step, a, b) in enumerate(steps))
    )


def test_the_verdict_on_random_pairs_is_that_of_all_runs():
    proved = refuted = 0
    for seed in range(40):
        chance = random.Random(seed)
        steps = [(chance.choice(STEPS), chance.randrange(3 + n), chance.randrange(3 + n)) for n in range(4)]
        changed, at = list(steps), chance.randrange(4)
        changed[at] = (
            (chance.choice(STEPS), *steps[at][1:]) if seed % 3 else (steps[at][0], *steps[at][:0:-1])
        )
        source, compiled = program(steps), program(changed)
        wanted, got = outcomes(source), outcomes(compiled)
        wrong = {inputs for inputs in INPUTS if not refines(wanted[inputs], got[inputs])}
        answer = for_integers(source, compiled)
        if isinstance(answer, Proved):
            assert not wrong, seed
            proved += 1
            defined = [inputs for inputs in INPUTS if isinstance(wanted[inputs], int)]
            if defined and proved % 4 == 0:
                inputs = chance.choice(defined)
                assert compiled_outputs(compiled, *inputs)[0].array == wanted[inputs], seed
        else:
            assert tuple(map(int, next(iter(answer.candidates)).arguments)) in wrong, seed
            refuted += 1
    assert min(proved, refuted) >= 10
