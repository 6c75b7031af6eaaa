"""What a real caller and a real machine may do: call twice, alias, keep a result, have longer vectors."""

import pytest
from helpers import product
from helpers.jit import TO_LLVM
from helpers.passes import module_of
from helpers.product import rules, write

T = "memref<16xf32>"
INDICES = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 4, 5, 16))
APART = "the memref arguments do not overlap; --may-alias tries those that do"


def check(text, skip_inputs=(), **options):
    """Without the aimed inputs, which take most of the time."""
    aimed = ["sizes", "rows", "threshold", "extreme", "exhaustive"]
    return product.check(text, skip_inputs=[*aimed, *skip_inputs], **options)


def function(signature, body, before=""):
    return f"{before}\nfunc.func @f{signature} {{\n{INDICES}{body}\n}}".replace("!T", T)


@pytest.fixture
def against(tmp_path):
    return lambda source, compiled, **options: check(
        source, against=write(tmp_path, "after.mlir", compiled), **options
    )


def notes(result):
    return [note.message for note in result.findings[0].notes]


TOTAL = function(
    "(%x: f32) -> f32",
    """%g = memref.get_global @g : !T
    %old = memref.load %g[%c0] : !T
    %new = arith.addf %old, %x : f32
    memref.store %new, %g[%c0] : !T
    return %new : f32""",
    'memref.global "private" @g : !T = dense<0.0>',
)


@pytest.mark.parametrize("lowering", ["cse", TO_LLVM])
def test_a_second_call_sees_the_globals(against, lowering):
    forgetful = str(module_of(TOTAL.replace("memref.store", "// "), lowering))
    result = against(TOTAL, forgetful)
    assert rules(result) == ["mismatch"] and result.findings[0].input_kind == "second-call"
    assert "only in a second call" in notes(result)
    right = check(TOTAL, pipeline=lowering)
    assert right.verdict == "pass" and "second-call" in right.input_kinds


def test_a_second_call_can_be_left_out(against):
    result = against(TOTAL, TOTAL.replace("memref.store", "// "), skip_inputs=["second-call"])
    assert result.verdict == "pass" and any("called once" in each for each in result.assumptions)


def store_and_load(store_first, loaded="%c5", mark=""):
    ops = ["memref.store %v, %y[%c0] : !T", f"%r = memref.load %x[{loaded}] : !T"]
    body = "\n".join(ops if store_first else ops[::-1])
    return function(f"(%x: !T {mark}, %y: !T, %v: f32) -> f32", f"{body}\nreturn %r : f32")


@pytest.mark.parametrize(("loaded", "where"), [("%c0", "at the start"), ("%c5", "at element 5")])
def test_arguments_overlap_under_may_alias(against, loaded, where):
    source, swapped = store_and_load(True, loaded), store_and_load(False, loaded)
    result = against(source, swapped, may_alias=True)
    assert rules(result) == ["mismatch"] and result.findings[0].input_kind == "aliased"
    assert f"only with argument 1 lying {where} of argument 0" in notes(result)
    apart = against(source, swapped)
    assert apart.verdict == "pass" and APART in apart.assumptions


def test_right_code_passes_with_overlaps():
    result = check(store_and_load(True), pipeline=TO_LLVM, may_alias=True)
    assert result.verdict == "pass" and "aliased" in result.input_kinds and APART not in result.assumptions


def test_the_source_may_rule_an_overlap_out(against):
    marked = (store_and_load(order, mark="{llvm.noalias}") for order in (True, False))
    assert against(*marked, may_alias=True).verdict == "pass"
    # Its iterations would race on shifted arguments, so the vectors of 8 are right.
    exp = function("(%x: !T, %y: !T)", "linalg.negf ins(%x : !T) outs(%y : !T)\nreturn")
    assert check(exp, pipeline="vectorized", may_alias=True).verdict == "pass"


@pytest.mark.parametrize(("may_alias", "verdict"), [(False, "pass"), (True, "unknown")])
def test_a_proof_that_needs_arguments_apart_does_not_hold_under_may_alias(may_alias, verdict):
    body = """%no = arith.constant false
      %yes = arith.constant true
      %buffer = memref.alloc() : !T
      memref.store %no, %x[%c0] : memref<1xi1>
      memref.store %yes, %y[%c0] : memref<1xi1>
      %flag = memref.load %x[%c0] : memref<1xi1>
      scf.if %flag { memref.dealloc %buffer : !T }
      memref.dealloc %buffer : !T
      return"""
    text = function("(%x: memref<1xi1>, %y: memref<1xi1>)", body)
    assert check(text, pipeline="none", static_only=True, may_alias=may_alias).verdict == verdict


def test_blame_repeats_the_circumstances():
    loop = function(
        "(%x: !T, %y: !T)",
        """affine.for %i = 0 to 16 {
          %e = affine.load %x[%i] : !T
          %d = arith.addf %e, %e : f32
          affine.store %d, %y[%i] : !T
        }
        return""",
    )
    pipeline = "cse,func.func(affine-super-vectorize{virtual-vector-size=8}),canonicalize"
    result = check(loop, pipeline=pipeline, may_alias=True)
    assert {finding.pass_name for finding in result.findings} == {"affine-super-vectorize"}


