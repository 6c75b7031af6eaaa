"""The stack as stock lowering uses it."""

import pytest

import mlirguard

SCRATCH = "memref<200xi32>"
USE = "memref.store %x, %b[%c0] : {0}\n%v = memref.load %b[%c0] : {0}\nmemref.store %v, %out[] : memref<i32>"
HEAP = f"%b = memref.alloc() : {SCRATCH}\n{USE.format(SCRATCH)}\nmemref.dealloc %b : {SCRATCH}"
STACK = f"%b = memref.alloca() : {SCRATCH}\n{USE.format(SCRATCH)}"
SCOPED = f"memref.alloca_scope {{\n{STACK}\n}}"
SELDOM = """%period = arith.constant 16 : index
%last = arith.constant 15 : index
%phase = arith.remui %i, %period : index
%is_due = arith.cmpi eq, %phase, %last : index
scf.if %is_due {{ {} }}"""
CALL = "func.call @helper(%x, %out) : (i32, memref<i32>) -> ()"
HELPER = f"""func.func private @helper(%x: i32, %out: memref<i32>) {{
  %c0 = arith.constant 0 : index
  {STACK}
  return
}}"""
TO_LLVM = "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
SMALL = {"max_stack_bytes": "256K"}


def loop(body, trips="%n"):
    return f"""func.func @f(%n: index, %x: i32, %out: memref<i32>, %rows: memref<?xi8>, %count: memref<index>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %few = arith.constant 327 : index
      %many = arith.constant 328 : index
      %size = memref.dim %rows, %c0 : memref<?xi8>
      %stored = memref.load %count[] : memref<index>
      scf.for %i = %c0 to {trips} step %c1 {{
        {body}
      }}
      return
    }}
    {HELPER if body == CALL else ""}"""


@pytest.mark.parametrize(
    ("source", "compiled", "trips", "options", "overflows"),
    [
        (HEAP, STACK, "%many", {}, True),
        (HEAP, STACK, "%few", {}, False),
        (HEAP, SCOPED, "%many", {}, False),
        (HEAP, CALL, "%many", {}, False),
        (STACK, STACK + "\n%unused = arith.constant 0 : i8", "%many", {}, False),
        (HEAP, STACK, "%n", {}, True),
        (HEAP, STACK, "%n", {"range": {0: (0, 300)}}, False),
        (HEAP, STACK, "%size", {}, True),
        (SELDOM.format(HEAP), SELDOM.format(STACK), "%n", {}, True),
        (SELDOM.format(HEAP), SELDOM.format(SCOPED), "%n", {}, False),
        (HEAP, STACK, "%stored", {}, True),
        (HEAP, SCOPED, "%stored", {}, False),
        (STACK, STACK + "\n%unused = arith.constant 0 : i8", "%n", {}, False),
        (HEAP, STACK, "%many", {"ignore": ["stack-growth"]}, False),
    ],
)
def test_allocas_in_a_loop_add_up(tmp_path, source, compiled, trips, options, overflows):
    (tmp_path / "compiled.mlir").write_text(loop(compiled, trips))
    report = mlirguard.check_text(loop(source, trips), against=tmp_path / "compiled.mlir", **options, **SMALL)
    assert [finding.rule for finding in report.findings] == ["stack-growth"] * overflows
    assert report.verdict == ("fail" if overflows else "pass")


@pytest.mark.parametrize("lowering", ["cse", TO_LLVM])
def test_blame_names_the_pass_that_put_the_alloca_in_the_loop(lowering):
    (finding,) = mlirguard.check_text(loop(CALL), pipeline=f"inline,{lowering}", **SMALL).findings
    assert (finding.rule, finding.pass_name) == ("stack-growth", "inline")


def test_a_lowered_call_gives_its_stack_back():
    assert mlirguard.check_text(loop(CALL, "%many"), pipeline=TO_LLVM, **SMALL).verdict == "pass"
