"""Pairs that are equal, each beside a twin that is not."""

import pytest
from helpers.equivalence import over_the_reals

from mlirguard.equivalence.question import Effort, NotProved, Proved, Sample
from mlirguard.results import GapKind

HEAD = "%x: f32, %y: f32, %z: f32, %i: i8, %j: i8, %p: i1, %n: index, %t: tensor<4xf32>"
CONSTANTS = """
%zero = arith.constant 0.0 : f32  %one = arith.constant 1.0 : f32  %two = arith.constant 2.0 : f32
%half = arith.constant 0.5 : f32  %low = arith.constant 0xFF800000 : f32  %true = arith.constant true
"""


def scalar(body):
    """The function that returns %r, whose type ends `body`."""
    return (
        f"func.func @f({HEAD}) -> {body.split()[-1]} {{{CONSTANTS}{body}\nreturn %r : {body.split()[-1]}\n}}"
    )


def f32(*lines):
    return "\n".join(f"{line} : f32" for line in lines)


def branch(predicate, first, second):
    return f"""%c = arith.cmpf {predicate}, %x, %y : f32
      %s = scf.if %c -> f32 {{ scf.yield {first} : f32 }} else {{ scf.yield {second} : f32 }}
      %r = arith.addf %s, %zero : f32"""


def store_then_load(value, position):
    return f"""%k = arith.constant {position} : index
      %u = tensor.insert {value} into %t[%n] : tensor<4xf32>
      %s = tensor.extract %u[%k] : tensor<4xf32>
      %r = arith.addf %s, %zero : f32"""


def look_up(change):
    return f"""%k = arith.constant 3 : index
      %old = tensor.extract %t[%k] : tensor<4xf32>
      %new = arith.mulf %old, {change} : f32
      %u = tensor.insert %new into %t[%k] : tensor<4xf32>
      %s = tensor.extract %u[%n] : tensor<4xf32>
      %r = arith.addf %s, %zero : f32"""


def scaled_by(constant):
    return f32(f"%k = arith.constant {constant}", "%r = arith.mulf %x, %k")


def offset_by(constant):
    return (
        f"%k = arith.constant {constant} : i64\n%w = arith.extsi %i : i8 to i64\n%r = arith.addi %w, %k : i64"
    )


