"""Modules that the user's own pipeline took to the LLVM dialect."""

import numpy as np
import pytest
from helpers.jit import BUFFERIZE, TO_LLVM, finding, floats, run, source_signature, values

from mlirguard.ir.bindings import run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.jit import GuardedProgram
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

BARE = TO_LLVM.replace("convert-to-llvm", "finalize-memref-to-llvm,convert-func-to-llvm{use-bare-ptr-memref-call-conv},convert-to-llvm")  # fmt: skip
DOUBLE = """func.func @f(%a: tensor<2x3xf32>, %x: f32) -> (f32, tensor<2x3xf32>) {
  %e = tensor.empty() : tensor<2x3xf32>
  %r = linalg.add ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %x, %r : f32, tensor<2x3xf32>
}"""


@pytest.mark.parametrize(
    "lowering",
    [
        TO_LLVM,
        BARE,
        "convert-linalg-to-loops,finalize-memref-to-llvm",
        "convert-arith-to-llvm",
        f"func.func(llvm-request-c-wrappers),{TO_LLVM}",
        f"buffer-results-to-out-params{{modify-public-functions hoist-static-allocs}},{TO_LLVM}",
        TO_LLVM.replace("convert-to-llvm", "finalize-memref-to-llvm{use-generic-functions use-aligned-alloc},convert-to-llvm"),
    ],
)  # fmt: skip
def test_each_calling_convention_without_a_memref_form(lowering):
    source, lowered = parse(DOUBLE), parse(DOUBLE)
    run_passes(lowered, f"{BUFFERIZE},{lowering}")
    done = GuardedProgram(None, "f", source_signature(source), lowered=lowered).run(
        [floats(2, 3), np.float32(4)]
    )
    scalar, doubled = values(done)
    assert scalar == 4 and np.array_equal(doubled, 2 * floats(2, 3))


def lowered(*lines, at=0):
    """The first line given is line 4."""
    head = "func.func @f(%i: index) {\n%x = arith.constant 1 : i8\n%a = memref.alloc() {alignment = 64} : memref<7xi8>\n"
    return run(head + "\n".join(lines) + "\nreturn }", at, lowering=TO_LLVM)


STORE, FREE = "memref.store %x, %a[%i] : memref<7xi8>", "memref.dealloc %a : memref<7xi8>"


@pytest.mark.parametrize("offset", [-1, 7, 64, 100_000])
def test_writes_outside_a_buffer(offset):
    found = finding(lowered(STORE, FREE, at=offset), "out-of-bounds")
    assert (found.details["offset"], found.allocation.line) == (offset, 3)


def test_lifetimes():
    assert lowered(STORE, FREE, at=6).pool_peak_bytes == 64
    assert finding(lowered(FREE, STORE), "use-after-free").location.line == 5
    finding(lowered(FREE, FREE), "double-free")
    finding(lowered(STORE), "leak")
    finding(
        lowered(
            "%b = memref.alloc() : memref<7xi8>",
            STORE,
            STORE.replace("%a", "%b"),
            "%v = memref.load %b[%i] : memref<7xi8>",
            "vector.print %v : i8",
            FREE,
        ),
        "lifo-order",
    )


def test_printing_and_strided_copies():
    text = """func.func @f(%m: memref<2x2xf32>, %out: memref<2x2xf32>, %v: vector<2xbf16>) {
      %t = memref.transpose %m (i, j) -> (j, i) : memref<2x2xf32> to memref<2x2xf32, strided<[1, 2]>>
      memref.copy %t, %out : memref<2x2xf32, strided<[1, 2]>> to memref<2x2xf32>
      %w = arith.addf %v, %v : vector<2xbf16>
      vector.print %w : vector<2xbf16>
      return }"""
    done = run(text, floats(2, 2), floats(2, 2), np.float32([1.5, 2]), lowering=TO_LLVM)
    assert np.array_equal(values(done)[1], floats(2, 2).T) and done.text == "( 3, 4 )\n"


def test_a_failed_assertion_keeps_its_message():
    text = 'func.func @f(%ok: i1) {\n cf.assert %ok, "too short"\n return }'
    found = finding(run(text, False, lowering=TO_LLVM), "crash")
    assert found.location.line == 2 and "too short" in found.notes[-1].message


def test_vector_accesses_that_the_pipeline_left():
    text = """func.func @f(%m: memref<9xTYPE>) {
      %c1 = arith.constant 1 : index
      %v = arith.constant dense<1> : vector<[4]xTYPE>
      vector.store %v, %m[%c1] {alignment = 16} : memref<9xTYPE>, vector<[4]xTYPE>
      return }"""
    done = run(text.replace("TYPE", "i32"), np.zeros(9), lowering="convert-func-to-llvm")
    assert values(done)[0].tolist() == [0, 1, 1, 1, 1, 0, 0, 0, 0] and "vscale is 1" in done.assumptions
    with pytest.raises(Unsupported, match="pack its lanes") as raised:
        run(text.replace("TYPE", "i4"), np.zeros(9), lowering="convert-func-to-llvm")
    assert raised.value.gap.kind is GapKind.OWN_STEP


def test_a_function_that_is_only_named_like_an_allocator_stays_external():
    text = """func.func private @alloc() -> memref<4xf32>
    func.func @f() { %m = call @alloc() : () -> memref<4xf32>\nreturn }"""
    with pytest.raises(Unsupported, match="@alloc is in no library"):
        run(text, lowering=TO_LLVM)
