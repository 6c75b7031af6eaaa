"""The dynamic sizes that arguments get. Each must fit at the first draw, with no help from the reference."""

import pytest

from mlirguard.inputs import InputOptions, generate_trials
from mlirguard.ir.evaluation import Evaluation
from mlirguard.ir.reading.parsing import parse
from mlirguard.support.errors import InputError

PRODUCT = """func.func @f(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}"""


def drawn(text, **options):
    trials = generate_trials(parse(text), "f", lambda *_: Evaluation([]), InputOptions(**options))
    return [trial.arguments for trial in trials]


def shapes(text, **options):
    return [[array.shape for array in arguments] for arguments in drawn(text, **options)]


def test_sizes_agree_and_vary():
    found = shapes(PRODUCT)
    assert all(a[1] == b[0] and c == (a[0], b[1]) for a, b, c in found)
    (m, k), (_, n), _ = found[0]
    assert len({m, k, n}) == 3 and m % 2 == k % 2 == n % 2 == 1
    rows = {a[0] for a, _, _ in found}
    assert 1 in rows and max(rows) > 32 and len(rows) > 3


def test_a_given_shape_binds_the_others():
    assert {(a, b[0], c[0]) for a, b, c in shapes(PRODUCT, shapes={0: (100, 333)})} == {
        ((100, 333), 333, 100)
    }


@pytest.mark.parametrize("shape", [(3,), (3, 4, 5), (-1, 2)])
def test_a_shape_that_does_not_fit_is_refused(shape):
    with pytest.raises(InputError, match=r"--shape .* does not fit argument 0"):
        shapes(PRODUCT, shapes={0: shape})


def test_a_window_fits_in_its_image():
    found = shapes("""func.func @f(%x: memref<?xf32>, %w: memref<?xf32>, %y: memref<?xf32>) {
      linalg.conv_1d ins(%x, %w : memref<?xf32>, memref<?xf32>) outs(%y : memref<?xf32>)
      return
    }""")
    assert all(x >= w + y - 1 for (x,), (w,), (y,) in found)


def test_a_size_is_divisible_where_a_reshape_needs_it():
    found = shapes("""func.func @f(%x: tensor<?xf32>) -> tensor<?x48xf32> {
      %c0 = arith.constant 0 : index
      %c48 = arith.constant 48 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %rows = arith.divui %n, %c48 : index
      %r = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 48] : tensor<?xf32> into tensor<?x48xf32>
      return %r : tensor<?x48xf32>
    }""")
    assert all(size and size % 48 == 0 for ((size,),) in found)


def test_an_assertion_on_sizes_is_met_across_a_call():
    found = shapes("""func.func private @demand(%t: tensor<?x?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c768 = arith.constant 768 : index
      %rows = tensor.dim %t, %c0 : tensor<?x?xf32>
      %columns = tensor.dim %t, %c1 : tensor<?x?xf32>
      %all = arith.muli %rows, %columns : index
      %ok = index.cmp eq(%all, %c768)
      cf.assert %ok, "768 elements"
      return
    }
    func.func @f(%x: tensor<?x?xf32>) {
      call @demand(%x) : (tensor<?x?xf32>) -> ()
      return
    }""")
    assert all(rows * columns == 768 for ((rows, columns),) in found)


def test_offsets_and_sizes_keep_a_slice_inside():
    found = drawn("""func.func @f(%x: tensor<?xf32>, %at: index, %n: index) -> tensor<?xf32> {
      %r = tensor.extract_slice %x[%at] [%n] [2] : tensor<?xf32> to tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    assert all(at >= 0 and n >= 0 and at + 2 * (n - 1) < len(x) for x, at, n in found)
    assert any(at > 1 and n > 1 for _, at, n in found)


def test_an_unranked_argument_takes_the_rank_that_it_is_cast_to():
    found = shapes("""func.func @f(%x: tensor<*xf32>) -> tensor<?x4x?xf32> {
      %r = tensor.cast %x : tensor<*xf32> to tensor<?x4x?xf32>
      return %r : tensor<?x4x?xf32>
    }""")
    assert all(len(shape) == 3 and shape[1] == 4 for (shape,) in found)


@pytest.mark.parametrize(
    "body",
    [
        """%c = arith.constant 18446744073709551629 : i128
        %wide = arith.index_cast %n : index to i128
        %product = arith.muli %wide, %c : i128""",
        """%zeros = arith.constant dense<0.0> : vector<4xf32>
        %m = memref.alloca() : memref<8xvector<4xf32>>
        %v = vector.transfer_read %m[%n], %zeros : memref<8xvector<4xf32>>, vector<2x4xf32>""",
    ],
    ids=["i128", "elements that are vectors"],
)
def test_a_rare_type_does_not_stop_the_draw(body):
    assert drawn(f"func.func @f(%n: index) {{\n{body}\nreturn }}")
