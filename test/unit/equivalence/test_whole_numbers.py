"""A term restated in whole numbers has the value that its bits have."""

import random

import z3

from mlirguard.ops.folding import BINARY_OPS, PREDICATES
from mlirguard.solver import integers
from mlirguard.solver.whole_numbers import WholeNumbers

NAMES = sorted({*BINARY_OPS.values(), "mod"})
NUMBERS = (-128, -127, -7, -1, 0, 1, 2, 3, 7, 15, 100, 127)


def random_term(chance, x, depth):
    if not depth:
        return x
    a = random_term(chance, x, depth - 1)
    b = integers.constant(chance.choice(NUMBERS), 8) if chance.random() < 0.8 else x
    match chance.randrange(6):
        case 0:
            return z3.If(integers.compare(chance.choice(PREDICATES), a, b), a, x)
        case 1:
            return integers.resized(integers.resized(a, 5, True), 8, chance.random() < 0.5)
    return integers.binary(chance.choice(NAMES), a, b)


def test_no_solution_is_lost_and_most_terms_stay_exact():
    chance, x, exact = random.Random(0), integers.variable("x", 8), 0
    for _ in range(100):
        term, number = random_term(chance, x, 3), chance.choice(NUMBERS)
        wanted = z3.simplify(z3.substitute(term, (x, integers.constant(number, 8)))).as_signed_long()
        whole, solver = WholeNumbers(), z3.SimpleSolver()
        got = whole.restated(term)
        solver.add(whole.restated(x) == number, *whole.facts)
        assert solver.check(got == wanted) == z3.sat, term
        exact += solver.check(got != wanted) == z3.unsat
    assert exact > 33
