"""Pairs of integer functions that are equal, each beside a twin that is not."""

import pytest
from helpers.equivalence import for_integers
from helpers.product import check, rules, write

from mlirguard.equivalence.question import Effort, NotProved, Proved, Sample
from mlirguard.results import GapKind

CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 2, 3, 7, 31, 1000))


def scalar(body):
    return f"func.func @f(%x: i32, %y: i32) -> i32 {{\n{CONSTANTS}\n{body}\nreturn %r : i32\n}}"


def i32(*lines):
    return scalar("\n".join(f"%{line.replace('= ', '= arith.')} : i32" for line in lines))


def of_map(result):
    return f"""func.func @f(%i: index, %j: index) -> index {{
  %r = affine.apply affine_map<(i, j) -> ({result})>(%i, %j)
  return %r : index
}}"""


def elementwise(*lines, shape="64"):
    t = f"tensor<{shape}xi32>"
    body = "\n".join(f"%{line.replace('= ', '= arith.')} : i32" for line in lines)
    return f"""func.func @f(%t: {t}) -> {t} {{
  {CONSTANTS}
  %m = linalg.map ins(%t : {t}) outs(%t : {t}) (%x: i32, %unused: i32) {{
    {body}
    linalg.yield %r : i32
  }}
  return %m : {t}
}}"""


def stores_if(predicate, bound):
    return f"""func.func @f(%x: i32, %m: memref<2xi32>) {{
  %bound = arith.constant {bound} : i32
  %c = arith.cmpi {predicate}, %x, %bound : i32
  scf.if %c {{ affine.store %x, %m[1] : memref<2xi32> }}
  return
}}"""


def gathers(index, size):
    return f"""func.func @f(%i: index, %t: tensor<{size}xf32>) -> f32 {{
  %k = affine.apply affine_map<(i) -> ({index})>(%i)
  %r = tensor.extract %t[%k] : tensor<{size}xf32>
  return %r : f32
}}"""


def switch(case):
    return scalar(f"""cf.switch %x : i32, [default: ^end(%y : i32), {case}: ^end(%c7 : i32)]
      ^end(%r: i32):""")


def rounds_up(test):
    return i32(
        "q = divsi %x, %y", "p = muli %q, %y", "inexact = cmpi ne, %p, %x", "a = cmpi slt, %x, %c0",
        "b = cmpi slt, %y, %c0", f"s = cmpi {test}, %x, %y", "up = addi %q, %c1", "u = select %inexact, %up, %q",
        "r = select %same, %u, %q",
    ).replace(f"%s = arith.cmpi {test}, %x, %y : i32", f"%same = arith.cmpi {test}, %a, %b : i1")  # fmt: skip


def adds_in_a_loop(start):
    return scalar(f"""%n = arith.andi %x, %c3 : i32
      %r = scf.for %i = {start} to %n step %c1 iter_args(%sum = %c0) -> i32 : i32 {{
        %next = arith.addi %sum, %y : i32
        scf.yield %next : i32
      }}""")


def branches_on_a_sum(flag):
    return scalar(f"""%s = arith.addi %x, %c1 {flag} : i32
      %c = arith.cmpi sgt, %s, %x : i32
      cf.cond_br %c, ^end(%y : i32), ^end(%y : i32)
      ^end(%r: i32):""")


def takes(lanes):
    """Two elements of the table, with a gather of which this many lanes are on, or else one by one."""
    if lanes:
        body = f"""%on = vector.constant_mask [{lanes}] : vector<3xi1>
        %g = vector.gather %t[%zero] [%at], %on, %at : tensor<9xi32>, vector<3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
        %r0 = vector.extract %g[0] : i32 from vector<3xi32>
        %r1 = vector.extract %g[1] : i32 from vector<3xi32>"""
    else:
        body = "\n".join(
            f"""%a{n} = vector.extract %at[{n}] : i32 from vector<3xi32>
            %i{n} = arith.index_cast %a{n} : i32 to index
            %r{n} = tensor.extract %t[%i{n}] : tensor<9xi32>"""
            for n in range(2)
        )
    return f"""func.func @f(%t: tensor<9xi32>, %at: vector<3xi32>) -> (i32, i32) {{
      %zero = arith.constant 0 : index
      {body}
      return %r0, %r1 : i32, i32
    }}"""


GUARDED = """%z = arith.cmpi ne, %y, %c0 : i32
%r = scf.if %z -> i32 { %q = arith.divui %x, %y : i32  scf.yield %q : i32 } else { scf.yield %c0 : i32 }"""
IS_RARE = ("s = muli %x, %c7", "c = cmpi eq, %s, %c1000", "r = select %c, %c0, %x")

