"""Who a race is held against."""

import numpy as np
import pytest
from helpers.jit import TO_LLVM
from helpers.product import check, rules, write

M = "memref<8xi32>"
ROW = np.arange(8, dtype=np.int32)
TWO_ROWS = [ROW, ROW]
RECURRENCE = f"""func.func @f(%x: {M}, %y: {M}) {{
  affine.for %i = 0 to 8 {{
    %v = affine.load %x[%i] : {M}
    %w = affine.load %y[0] : {M}
    %s = arith.addi %v, %w : i32
    affine.store %s, %y[0] : {M}
  }}
  return
}}"""
RACING = RECURRENCE.replace("affine.for %i = 0 to 8", "affine.parallel (%i) = (0) to (8)")
SCATTER = f"""func.func @f(%x: {M}, %at: memref<8xindex>, %y: {M}) {{
  scf.forall (%i) in (8) {{
    %j = memref.load %at[%i] : memref<8xindex>
    %v = memref.load %x[%i] : {M}
    memref.store %v, %y[%j] : {M}
  }}
  return
}}"""
COMPACTION = f"""func.func @f(%x: {M}, %y: {M}) {{
  %one = arith.constant 1 : i32
  %zero = arith.constant 0 : i32
  %count = memref.alloca() : memref<i32>
  memref.store %zero, %count[] : memref<i32>
  scf.forall (%i) in (8) {{
    %v = memref.load %x[%i] : {M}
    %slot = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
    %j = arith.index_cast %slot : i32 to index
    memref.store %v, %y[%j] : {M}
  }}
  return
}}"""
REPEATING = """func.func @f(%x: memref<4x8xi32>, %y: memref<8xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["parallel", "parallel"]} ins(%x : memref<4x8xi32>) outs(%y : memref<8xi32>) {
  ^bb0(%a: i32, %b: i32):
    %j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i32
    linalg.yield %n : i32
  }
  return
}"""
ROWS = """func.func @f(%a: tensor<5x6xi32>, %b: tensor<6xi32>, %c: tensor<5xi32>) -> tensor<5xi32> {
  %r = linalg.matvec ins(%a, %b : tensor<5x6xi32>, tensor<6xi32>) outs(%c : tensor<5xi32>) -> tensor<5xi32>
  return %r : tensor<5xi32>
}"""


def test_the_pass_that_brings_a_race_in_is_blamed():
    to_gpu = "func.func(convert-affine-for-to-gpu{gpu-block-dims=1 gpu-thread-dims=0})"
    (race,) = check(RECURRENCE, pipeline=f"cse,{to_gpu},gpu-kernel-outlining").findings
    assert (str(race.rule), race.pass_name) == ("race", "convert-affine-for-to-gpu")


def test_a_race_of_the_source_fails_the_module_but_no_pipeline():
    assert rules(check(RACING)) == ["race"]
    result = check(RACING, pipeline="lower-affine", inputs=TWO_ROWS)
    assert result.verdict == "unknown" and "the source itself races" in result.reasons[0]


def test_a_linalg_body_that_stores_is_taken_in_order(tmp_path):
    store = "memref.store %x, %last[] : memref<i32>"
    source = f"""func.func @f(%row: memref<3xi32>, %last: memref<i32>) {{
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
        ins(%row : memref<3xi32>) {{
        ^bb0(%x: i32):
          {store}
          linalg.yield
      }}
      return
    }}"""
    inputs = [ROW[:3], np.array(7, np.int32)]
    result = check(source, pipeline="cse", inputs=inputs)
    assert result.verdict == "pass" and "runs in order" in str(result.assumptions)
    after = write(tmp_path, "after.mlir", source.replace(store, ""))
    assert rules(check(source, against=after, inputs=inputs)) == ["mismatch"]


def test_made_up_indices_do_not_fail_a_scatter():
    result = check(SCATTER)
    assert result.verdict != "fail" and "the source itself races" in str([result.assumptions, result.reasons])


def test_a_source_that_depends_on_the_order_excuses_a_mismatch():
    result = check(COMPACTION, pipeline="scf-forall-to-parallel", inputs=TWO_ROWS)
    assert result.verdict == "unknown" and "depends on the order" in result.reasons[0]


def test_writing_one_value_again_and_again_is_excused():
    assert check(REPEATING, pipeline="openmp", inputs=[np.tile(ROW, (4, 1)), ROW]).verdict == "pass"
    assert rules(check(REPEATING.replace("linalg.index 1", "linalg.index 0"))) == ["race"]


def test_threads_in_the_llvm_dialect_are_watched_in_the_form_before(tmp_path):
    (tmp_path / "serial.py").write_text(
        "import mlirguard\n"
        "from mlirguard.ir.bindings import ir\n"
        '@mlirguard.python_pass("parallelize")\n'
        "def parallelize(module, run):\n"
        "    module.body.operations[0].erase()\n"
        f"    racing = ir.Module.parse({RACING!r}, module.context)\n"
        "    module.body.append(racing.body.operations[0].clone(ip=False))\n"
    )
    pipeline = f"parallelize,lower-affine,convert-scf-to-openmp,canonicalize,{TO_LLVM}"
    (race,) = check(RECURRENCE, pipeline=pipeline, load=[str(tmp_path / "serial.py")]).findings
    assert (str(race.rule), race.pass_name) == ("race", "parallelize")


@pytest.mark.parametrize(
    ("pipeline", "note"),
    [
        ("openmp", "OpenMP ran"),
        ("gpu", "simulated"),
        ("default,convert-linalg-to-parallel-loops,async-parallel-for{min-task-size=1}", "async tasks ran"),
    ],
)
def test_stock_pipelines_pass(pipeline, note):
    result = check(
        ROWS, pipeline=pipeline, inputs=[np.arange(30, dtype=np.int32).reshape(5, 6), ROW[:6], ROW[:5]]
    )
    assert result.verdict == "pass" and note in str(result.notes)


@pytest.mark.parametrize(("place", "found"), [("0", ["race"]), ("%i", [])])
def test_a_race_behind_a_rare_value_is_found(tmp_path, place, found):
    source = f"""func.func @f(%x: {M}, %y: {M}) {{
      %rare = arith.constant 12345 : i32
      affine.for %i = 0 to 8 {{
        %v = affine.load %x[%i] : {M}
        %is_rare = arith.cmpi eq, %v, %rare : i32
        scf.if %is_rare {{ affine.store %v, %y[{place}] : {M} }}
      }}
      return
    }}"""
    output = source.replace("affine.for %i = 0 to 8", "affine.parallel (%i) = (0) to (8)")
    assert rules(check(source, against=write(tmp_path, "output.mlir", output))) == found
