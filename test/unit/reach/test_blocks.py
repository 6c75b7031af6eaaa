"""Code that never ran is reached, shown dead, or makes the verdict unknown."""

import pytest
from helpers.jit import TO_LLVM
from helpers.passes import module_of
from helpers.product import check, rules, write

TO_BRANCHES = "convert-scf-to-cf"
# These take most of the time. Leaving any out turns the gap into an assumption, so not every test can.
QUICKLY = {"skip_inputs": ["sizes", "rows", "threshold", "extreme", "exhaustive"]}


def function(body, more=""):
    return f"""
func.func @f(%x: memref<?xi32>, %k: index) -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xi32>
  %zero = arith.constant 0 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> i32 {{
    %e = memref.load %x[%i] : memref<?xi32>
    %t = arith.addi %s, %e : i32
    scf.yield %t : i32
  }}
  {body}
}}
{more}"""


SOURCE = function("return %sum : i32")


def special_case(condition, is_wrong=False):
    return function(f"""{condition}
  %r = scf.if %rare -> i32 {{
    %other = arith.constant {int(is_wrong)} : i32
    %t = arith.addi %sum, %other : i32
    scf.yield %t : i32
  }} else {{
    scf.yield %sum : i32
  }}
  return %r : i32""")


def against(tmp_path, compiled, source=SOURCE, **options):
    return check(source, against=write(tmp_path, "after.mlir", compiled), **options)


def holds(expression, *operands):
    """`%rare` is whether the affine `expression` of d0, d1, ... is zero."""
    inputs = ", ".join(f"d{n}" for n in range(len(operands)))
    return f"""%a = affine.apply affine_map<({inputs}) -> ({expression})>({", ".join(operands)})
  %rare = arith.cmpi eq, %a, %c0 : index"""


ON_A_SIZE = holds("d0 * 3 - 1254", "%n")
ON_BOTH = holds("d0 * 100 + d1 mod 100 - 9077", "%n", "%k")
DEAD = holds("(d0 * 4) mod 8 - 2", "%n")
# No solver sees through a sine.
HASHED = """%p = arith.constant 0.123456789 : f64
  %h = arith.sitofp %sum : i32 to f64
  %g = math.sin %h : f64
  %rare = arith.cmpf oeq, %g, %p : f64"""


@pytest.mark.parametrize("condition", [ON_A_SIZE, ON_BOTH], ids=["size", "size and scalar"])
def test_a_rare_path_is_reached(tmp_path, condition):
    wrong = against(tmp_path, special_case(condition, is_wrong=True), **QUICKLY)
    assert rules(wrong) == ["mismatch"] and wrong.findings[0].input_kind == "reaching"
    right = against(tmp_path, special_case(condition), **QUICKLY)
    assert right.verdict == "pass" and right.metrics["blocks_run"] == right.metrics["blocks"] == 3


def test_an_element_that_decides_is_chosen(tmp_path):
    source = SOURCE.replace("%zero = ", "%first = memref.load %x[%c1] : memref<?xi32>\n  %zero = ")
    condition = """%first = memref.load %x[%c1] : memref<?xi32>
  %p = arith.constant 1234567891 : i32
  %odd = arith.constant 77 : i32
  %h = arith.muli %first, %odd : i32
  %rare = arith.cmpi eq, %h, %p : i32"""
    assert rules(against(tmp_path, special_case(condition, is_wrong=True), source, **QUICKLY)) == ["mismatch"]


def test_dead_code_passes_and_is_told(tmp_path):
    result = against(tmp_path, special_case(DEAD, is_wrong=True))
    assert result.verdict == "pass"
    assert "1 of 3 conditional blocks never ran: 1 cannot be reached" in result.notes


def test_added_code_that_nothing_reaches_is_unknown(tmp_path):
    result = against(tmp_path, special_case(HASHED, is_wrong=True))
    assert result.verdict == "unknown"
    assert [(gap.kind, gap.op, gap.location.line) for gap in result.gaps] == [("never-ran", "scf.if", 16)]