# The source, a form that refines it, and one that does not.
TRIPLES = {
    "a shift for a division": (i32("r = divui %x, %c2"), i32("r = shrui %x, %c1"), i32("r = shrsi %x, %c1")),
    "a flag may go but not come": (
        i32("r = addi %x, %y overflow<nsw>"),
        i32("r = addi %x, %y"),
        i32("r = addi %x, %y overflow<nsw, nuw>"),
    ),
    "a flag allows a fold": (
        i32("s = addi %x, %c1 overflow<nsw>", "r = maxsi %s, %x"),
        i32("r = addi %x, %c1"),
        i32("s = addi %x, %c1", "r = maxui %s, %x"),
    ),
    "a division stays behind its guard": (
        scalar(GUARDED),
        i32("z = cmpi eq, %y, %c0", "d = maxui %y, %c1", "q = divui %x, %d", "r = select %z, %c0, %q"),
        i32("z = cmpi eq, %y, %c0", "q = divui %x, %y", "r = select %z, %c0, %q"),
    ),
    "an expanded division": (i32("r = ceildivsi %x, %y"), rounds_up("eq"), rounds_up("ne")),
    "nested divisions in a map": (
        of_map("(i floordiv 3) floordiv 5 + j"),
        of_map("i floordiv 15 + j"),
        of_map("(i ceildiv 3) floordiv 5 + j"),
    ),
    "a remainder of a quotient": (
        of_map("(i floordiv 6) mod 7"),
        of_map("(i mod 42) floordiv 6"),
        of_map("(i mod 42) floordiv 7"),
    ),
    "an elementwise body": (
        elementwise("r = remui %x, %c2"),
        elementwise("r = andi %x, %c1"),
        elementwise("r = remsi %x, %c2"),
    ),
    "a branch with an effect": (stores_if("sgt", 999), stores_if("sge", 1000), stores_if("sge", 999)),
    "a branch on poison": (branches_on_a_sum(""), i32("r = ori %y, %y"), branches_on_a_sum("overflow<nsw>")),
    "a masked gather": (takes(0), takes(2), takes(3)),
    "a switch": (switch(1000), i32("c = cmpi eq, %x, %c1000", "r = select %c, %c7, %y"), switch(1001)),
    "a loop of few trips": (
        i32("n = andi %x, %c3", "r = muli %n, %y"),
        adds_in_a_loop("%c0"),
        adds_in_a_loop("%c1"),
    ),
    "an index into a short table": (gathers("i", 6), gathers("i mod 6", 6), gathers("i mod 5", 6)),
    "an index into a long table": (gathers("i", 600), gathers("i mod 600", 600), gathers("i mod 599", 600)),
}


@pytest.mark.parametrize("name", TRIPLES)
def test_a_refinement_is_proved_and_its_twin_is_not(name):
    source, equal, faulty = TRIPLES[name]
    assert isinstance(for_integers(source, equal), Proved)
    refused = for_integers(source, faulty)
    assert isinstance(refused, NotProved)
    assert next(iter(refused.candidates))


def test_the_statement_says_no_more_than_was_shown():
    assert for_integers(*TRIPLES["a switch"][:2]).statement == "equal bit for bit, for all values"
    dynamic = [elementwise(line, shape="?") for line in ("r = remui %x, %c2", "r = andi %x, %c1")]
    sizes = [Sample(((size,),), (None,)) for size in (5, 3)]
    assert for_integers(*dynamic, *sizes).statement.endswith("where argument 0 is 3 or 5")
    moderate = for_integers(of_map("i"), of_map("(i * 4 + 1) floordiv 8 + (i + 1) floordiv 2"))
    assert moderate.statement.endswith("beyond ±2^32")


def test_a_loop_of_any_length_names_itself():
    source = adds_in_a_loop("%c0").replace("to %n", "to %x")
    assert for_integers(source, source).gap.op == "scf.for"


def test_a_default_check_stops_at_its_budget():
    source, equal = (elementwise(line, shape="200x200") for line in ("r = remui %x, %c2", "r = andi %x, %c1"))
    assert for_integers(source, equal, effort=Effort.ROUTINE).gap.kind is GapKind.LIMIT


@pytest.mark.parametrize("shape", ["64", "400x400"])
def test_one_value_in_four_billion_gets_a_witness(tmp_path, shape):
    faulty = write(tmp_path, "after.mlir", elementwise(*IS_RARE, shape=shape))
    result = check(elementwise("r = ori %x, %x", shape=shape), against=faulty)
    assert rules(result) == ["mismatch"]
    assert result.findings[0].input_kind == "proof"


def test_a_fault_outside_the_range_is_neither_a_finding_nor_a_proof(tmp_path):
    faulty = write(tmp_path, "after.mlir", i32(*IS_RARE))
    result = check(i32("r = ori %x, %x"), against=faulty, range={0: (1, 9)})
    assert (result.verdict, result.values) == ("pass", "tested")


def test_the_solver_follows_the_poison_that_the_field_leaves_out():
    result = check(i32("s = shli %x, %y", "r = addi %s, %y overflow<nsw>"))
    assert result.proof == "equal bit for bit, for all values"


def test_skipping_extreme_inputs_holds_for_the_solver_too(tmp_path):
    faulty = write(tmp_path, "after.mlir", i32(*IS_RARE))
    result = check(i32("r = ori %x, %x"), against=faulty, skip_inputs=["extreme"])
    assert (result.verdict, result.values) == ("pass", "tested")
