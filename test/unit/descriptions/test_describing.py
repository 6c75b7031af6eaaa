"""A description serves the source and the output alike."""

import pytest
from helpers.product import EXAMPLES

import mlirguard
from mlirguard.ir.reading import foreign
from mlirguard.pipeline import syntax

ENERGY = (EXAMPLES / "dialects/energy.mlir").read_text()
TILE = EXAMPLES / "dialects/tile.py"


@pytest.fixture
def check(tmp_path):
    def checked(source, against=None, description=None, **options):
        if against:
            (tmp_path / "against.mlir").write_text(against)
            options["against"] = tmp_path / "against.mlir"
        (tmp_path / "own.py").write_text(f"import mlirguard\nimport numpy as np\n{description or ''}")
        options["skip_inputs"] = ["special", "extreme", "rows", "threshold"]
        return mlirguard.check_text(source, load=[TILE, tmp_path / "own.py"], **options).results

    return checked


def rules(result):
    return [finding.rule for finding in result.findings]


def test_every_kind_of_op_is_compiled_and_run(check):
    (result,) = check(ENERGY)
    assert result.verdict == "pass", result.reasons
    assert "guarded run" in result.summaries["execute"]
    assert "ignored #tile.banked, which mlirguard does not know" in result.notes
    assert "in @energy, argument 0 is tile.input 0; result 0 is tile.output 1" in result.notes


def test_a_changed_property_of_an_output_op_is_a_mismatch(check):
    assert check(ENERGY, ENERGY.replace("axis = 1", "axis = -1"))[0].verdict == "pass"
    assert rules(check(ENERGY, ENERGY.replace("axis = 1", "axis = 0"))[0]) == ["mismatch"]


@pytest.mark.parametrize(("port", "said"), [(0, "the source has no such argument"), (1, "no longer gives")])
def test_another_argument_or_result_is_not_compared(check, port, said):
    (result,) = check(ENERGY, ENERGY.replace(f"port = {port}", "port = 7"))
    assert result.verdict == "unknown"
    assert said in " ".join([*result.reasons, *result.notes])


def test_a_pass_gets_the_own_ops_and_is_blamed(check):
    description = """
@mlirguard.python_pass("skip-the-stage")
def skip(module, run):
    ops = {op.operation.name: op for op in module.body.operations[0].regions[0].blocks[0]}
    ops["tile.prefix_sum"].operands[0] = ops["tile.pin"].result
"""
    (result,) = check(ENERGY, description=description, pipeline="cse,skip-the-stage,cse")
    assert [(f.rule, f.pass_name) for f in result.findings] == [("mismatch", "skip-the-stage")]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return '%r = arith.addf'", "is not valid MLIR"),
        ("return None", "does not cover"),
        ("return ''", "another number of results"),
        ("return 1 / 0", "raised ZeroDivisionError"),
        ("return '%r = arith.constant 1 : i32\\nreturn %r : i32'", "another type"),
    ],
)
def test_a_wrong_description_leaves_the_op_unknown(check, body, said):
    description = f"@mlirguard.expands('tile.square')\ndef square(op): {body}"
    (result,) = check(ENERGY, description=description, static_only=True, pipeline="none")
    assert result.verdict == "unknown"
    assert any("tile.square" in note and said in note for note in result.notes), result.notes


KERNELS = """
@mlirguard.evaluates("my.axpy")
def axpy(op, a, x, y):
    y += a * x


@mlirguard.evaluates("my.halve", elementwise=True)
def halve(op, x):
    return x >> 1


@mlirguard.evaluates("my.twice")
def twice(op, x):
    return np.concatenate([x, x])
"""
STRIDED = "memref<?xf32, strided<[?], offset: ?>>"
AXPY = f"""func.func @f(%a: f32, %x: {STRIDED}, %y: {STRIDED}) {{
  linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
      ins(%x : {STRIDED}) outs(%y : {STRIDED}) {{
  ^bb0(%p: f32, %q: f32):
    %product = arith.mulf %a, %p : f32
    %sum = arith.addf %q, %product : f32
    linalg.yield %sum : f32
  }}
  return
}}"""


