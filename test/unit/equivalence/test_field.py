"""The field's kernels, against Python's integers."""

from fractions import Fraction

import numpy as np
import pytest

from mlirguard.equivalence.budget import Budget
from mlirguard.equivalence.field import Field
from mlirguard.equivalence.words import WORD, held, numbers
from mlirguard.ir.bindings import context, ir
from mlirguard.reference.values.types import decode_type
from mlirguard.support.errors import Unsupported


def new_field(seed=0, is_short=False):
    return Field(str(seed), Budget(10**12), is_short)


def integers(field, words):
    """The residues, out of Montgomery's form."""
    inverse = pow(2, -128, field.prime)
    raw = field.residues(words)
    values = [int.from_bytes(word[:13], "little") * inverse % field.prime for word in raw.ravel().tolist()]
    return np.array(values, object).reshape(raw.shape)


@pytest.mark.parametrize("seed", range(3))
def test_sums_products_and_choices(seed):
    field = new_field(seed)
    words = [field.unknowns(name, shape) for name, shape in zip("abc", [(9, 1), (7,), ()], strict=True)]
    a, b, c = (integers(field, x) for x in words)
    assert (integers(field, field.add(*words[:2])) == (a + b) % field.prime).all()
    assert (integers(field, field.subtract(*words[:2])) == (a - b) % field.prime).all()
    assert (integers(field, field.multiply(*words[:2])) == a * b % field.prime).all()
    assert (integers(field, field.select(words[2], *words[:2])) == (b + c * (a - b)) % field.prime).all()


@pytest.mark.parametrize(
    "number", [0.0, -0.0, 1.0, -0.1, 5e-324, -1.7976931348623157e308, 2**63 - 1, -(2**63)]
)
def test_a_number_is_its_exact_fraction(number):
    field, exact = new_field(), Fraction(number)
    wanted = exact.numerator * pow(exact.denominator, -1, field.prime) % field.prime
    assert integers(field, held(np.array([number]))) == wanted


def test_large_integers_survive_a_stay_among_words():
    given = np.array([2**53, 2**53 + 1, -(2**63), 2**63 - 1, -7])
    i64 = decode_type(ir.IntegerType.get_signless(64, context()))
    assert numbers(np.array(held(given), WORD), i64).tolist() == given.tolist()


@pytest.mark.parametrize("is_short", [False, True])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (33, 5, 17), (2, 513, 2)])
def test_matrix_products(rows, depth, columns, is_short):
    field = new_field(is_short=is_short)
    lhs, rhs = (
        field.unknowns("a", (2, rows, depth)),
        field.unknowns("b", (2, columns, depth)).transpose(0, 2, 1),
    )
    for factor in (lhs, np.full(lhs.shape, -0.3)):
        total = field.unknowns("c", (2, rows, columns))
        wanted = (integers(field, total) + integers(field, factor) @ integers(field, rhs)) % field.prime
        field.add_products(total, factor, rhs)
        assert (integers(field, total) == wanted).all()


def test_gathering_forgets_the_order_and_nothing_else():
    field = new_field()
    a, b, c = field.unknowns("x", (3, 500))

    def gather(*terms, name="max"):
        return field.residues(field.gathered(name, field.gathered(name, *terms[:2]), terms[2]))

    assert (gather(a, b, c) == gather(c, a, b)).all()
    assert (gather(a, b, c) != gather(a, b, b)).all()
    assert (gather(a, b, c) != gather(a, b, c, name="min")).all()


def test_the_chance_grows_with_the_degree_and_the_hashes():
    field = new_field()
    x = field.unknowns("x", (1,))
    for _ in range(30):
        x = field.multiply(x, x)
    assert field.log2_of_chance(0) == 30 - 103
    field.hash("exp", field.unknowns("y", (1024,)))
    assert field.log2_of_chance(0) == pytest.approx(30 + 19 - 103, abs=0.01)


def test_work_is_counted():
    field = Field("0", Budget(10**6))
    with pytest.raises(Unsupported, match="more work than its budget"):
        field.unknowns("x", (10**6,))
