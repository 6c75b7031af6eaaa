"""How a proof meets the verdict."""

import pytest
from helpers.product import CHAIN, check, rules, write

import mlirguard
from mlirguard.report.json import result_from_json, result_to_json

ROOT_OF_SQUARE = """func.func @f(%x: f32) -> f32 {
  %square = arith.mulf %x, %x : f32
  %r = math.sqrt %square : f32
  return %r : f32
}"""
MAGNITUDE = "func.func @f(%x: f32) -> f32 {\n%r = math.absf %x : f32\nreturn %r : f32\n}"
COMPLEX = """func.func @f(%x: f32) -> f32 {
  %z = complex.create %x, %x : complex<f32>
  %r = complex.re %z : complex<f32>
  return %r : f32
}"""


def dot_product(*parts):
    """In bf16, over the slices (start, length) of 4096 terms."""
    lines = [
        f"""%x{n} = tensor.extract_slice %x[{start}] [{length}] [1] : tensor<4096xbf16> to tensor<{length}xbf16>
  %y{n} = tensor.extract_slice %y[{start}] [{length}] [1] : tensor<4096xbf16> to tensor<{length}xbf16>
  %s{n + 1} = linalg.dot ins(%x{n}, %y{n} : tensor<{length}xbf16>, tensor<{length}xbf16>) outs(%s{n} : tensor<bf16>) -> tensor<bf16>"""
        for n, (start, length) in enumerate(parts)
    ]
    return f"""func.func @f(%x: tensor<4096xbf16>, %y: tensor<4096xbf16>) -> tensor<bf16> {{
  %s0 = arith.constant dense<0.0> : tensor<bf16>
  {chr(10).join(lines)}
  return %s{len(parts)} : tensor<bf16>
}}"""


@pytest.mark.parametrize("pipeline", ["default", "vectorized", "parallel"])
def test_a_plain_check_proves_what_it_can(pipeline):
    result = check(CHAIN, pipeline=pipeline)
    assert (result.verdict, result.values, result.proof) == (
        "pass",
        "proved",
        "equal over the reals, for all values",
    )
    assert result_from_json(result_to_json(result)).proof == result.proof


def test_a_failed_proof_is_no_finding(tmp_path):
    options = {"against": write(tmp_path, "after.mlir", MAGNITUDE), "range": {0: (-9, 9)}}
    plain, demanded = (check(ROOT_OF_SQUARE, prove=prove, **options) for prove in (False, True))
    assert (plain.verdict, plain.values) == ("pass", "tested")
    assert "not the same formula" in plain.proof
    assert (demanded.verdict, demanded.values, demanded.findings) == ("unknown", None, [])


def test_prove_names_the_op_in_the_way():
    (gap,) = check(COMPLEX, prove=True).gaps
    assert (gap.op, gap.location.line) == ("complex.create", 2)


def test_one_lost_term_of_a_long_sum_gets_a_witness(tmp_path):
    whole = dot_product((0, 4096))
    equal = check(whole, against=write(tmp_path, "equal.mlir", dot_product((0, 2747), (2747, 1349))))
    assert (equal.verdict, equal.values) == ("pass", "proved")
    faulty = check(whole, against=write(tmp_path, "faulty.mlir", dot_product((0, 2747), (2748, 1348))))
    assert rules(faulty) == ["mismatch"]
    assert faulty.findings[0].input_kind == "proof"


@pytest.mark.parametrize(("index", "is_proved"), [("%c4", True), ("%i", False)])
def test_an_alignment_is_followed_where_its_address_is_known(index, is_proved):
    text = f"""func.func @f(%m: memref<8xf32>, %n: i2) -> f32 {{
      %c4 = arith.constant 4 : index
      %i = arith.index_castui %n : i2 to index
      %r = memref.load %m[{index}] {{alignment = 4}} : memref<8xf32>
      return %r : f32
    }}"""
    result = check(text)
    assert result.verdict == "pass" and "internal error" not in result.proof
    assert result.values == "proved" or not is_proved


def test_prove_needs_the_comparison():
    with pytest.raises(mlirguard.InputError, match="--prove adds to the comparison"):
        check(CHAIN, prove=True, static_only=True)


@pytest.mark.parametrize(("rows", "is_tried"), [(16, True), (1 << 16, False)])
def test_large_constants_leave_the_proof_to_those_who_ask(rows, is_tried):
    table = f"tensor<{rows}x128xf32>"
    text = f"""func.func @f(%i: index) -> f32 {{
      %table = arith.constant dense<1.0> : {table}
      %r = tensor.extract %table[%i, %i] : {table}
      return %r : f32
    }}"""
    result = check(text)
    assert result.verdict == "pass" and ("only --prove tries" not in result.proof) == is_tried