def returning(first, second):
    return function(
        "(%x: !T) -> (!T, !T)",
        f"""%g = memref.get_global @g : !T
        memref.copy %x, %g : !T to !T
        %a = memref.alloc() : !T
        %b = memref.alloc() : !T
        memref.copy %x, %a : !T to !T
        memref.copy %x, %b : !T to !T
        return {first}, {second} : !T, !T""",
        'memref.global "private" @g : !T = dense<0.0>',
    )


@pytest.mark.parametrize("lowering", ["cse", TO_LLVM])
@pytest.mark.parametrize(("first", "other"), [("%x", "argument 0"), ("%g", "a global"), ("%b", "result 1")])
def test_a_result_must_not_newly_alias(against, first, other, lowering):
    options = {"ignore": ["leak"], "pool": "none"}
    result = against(returning("%a", "%b"), str(module_of(returning(first, "%b"), lowering)), **options)
    assert [f.message for f in result.findings] == [
        f"result 0 shares its buffer with {other}, but the source's does not"
    ]
    assert check(returning(first, "%b"), pipeline=lowering, **options).verdict == "pass"


def test_a_clone_may_alias(against):
    clone = function("(%x: !T) -> !T", "%r = bufferization.clone %x : !T to !T\nreturn %r : !T")
    assert against(clone, function("(%x: !T) -> !T", "return %x : !T")).verdict == "pass"


@pytest.mark.parametrize("lowering", ["cse", TO_LLVM])
def test_the_sources_read_only_mark_holds(against, lowering):
    source = "func.func @f(%x: tensor<16xf32> MARK, %v: f32) -> f32 { return %v : f32 }"
    scratch = function("(%x: !T, %v: f32) -> f32", "memref.store %v, %x[%c0] : !T\nreturn %v : f32")
    compiled = str(module_of(scratch, lowering))
    assert against(source.replace("MARK", ""), compiled).stages["compare"] == "pass"
    marked = source.replace("MARK", "{bufferization.writable = false}")
    assert rules(against(marked, compiled)) == ["read-only-write"]


def filling(step, lanes):
    return function(
        "(%x: !T, %v: f32)",
        f"""%vscale = vector.vscale
        %scaled = arith.muli %vscale, %c4 : index
        %all = vector.broadcast %v : f32 to vector<{lanes}xf32>
        scf.for %i = %c0 to %c16 step {step} {{ vector.store %all, %x[%i] : !T, vector<{lanes}xf32> }}
        return""",
    )


def test_scalable_vectors_run_with_each_vscale(against):
    source = function("(%x: !T, %v: f32)", "linalg.fill ins(%v : f32) outs(%x : !T)\nreturn")
    right = against(source, filling("%scaled", "[4]"))
    assert right.verdict == "pass"
    assert [each for each in right.assumptions if "vscale" in each] == ["vscale is 1, 2 or 4"]
    skips = against(source, filling("%scaled", "4"))
    assert rules(skips) == ["mismatch"] and "only with vscale 2" in notes(skips)
    assert rules(against(source, filling("%c4", "[4]"))) == ["out-of-bounds"]
    assert check(filling("%scaled", "4"), pipeline=TO_LLVM).verdict == "pass"


def copying_flags(body):
    return function("(%x: !F, %y: !F)", f"{body}\nreturn").replace("!F", "memref<2x11xi1>")


def test_vectors_of_i1_are_packed(against):
    source = copying_flags("memref.copy %x, %y : !F to !F")
    vectors = copying_flags(
        """%v = vector.load %x[%c0, %c0] : !F, vector<2x11xi1>
        vector.store %v, %y[%c0, %c0] : !F, vector<2x11xi1>"""
    )
    assert rules(against(source, vectors)) == ["mismatch"]
    own = check(vectors, pipeline="cse")
    assert own.verdict == "pass" and any("a byte a lane" in each for each in own.assumptions)


def test_packed_flags_come_back_as_they_went(against):
    signature = "(%v: vector<2x11xi1>) -> vector<2x11xi1>"
    spilled = """%m = memref.alloca() : memref<2x11xi1>
        vector.store %v, %m[%c0, %c0] : memref<2x11xi1>, vector<2x11xi1>
        %r = vector.load %m[%c0, %c0] : memref<2x11xi1>, vector<2x11xi1>
        return %r : vector<2x11xi1>"""
    source = function(signature, "return %v : vector<2x11xi1>")
    assert against(source, function(signature, spilled)).verdict == "pass"


def test_the_vectorized_pipeline_keeps_flags_out_of_vectors():
    source = """func.func @f(%x: tensor<16xf32>, %y: tensor<16xf32>) -> tensor<16xi1> {
      %sum = arith.addf %x, %y : tensor<16xf32>
      %r = arith.cmpf olt, %sum, %y : tensor<16xf32>
      return %r : tensor<16xi1>
    }"""
    assert check(source, pipeline="vectorized").verdict == "pass"
    assert check(source, pipeline=f"vectorized,{TO_LLVM}").verdict == "pass"
