import numpy as np
import pytest
from helpers.passes import POOL_OPTIONS, UPSTREAM, apply, module_of, run_natively, run_on_pool

from mlirguard.support.errors import InputError

SQUARE_OF_SUM = """
func.func @entry(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf32>
  %e0 = tensor.empty(%rows) : tensor<?x3xf32>
  %e1 = tensor.empty(%rows) : tensor<?x3xf32>
  %e2 = tensor.empty(%rows) : tensor<?x3xf32>
  %sum = linalg.add ins(%x, %x : tensor<?x3xf32>, tensor<?x3xf32>) outs(%e0 : tensor<?x3xf32>) -> tensor<?x3xf32>
  %square = linalg.mul ins(%sum, %sum : tensor<?x3xf32>, tensor<?x3xf32>) outs(%e1 : tensor<?x3xf32>) -> tensor<?x3xf32>
  %r = linalg.sub ins(%square, %sum : tensor<?x3xf32>, tensor<?x3xf32>) outs(%e2 : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}"""


def repaired():
    module = module_of(SQUARE_OF_SUM, UPSTREAM)
    apply("lifo", module)
    return module


def test_temporaries_come_from_the_pool_and_the_result_from_the_heap():
    module, x = repaired(), np.arange(15, dtype=np.float32).reshape(5, 3).copy()
    apply("to-pool", module, **POOL_OPTIONS)
    text = str(module)
    counts = [
        text.count(part)
        for part in ("call @stack_alloc", "call @stack_free", "memref.alloc", "memref.dealloc")
    ]
    assert counts == [2, 2, 1, 0]
    np.testing.assert_equal(run_natively(module, [[x]])[0][0], 4 * x * x - 2 * x)
    apply("to-pool", module, **POOL_OPTIONS)
    assert str(module) == text


def test_a_stated_alignment_holds_on_a_pool_that_gives_less():
    module = module_of("""
    func.func @entry(%out: memref<f32>) {
      %a = memref.alloc() {alignment = 256} : memref<3xf32>
      %address = memref.extract_aligned_pointer_as_index %a : memref<3xf32> -> index
      %low = arith.index_cast %address : index to i8
      %number = arith.uitofp %low : i8 to f32
      memref.store %number, %out[] : memref<f32>
      memref.dealloc %a : memref<3xf32>
      return
    }""")
    assert run_on_pool(module, [[np.ones((), np.float32)]]) == [[0]]


def test_a_pool_that_aligns_enough_is_asked_for_no_spare_bytes():
    lean, padded = repaired(), repaired()
    apply("to-pool", lean, alignment="64")
    apply("to-pool", padded)
    assert "llvm.ptrtoint" in str(padded) and "llvm.ptrtoint" not in str(lean)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "%b = memref.alloc() {mlirguard.heap} : !m\n%c = arith.select %flag, %a, %b : !m\nmemref.dealloc %c : !m",
            "frees both pooled and other buffers",
        ),
        ("%b = memref.realloc %a : !m to memref<8xf32>\nmemref.dealloc %b : memref<8xf32>", "cannot resize"),
        ("%b = memref.alloc() : memref<4xf32, 1>", "cannot take a memref<4xf32, 1> from a pool"),
    ],
)
def test_what_a_pool_cannot_do_is_refused(body, message):
    module = module_of(
        f"!m = memref<4xf32>\nfunc.func @entry(%flag: i1) {{ %a = memref.alloc() : !m\n{body}\nreturn }}"
    )
    with pytest.raises(InputError, match=message):
        apply("to-pool", module)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alloc": "f"}, "has no option 'alloc'"),
        ({"alignment": "24"}, "must be a power of two"),
        ({"alloc-fn": "entry"}, "already has another @entry"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        apply("to-pool", repaired(), **options)