# The source, an equal form, and one that is not.
TRIPLES = {
    "distribution": (
        f32("%s = arith.addf %y, %z", "%r = arith.mulf %x, %s"),
        f32("%s = arith.mulf %x, %y", "%r = math.fma %z, %x, %s"),
        f32("%s = arith.mulf %x, %y", "%r = math.fma %z, %y, %s"),
    ),
    "reciprocal": (
        f32("%r = arith.divf %x, %y"),
        f32("%s = arith.divf %one, %y", "%r = arith.mulf %s, %x"),
        f32("%r = arith.divf %y, %x"),
    ),
    "a quotient that fails at zero": (
        f32("%r = arith.divf %x, %two"),
        f32("%r = arith.mulf %half, %x"),
        f32("%s = arith.mulf %half, %x", "%q = arith.divf %y, %y", "%r = arith.mulf %s, %q"),
    ),
    "maxima": (
        f32("%s = arith.maximumf %x, %y", "%r = arith.maximumf %s, %z"),
        f32("%q = arith.maximumf %low, %z", "%s = arith.maximumf %q, %x", "%r = arith.maximumf %y, %s"),
        f32("%q = arith.maximumf %zero, %z", "%s = arith.maximumf %q, %x", "%r = arith.maximumf %y, %s"),
    ),
    "a constant's last bit": (scaled_by("0.1"), scaled_by("0.100000001"), scaled_by("0.10000001")),
    "a branch on floats": (branch("olt", "%x", "%z"), branch("uge", "%z", "%x"), branch("ole", "%x", "%z")),
    "NaN": (branch("olt", "%x", "%z"), branch("olt", "%x", "%z"), branch("ult", "%x", "%z")),
    "a flag": (
        f32("%r = arith.select %p, %x, %y"),
        "%q = arith.xori %p, %true : i1\n%r = arith.select %q, %y, %x : f32",
        f32("%r = arith.select %p, %y, %x"),
    ),
    "wrapping": (
        "%s = arith.addi %i, %j : i8\n%r = arith.extsi %s : i8 to i16",
        "%s = arith.addi %j, %i : i8\n%r = arith.extsi %s : i8 to i16",
        "%a = arith.extsi %i : i8 to i16\n%b = arith.extsi %j : i8 to i16\n%r = arith.addi %a, %b : i16",
    ),
    "new poison": (
        "%r = arith.addi %i, %j : i8",
        "%r = arith.addi %j, %i : i8",
        "%r = arith.addi %i, %j overflow<nsw> : i8",
    ),
    "a new division": (
        "%r = arith.addi %i, %j : i8",
        "%r = arith.addi %j, %i : i8",
        "%q = arith.divsi %i, %j : i8\n%r = arith.addi %i, %j : i8",
    ),
    "a new assertion": (
        'cf.assert %p, "p"\n%r = arith.negf %x : f32',
        "%r = arith.subf %zero, %x : f32",
        '%q = arith.xori %p, %true : i1\ncf.assert %q, "q"\n%r = arith.negf %x : f32',
    ),
    "a huge integer": (offset_by(2**62), offset_by(2**62), offset_by(2**62 + 1)),
    "a read at any index": (look_up("%one"), look_up("%one"), look_up("%two")),
    "a write at any index": (store_then_load("%x", 1), store_then_load("%x", 1), store_then_load("%x", 2)),
    "a choice of poison": (
        "%u = ub.poison : f32\n%r = arith.select %p, %u, %x : f32",
        f32("%r = arith.addf %x, %zero"),
        f32("%r = arith.addf %y, %zero"),
    ),
    "poison brought in": (
        f32("%r = arith.addf %x, %zero"),
        f32("%r = arith.select %p, %x, %x"),
        "%u = ub.poison : f32\n%r = arith.select %p, %u, %x : f32",
    ),
}


@pytest.mark.parametrize("name", TRIPLES)
def test_an_equal_form_is_proved_and_its_twin_is_not(name):
    source, equal, other = map(scalar, TRIPLES[name])
    assert over_the_reals(source, equal) == Proved("equal over the reals, for all values")
    assert over_the_reals(source, other).gap.kind == GapKind.UNDECIDED


@pytest.mark.parametrize(("amount", "caveat"), [("%three", ""), ("%y", " that yield no poison")])
def test_integers_are_equal_bit_for_bit_but_for_poison(amount, caveat):
    text = f"""func.func @f(%x: i32, %y: i32) -> i32 {{
      %three = arith.constant 3 : i32
      %r = arith.shli %x, {amount} : i32
      return %r : i32
    }}"""
    assert over_the_reals(text, text) == Proved(f"equal bit for bit, for all values{caveat}", bool(caveat))


MATMUL = """func.func @f(%a: tensor<3x40xf32>, %b: tensor<40x5xf32>, %c: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<3x40xf32>, tensor<40x5xf32>) outs(%c : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}"""


def packed(padding):
    return f"""func.func @f(%a: tensor<3x40xf32>, %b: tensor<40x5xf32>, %c: tensor<3x5xf32>) -> tensor<3x5xf32> {{
  %pad = arith.constant {padding} : f32
  %e = tensor.empty() : tensor<3x3x16xf32>
  %g = tensor.empty() : tensor<3x5x16xf32>
  %p = linalg.pack %a padding_value(%pad : f32) inner_dims_pos = [1] inner_tiles = [16] into %e : tensor<3x40xf32> -> tensor<3x3x16xf32>
  %q = linalg.pack %b padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [16] into %g : tensor<40x5xf32> -> tensor<3x5x16xf32>
  %r = linalg.contract indexing_maps = [affine_map<(l, i, j, k) -> (i, k, l)>, affine_map<(l, i, j, k) -> (k, j, l)>, affine_map<(l, i, j, k) -> (i, j)>]
    ins(%p, %q : tensor<3x3x16xf32>, tensor<3x5x16xf32>) outs(%c : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}}"""


