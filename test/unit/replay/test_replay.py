import pytest
from helpers.product import BUFFERIZE, CHAIN, EXAMPLES, PASSES, SCALAR, cli, cli_json, needs, rules, write

from mlirguard.driver.batch import run_job
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options

pytestmark = needs("mlir-opt-19", "mlir-opt-22")

TWO_BUFFERS = """\
func.func @f(%x: f32) {
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  memref.dealloc %b : memref<f32>
  memref.dealloc %a : memref<f32>
  AFTER
  return
}
"""
LEAKY = """\
func.func @f(%x: i32, %y: i32) -> i32 {
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  memref.dealloc %b : memref<f32>
  %z = arith.subi %x, %y : i32
  return %z : i32
}
"""


@pytest.mark.parametrize(
    ("tool", "verdicts"), [("mlir-opt-19", ["fail", "pass"]), ("mlir-opt-22", ["pass", "pass"])]
)
def test_a_wrong_expansion_is_found_behind_a_green_test(tool, verdicts):
    results = cli_json("replay", EXAMPLES / "replay", "--opt", tool)["results"]
    assert [result["verdict"] for result in results] == verdicts
    assert len({result["chunk_line"] for result in results}) == 2


def test_the_table_and_that_no_other_command_runs(tmp_path):
    write(
        tmp_path,
        "t.mlir",
        "// RUN: touch ran; mlir-opt-22 %s -cse -split-input-file -verify-diagnostics -o out | tee ran\n"
        f"{SCALAR}\n// -----\n"
        "func.func @b() -> i1 {\n  return // expected-error {{has 0 operands}}\n}\n// -----\n"
        'func.func @c() {\n  %unused = arith.constant 0 : i8\n  "my.op"() : () -> ()\n  return\n}\n',
    )
    done = cli("replay", "t.mlir", cwd=tmp_path)
    said = " ".join(done.stdout.split())
    assert done.returncode == 3
    assert "cse 1 0 1 1 unknown-op" in said and "1 my.op" in said
    assert "skipped: 1 module with an expected error" in said
    assert [path.name for path in tmp_path.iterdir()] == ["t.mlir"]


def test_a_missing_tool_is_named(tmp_path):
    report = cli_json("replay", write(tmp_path, "t.mlir", f"// RUN: absent-opt %s -cse\n{CHAIN}"))
    assert (
        report["verdict"] == "error" and "absent-opt: no such program" in report["results"][0]["reasons"][0]
    )


@pytest.mark.parametrize(
    ("text", "pipeline", "found"),
    [
        (CHAIN, BUFFERIZE, []),
        (CHAIN, f"{BUFFERIZE}, swap", ["mismatch"]),
        (CHAIN, "default, drop-free", ["leak"]),
        (LEAKY, "symbol-dce", []),
        (LEAKY, "drop-free", ["leak"]),
        (LEAKY, "swap{op=arith.subi}", ["mismatch"]),
        (TWO_BUFFERS.replace("AFTER", ""), "drop-free", ["leak"]),
        (
            TWO_BUFFERS.replace("AFTER", "%k = arith.constant 0 : i8\nmemref.store %x, %a[] : memref<f32>"),
            "cse",
            [],
        ),
    ],
)
def test_only_what_the_passes_brought_in_is_reported(tmp_path, text, pipeline, found):
    options = Options(pipeline, only_new=True, load=(str(write(tmp_path, "passes.py", PASSES)),))
    (result,) = run_job(Job("m.mlir", options, text.encode()))
    assert rules(result) == found
    assert result.verdict.value == ("fail" if found else "unknown" if "memref.store" in text else "pass")