@pytest.mark.parametrize("pipeline", ["cse", TO_BRANCHES])
def test_the_sources_own_rare_code_is_an_assumption(pipeline):
    result = check(special_case(HASHED, is_wrong=True), pipeline=pipeline)
    assert result.verdict == "pass"
    assert any("m.mlir:16" in each and "never ran" in each for each in result.assumptions)


def test_a_given_shape_rules_a_path_out(tmp_path):
    result = against(tmp_path, special_case(ON_A_SIZE, is_wrong=True), shape={0: [5]})
    assert result.verdict == "pass" and any("cannot be reached" in note for note in result.notes)


def test_the_sources_demands_rule_a_path_out(tmp_path):
    source = """func.func @f(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.copy ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}"""
    checked = """%c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %m = memref.dim %y, %c0 : memref<?xf32>
  %differ = arith.cmpi ne, %n, %m : index
  scf.if %differ { linalg.copy ins(%y : memref<?xf32>) outs(%x : memref<?xf32>) }
  linalg.copy"""
    assert against(tmp_path, source.replace("linalg.copy", checked), source).verdict == "pass"


def remainder(size):
    """Steps of 4 over a multiple of `size`, with a wrong remainder loop and a wrong test in the body."""
    return function(f"""%c4 = arith.constant 4 : index
  %all = affine.apply affine_map<(d0) -> (d0 * {size})>(%n)
  %whole = affine.apply affine_map<(d0) -> (d0 floordiv 4 * 4)>(%all)
  %r = func.call @rest(%whole, %all, %sum) : (index, index, i32) -> i32
  %q = scf.for %i = %c0 to %all step %c4 iter_args(%s = %r) -> i32 {{
    %left = arith.subi %all, %i : index
    %short = arith.cmpi slt, %left, %c4 : index
    %t = scf.if %short -> i32 {{ scf.yield %zero : i32 }} else {{ scf.yield %s : i32 }}
    scf.yield %t : i32
  }}
  return %q : i32""", """func.func private @rest(%from: index, %to: index, %sum: i32) -> i32 {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %from to %to step %c1 iter_args(%s = %sum) -> i32 {
    %t = arith.addi %s, %s : i32
    scf.yield %t : i32
  }
  return %r : i32
}""")  # fmt: skip


@pytest.mark.parametrize("passes", ["cse", TO_BRANCHES])
def test_a_remainder_that_cannot_run(tmp_path, passes):
    def lowered(size):
        return str(module_of(remainder(size), passes))

    assert against(tmp_path, lowered(8)).verdict == "pass"
    assert rules(against(tmp_path, lowered(6), **QUICKLY)) == ["mismatch"]


def test_blocks_are_counted_for_code_in_the_llvm_dialect():
    result = check(special_case(ON_A_SIZE, is_wrong=True), pipeline=TO_LLVM, **QUICKLY)
    assert result.verdict == "pass" and "reaching" in result.input_kinds
    assert result.metrics["blocks_run"] == result.metrics["blocks"]


@pytest.mark.parametrize(("divisor", "verdict"), [("%zero", "pass"), ("%sum", "unknown")])
def test_added_code_that_divides_by_zero_only_stops(tmp_path, divisor, verdict):
    compiled = special_case(HASHED).replace("arith.addi %sum, %other", f"arith.divsi %sum, {divisor}")
    assert against(tmp_path, compiled).verdict == verdict


def test_the_error_paths_of_coroutines_are_an_assumption():
    text = """func.func @f(%m: memref<f32>, %x: f32) {
      %first = async.execute { async.yield }
      %second = async.execute [%first] { memref.store %x, %m[] : memref<f32>
        async.yield }
      async.await %second : !async.token
      return
    }"""
    assert check(text, pipeline="async-to-async-runtime,async-runtime-ref-counting").verdict == "pass"