def masked(end):
    return f"""func.func @f(%a: memref<3x40xf32>, %b: memref<40x5xf32>, %c: tensor<3x5xf32>) -> tensor<3x5xf32> {{
  %0 = arith.constant 0 : index  %3 = arith.constant 3 : index  %5 = arith.constant 5 : index
  %16 = arith.constant 16 : index  %end = arith.constant {end} : index  %pad = ub.poison : f32
  %start = vector.transfer_read %c[%0, %0], %pad : tensor<3x5xf32>, vector<3x5xf32>
  %sum = scf.for %k = %0 to %end step %16 iter_args(%so_far = %start) -> vector<3x5xf32> {{
    %left = arith.subi %end, %k : index
    %mask = vector.create_mask %3, %5, %left : vector<3x5x16xi1>
    %u = vector.transfer_read %a[%0, %k], %pad : memref<3x40xf32>, vector<3x16xf32>
    %v = vector.transfer_read %b[%k, %0], %pad : memref<40x5xf32>, vector<16x5xf32>
    %more = vector.mask %mask {{
      vector.contract {{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]}} %u, %v, %so_far : vector<3x16xf32>, vector<16x5xf32> into vector<3x5xf32>
    }} : vector<3x5x16xi1> -> vector<3x5xf32>
    scf.yield %more : vector<3x5xf32>
  }}
  %r = vector.transfer_write %sum, %c[%0, %0] : vector<3x5xf32>, tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}}"""


@pytest.mark.parametrize(
    ("equal", "other"), [(packed(0.0), packed(0.001)), (masked(40), masked(39)), (masked(40), masked(41))]
)
def test_a_matmul_in_another_shape(equal, other):
    assert isinstance(over_the_reals(MATMUL, equal), Proved)
    assert "result 0 at [0, 0] is not the same formula" in over_the_reals(MATMUL, other).gap.message


def repeated(op, count="%n", head="%n: index", first=""):
    return f"""func.func @f(%x: f32, {head}) -> f32 {{
  %0 = arith.constant 0 : index  %1 = arith.constant 1 : index  {first}
  %r = scf.for %i = %0 to {count} step %1 iter_args(%a = %x) -> f32 {{
    %b = arith.{op} %a, %a : f32
    scf.yield %b : f32
  }}
  return %r : f32
}}"""


def test_the_statement_names_the_trip_counts():
    samples = [Sample(((), ()), (None, n)) for n in (2, 5)]
    answer = over_the_reals(repeated("addf"), repeated("addf"), *samples)
    assert answer == Proved("equal over the reals, for all values, where argument 1 is 2 or 5", True)


def test_an_integer_that_is_data_is_never_taken_from_the_runs():
    text = repeated("addf", head="%m: i32", first="%n = arith.index_cast %m : i32 to index")
    assert over_the_reals(text, text, Sample(((), ()), (None, 3))).gap.op == "scf.for"


def test_a_flag_that_steers_takes_both_values():
    def twice(limit):
        first = f"%2 = arith.constant {limit} : index\n%n = arith.select %p, %2, %1 : index"
        return repeated("addf", head="%p: i1", first=first)

    only_false = Sample(((), ()), (None, 0))
    assert isinstance(over_the_reals(twice(2), twice(2), only_false), Proved)
    assert isinstance(over_the_reals(twice(2), twice(3), only_false), NotProved)


@pytest.mark.parametrize(("squarings", "is_proved"), [(80, True), (104, False)])
def test_a_high_degree_takes_more_rounds_or_gets_no_proof(squarings, is_proved):
    answer = over_the_reals(repeated("mulf"), repeated("mulf"), Sample(((), ()), (None, squarings)))
    assert isinstance(answer, Proved) if is_proved else "too high a degree" in answer.gap.message


def test_the_budget_counts_work():
    text, long = repeated("addf"), Sample(((), ()), (None, 10**9))
    assert "--prove has a larger one" in over_the_reals(text, text, long, effort=Effort.ROUTINE).gap.message
    short = [Sample(((), ()), (None, n)) for n in range(4)]
    assert over_the_reals(text, text, *short, long, effort=Effort.ROUTINE).statement.endswith(
        "is 0, 1, 2 or 3"
    )