@pytest.mark.parametrize(("operands", "found"), [("%x, %y", []), ("%y, %y", ["mismatch"])])
def test_a_numpy_meaning_runs_on_the_buffers_of_compiled_code(check, operands, found):
    output = f"""func.func @f(%a: f32, %x: {STRIDED}, %y: {STRIDED}) {{
      "my.axpy"(%a, {operands}) : (f32, {STRIDED}, {STRIDED}) -> ()
      return
    }}"""
    (result,) = check(AXPY, output, KERNELS)
    assert (rules(result), result.reasons) == (found, [])


def test_numpy_meanings_on_narrow_scalars_and_dynamic_tensors_are_compiled(check):
    source = """func.func @f(%x: tensor<?xi4>) -> tensor<?xi4> {
      %halves = linalg.map ins(%x : tensor<?xi4>) outs(%x : tensor<?xi4>) (%e: i4, %o: i4) {
        %half = "my.halve"(%e) : (i4) -> i4
        linalg.yield %half : i4
      }
      return %halves : tensor<?xi4>
    }
    func.func @g(%x: tensor<?xbf16>) -> tensor<?xbf16> {
      %two = "my.twice"(%x) : (tensor<?xbf16>) -> tensor<?xbf16>
      %four = "my.twice"(%two) : (tensor<?xbf16>) -> tensor<?xbf16>
      return %four : tensor<?xbf16>
    }"""
    for result in check(source, description=KERNELS):
        assert result.verdict == "pass", (result.reasons, result.findings)
        assert "guarded run" in result.summaries["execute"]


def test_a_function_that_raises_in_compiled_code_is_an_error(check):
    output = f"""func.func @f(%a: f32, %x: {STRIDED}, %y: {STRIDED}) {{
      "my.axpy"(%x) : ({STRIDED}) -> ()
      return
    }}"""
    (result,) = check(AXPY, output, KERNELS)
    assert result.verdict == "error"
    assert "the function for my.axpy" in result.reasons[0] and "TypeError" in result.reasons[0]


def test_views_and_accesses_are_followed_by_the_proof(check):
    description = "mlirguard.describe('my.window', kind='view')\nmlirguard.describe('my.fill', writes=[-1])"
    function = """func.func @{name}() {{
      %buffer = memref.alloc() : memref<8xf32>
      %window = "my.window"(%buffer) : (memref<8xf32>) -> memref<4xf32>
      {first}
      {second}
      return
    }}"""
    use, free = '"my.fill"(%window) : (memref<4xf32>) -> ()', "memref.dealloc %buffer : memref<8xf32>"
    source = function.format(name="a", first=use, second=free) + function.format(
        name="b", first=free, second=use
    )
    right, wrong = check(source, description=description, static_only=True)
    assert (right.verdict, rules(wrong)) == ("pass", ["use-after-free"])


def test_functions_inside_an_unknown_op_are_checked_under_its_anchors(check):
    def variant(name, op):
        return f""""my.variant"() <{{sym_name = "{name}"}}> ({{ builtin.module {{
          func.func private @step(%x: i32) -> i32 {{ %y = arith.{op} %x, %x : i32  return %y : i32 }}
          func.func @main(%x: i32) -> i32 {{ %y = call @step(%x) : (i32) -> i32  return %y : i32 }}
        }} }}) : () -> ()\n"""

    results = check(variant("a", "addi") + variant("b", "muli"), variant("a", "addi") + variant("b", "subi"))
    assert {result.entry: result.verdict for result in results} == {"main": "pass", "b.main": "fail"}
    (element,) = syntax.parse("builtin.module(my.variant(builtin.module(func.func(cse))))")
    assert element.anchors == ("my.variant", "builtin.module", "func.func")


def test_foreign_spaces_and_mappings_are_ignored_and_given_back(check):
    source = """#space = #my.space<"a>b">
    func.func @f(%x: memref<8xf32, #space>, %y: memref<8xf32, strided<[1]>, #my.fast>) {
      scf.forall (%i) in (8) {
        %e = memref.load %x[%i] : memref<8xf32, #space>
        memref.store %e, %y[%i] : memref<8xf32, strided<[1]>, #my.fast>
      } {mapping = [#my.core<0>]}
      return
    }"""
    (result,) = check(source, pipeline="cse")
    assert result.verdict == "pass"
    assert "ignored #my.space, #my.fast and #my.core, which mlirguard does not know" in result.notes
    assert foreign.unwrapped(foreign.wrapped(source)).replace(" ", "") == source.replace(" ", "")


def test_aliases_are_inlined_only_inside_foreign_attributes():
    text = "#map = affine_map<(i) ->\n  (i)> // a map\n#maps = [#map]\n#e = #my.encoding<#maps, #gone>\n#f = #map"
    assert foreign.with_aliases_inlined(text) == text.replace("<#maps", "<[affine_map<(i) -> (i)>]")


def test_an_unknown_name_lists_those_that_ship():
    (result,) = mlirguard.check_text(ENERGY, load=["ire"]).results
    assert result.verdict == "error" and "graph-compiler and iree" in result.reasons[0]


def test_graph_compilers_two_pools():
    source = """func.func @f() {{
      %a = "cpuruntime.alloc"() <{{threadLocal, operandSegmentSizes = array<i32: 0, 0>}}> : () -> memref<4xf32>
      "cpuruntime.dealloc"(%a) {} : (memref<4xf32>) -> ()
      return
    }}"""
    for flag, found in (("<{threadLocal}>", []), ("", ["invalid-free"])):
        (result,) = mlirguard.check_text(
            source.format(flag), load=["graph-compiler"], static_only=True
        ).results
        assert (rules(result), result.reasons) == (found, [])


def test_a_schedule_with_foreign_steps_is_set_aside(check):
    source = """func.func @f(%x: i32) -> i32 { return %x : i32 }
    module attributes {transform.with_named_sequence} {
      "transform.named_sequence"() <{sym_name = "__transform_main", function_type = () -> ()}> ({
        "transform.my.tile"() : () -> ()
        "transform.yield"() : () -> ()
      }) : () -> ()
    }"""
    assert [result.verdict for result in check(source)] == ["pass"]
    assert foreign.unwrapped(foreign.wrapped(source)) == source


def test_four_bit_floats_are_moved_but_not_rounded_to(check):
    source = """func.func @moved(%x: tensor<8xi4>) -> tensor<8xf4E2M1FN> {
      %y = arith.bitcast %x : tensor<8xi4> to tensor<8xf4E2M1FN>
      return %y : tensor<8xf4E2M1FN>
    }
    func.func @rounded(%x: f32) -> f4E2M1FN {
      %y = arith.truncf %x : f32 to f4E2M1FN
      return %y : f4E2M1FN
    }"""
    moved, rounded = check(source, pipeline="arith-expand{include-f4e2m1}")
    assert (moved.verdict, rounded.verdict) == ("pass", "unknown")


@pytest.mark.parametrize(("place", "verdict"), [("%i", "pass"), ("0", "unknown")])
def test_a_numpy_meaning_that_changes_a_shared_buffer_may_race(check, place, verdict):
    whole, row = "memref<4xf32>", "memref<1xf32, strided<[1], offset: ?>>"
    source = f"""func.func @f(%x: {whole}, %y: {whole}) {{
      affine.for %i = 0 to 4 {{
        %zero = arith.constant 0 : index
        %row = memref.subview %y[{place.replace("0", "%zero")}] [1] [1] : {whole} to {row}
        "my.first"(%x, %row) : ({whole}, {row}) -> ()
      }}
      return
    }}"""
    output = source.replace("affine.for %i = 0 to 4", "scf.forall (%i) in (4)")
    meaning = "@mlirguard.evaluates('my.first')\ndef first(op, x, y):\n    y[0] = x[0]"
    (result,) = check(source, output, meaning)
    assert (result.verdict, "may race" in str(result.reasons)) == (verdict, verdict == "unknown")


def test_an_expansion_may_hold_an_op_with_a_callee_of_its_own(check):
    description = """
@mlirguard.expands("my.root")
def root(op):
    return f'%r = "my.call"({op.operands[0]}) {{callee = "sqrt"}} : (f32) -> f32\\nreturn %r'
"""
    source = 'func.func @f(%x: f32) -> f32 {\n%r = "my.root"(%x) : (f32) -> f32\nreturn %r : f32\n}'
    (result,) = check(source, description=description, pipeline="cse")
    reasons = " ".join(result.reasons)
    assert result.verdict == "unknown" and "my.call" in reasons and "internal error" not in reasons
