"""The runtime's products and copies, and optimised kernels, give the very bits of MLIR's plain loops."""

import ml_dtypes
import numpy as np
import pytest
from helpers.jit import assert_same_bits, finding, floats, program, random_arguments, values

from mlirguard.jit import program as program_module
from mlirguard.jit.guards import kernels
from mlirguard.results import Rule


def both_ways(text, arguments=None, **options):
    arguments = arguments or random_arguments(text)
    plain = values(program(text, passes="convert-linalg-to-loops").run(arguments))
    assert_same_bits(values(program(text, **options).run(arguments)), plain)
    return plain


def one_op(op, *types):
    *inputs, output = types = [f"memref<{type_}>" for type_ in types]
    arguments = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(types))
    names = ", ".join(f"%a{i}" for i in range(len(inputs)))
    head, _, tail = op.partition("|")
    return f"func.func @f({arguments}) {{ {head} ins({names} : {', '.join(inputs)}) outs(%a{len(inputs)} : {output}) {tail}\n return }}"


@pytest.mark.parametrize(
    ("given", "result"),
    [("f32",) * 2, ("f64",) * 2, ("bf16",) * 2, ("f16",) * 2, ("bf16", "f32"), ("f16", "f32")],
)
@pytest.mark.parametrize("columns", [13, 275], ids=["short vectors", "the longest"])
def test_matmul_across_block_edges(given, result, columns):
    both_ways(one_op("linalg.matmul", f"6x259x{given}", f"259x{columns}x{given}", f"6x{columns}x{result}"))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
def test_every_half_float_is_multiplied_and_added_alike(dtype):
    name = "f16" if dtype is np.float16 else "bf16"
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    factors = np.array([[1.0], [0.3], [-3.1], [2.0**-9], [0.0]], dtype)
    starts = np.random.default_rng(0).permutation(np.tile(every, 5)).reshape(5, -1)
    both_ways(one_op("linalg.matmul", *[f"?x?x{name}"] * 3), [factors, every.reshape(1, -1), starts])


@pytest.mark.parametrize(
    ("row", "column", "total"),
    [
        ([128, 1, -128], [1, 1, 1], 1),
        ([256, 1, -256], [1, 1, 1], 0),
        ([0, -1, 1.125], [0, 1.25, 1.125], 2**-6),
        ([0, -1, 1 + 2**-7], [0, 1 + 2**-6, 1 + 2**-7], 0),
    ],
    ids=["exact sums", "a sum rounds", "exact products", "a product rounds"],
)
@pytest.mark.parametrize("columns", [16, 64], ids=["short vectors", "the longest"])
def test_one_rounding_in_bf16_counts_though_the_result_would_fit_without_it(row, column, total, columns):
    a, b, start = (np.zeros(shape, ml_dtypes.bfloat16) for shape in ((8, 3), (3, columns), (8, columns)))
    a[-1], b[:, -1] = row, column
    results = both_ways(one_op("linalg.matmul", *["?x?xbf16"] * 3), [a, b, start])
    assert results[-1][-1, -1] == total


@pytest.mark.parametrize(
    "case",
    [
        ("linalg.dot", "700xf32", "700xf32", "f32"),
        ("linalg.matvec", "37x21xbf16", "21xbf16", "37xbf16"),
        ("linalg.matmul", "3x0xf32", "0x4xf32", "3x4xf32"),
        ("linalg.matmul", "20x9xf32, strided<[1, 20]>", "9x3xf32, strided<[8, 2], offset: 3>", "20x3xf32, strided<[1, 25]>"),
        ("linalg.batch_reduce_matmul", "3x5x7xf32", "3x7x18xf32", "5x18xf32"),
        ("linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>}", "2x3x11x11xf32", "5x3x3x3xf32", "2x5x5x5xf32"),
        ("linalg.conv_2d_nhwc_hwcf {dilations = dense<2> : tensor<2xi64>}", "1x8x8x3xbf16", "2x2x3x17xbf16", "1x6x6x17xbf16"),
        ("linalg.depthwise_conv_2d_nhwc_hwc", "1x6x6x4xf32", "3x3x4xf32", "1x4x4x4xf32"),
        ("linalg.transpose|permutation = [2, 0, 1]", "35x3x70xi16", "70x35x3xi16"),
        ("linalg.transpose|permutation = [1, 0]", "33x40xcomplex<f64>", "40x33xcomplex<f64>"),
        ("linalg.broadcast|dimensions = [0, 2]", "5xi8", "3x5x7xi8"),
    ],
    ids=lambda case: f"{case[0].split()[0]} {case[1]}",
)  # fmt: skip
def test_other_shapes_and_layouts(case):
    both_ways(one_op(*case))


SHIFTED = """
func.func @f(%m: memref<40xf32>) {{
  %low = memref.subview %m[0] [30] [1] : memref<40xf32> to memref<30xf32, strided<[1]>>
  %high = memref.subview %m[3] [30] [1] : memref<40xf32> to memref<30xf32, strided<[1], offset: 3>>
  linalg.copy ins({}) outs({})
  return
}}"""
LOW, HIGH = "%low : memref<30xf32, strided<[1]>>", "%high : memref<30xf32, strided<[1], offset: 3>>"
IN_PLACE = """
func.func @f(%a: memref<9x9x{0}>, %b: memref<9x9x{0}>) {{
  linalg.matmul ins(%a, %b : memref<9x9x{0}>, memref<9x9x{0}>) outs(%a : memref<9x9x{0}>)
  linalg.transpose ins(%b : memref<9x9x{0}>) outs(%b : memref<9x9x{0}>) permutation = [1, 0]
  return
}}"""


@pytest.fixture
def optimising(monkeypatch):
    monkeypatch.setattr(kernels, "_WORTH_OPTIMISING", 0)


@pytest.mark.parametrize(
    "text",
    [SHIFTED.format(LOW, HIGH), SHIFTED.format(HIGH, LOW), IN_PLACE.format("f32"), IN_PLACE.format("i32")],
)
def test_operands_that_overlap_keep_the_written_order(text, optimising):
    both_ways(text, ignored=frozenset({Rule.RACE}))


FUSED = """linalg.generic {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]} | {
^bb0(%x: T, %y: T, %sum: T):
  %half = arith.constant 0.3 : T
  %p = arith.mulf %x, %y fastmath<fast> : T
  %q = arith.mulf %p, %half fastmath<fast> : T
  %s = arith.addf %sum, %q fastmath<fast> : T
  linalg.yield %s : T
}"""


@pytest.mark.parametrize("type_", ["f32", "bf16", "f16"])
def test_optimised_kernels_keep_every_rounding(type_, optimising):
    both_ways(one_op(FUSED.replace("T", type_), f"3x50x{type_}", f"50x67x{type_}", f"3x67x{type_}"))


@pytest.mark.parametrize("layout", ["strided<[16, 2], offset: 5>", "strided<[?, 2], offset: ?>"])
def test_kernels_keep_their_operands_offsets_and_strides(layout, optimising):
    both_ways(one_op("linalg.add", f"4x6xf32, {layout}", "4x6xf32, strided<[1, 4], offset: 3>", f"4x6xf32, {layout}"))  # fmt: skip


SLOW_LOOP = """
func.func @f(%m: memref<?xi32>, %trips: index, %last: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %m, %c0 : memref<?xi32>
  scf.for %t = %c0 to %trips step %c1 {
    scf.for %i = %c0 to %n step %c1 {
      %v = memref.load %m[%i] : memref<?xi32>
      %w = arith.addi %v, %one : i32
      memref.store %w, %m[%i] : memref<?xi32>
    }
  }
  scf.for %i = %c0 to %last step %c1 {
    memref.store %one, %m[%i] : memref<?xi32>
  }
  return
}"""


def test_slow_loops_are_compiled_again_and_stay_guarded(monkeypatch):
    monkeypatch.setattr(program_module, "_PATIENCE", 10)
    slow = program(SLOW_LOOP)
    zeros, trips = np.zeros(1000, np.int32), np.asarray(100_000)
    (counts,) = values(slow.run([zeros, trips, np.asarray(2)]))
    assert counts.tolist() == [1, 1] + [100_000] * 998
    assert slow._runner.compiled.patience == 0
    assert (
        finding(slow.run([zeros, np.asarray(1), np.asarray(1001)]), "out-of-bounds").details["offset"] == 4000
    )


TILES = """
func.func @f(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %rows: index, %column: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant 9.0 : f32
  scf.for %i = %c0 to %rows step %c2 {
    %tile = memref.subview %a[%i, %column] [2, 3] [1, 1] : memref<?x?xf32> to memref<2x3xf32, strided<[?, 1], offset: ?>>
    %v = vector.transfer_read %tile[%c0, %c0], %pad {in_bounds = [true, true]} : memref<2x3xf32, strided<[?, 1], offset: ?>>, vector<2x3xf32>
    %row = vector.transfer_read %a[%i, %c2], %pad {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (0, j)>} : memref<?x?xf32>, vector<2x3xf32>
    %w = arith.addf %v, %row : vector<2x3xf32>
    vector.transfer_write %w, %b[%i, %column] : vector<2x3xf32>, memref<?x?xf32>
  }
  return
}"""


def test_hoisted_vector_checks_change_nothing():
    plain, optimised = program(TILES), program(TILES, optimise=True)

    def arguments(columns, rows, column):
        return [floats(4, columns), -floats(3, 4), np.asarray(rows), np.asarray(column)]

    for inside in (arguments(5, 4, 0), arguments(5, 4, 2), arguments(4, 4, 1), arguments(5, 2, 3)):
        assert_same_bits(values(optimised.run(inside)), values(plain.run(inside)))
    for outside in (arguments(5, 4, 3), arguments(5, 6, 0), arguments(5, 2, -1)):
        assert finding(optimised.run(outside), "out-of-bounds") == finding(
            plain.run(outside), "out-of-bounds"
        )


FREES_IN_A_LOOP = """
func.func @f(%trips: index, %free_at: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<4xindex>
  scf.for %i = %c0 to %trips step %c1 {
    memref.store %i, %a[%i] : memref<4xindex>
    %now = arith.cmpi eq, %i, %free_at : index
    scf.if %now { memref.dealloc %a : memref<4xindex> }
  }
  return
}"""


@pytest.mark.parametrize("passes", [None, "convert-scf-to-cf"])
def test_hoisted_checks_see_a_free_inside_the_loop(passes):
    loop = program(FREES_IN_A_LOOP, passes, optimise=True)
    assert values(loop.run([np.asarray(4), np.asarray(3)])) == []
    finding(loop.run([np.asarray(4), np.asarray(2)]), "use-after-free")
    finding(loop.run([np.asarray(5), np.asarray(4)]), "out-of-bounds")


def test_a_gather_in_an_optimised_kernel_stays_guarded(optimising):
    gather = program("""func.func @f(%table: memref<4xf32>, %at: memref<3xindex>, %out: memref<3xf32>) {
      linalg.map ins(%at : memref<3xindex>) outs(%out : memref<3xf32>) (%i: index, %old: f32) {
        %v = memref.load %table[%i] : memref<4xf32>
        linalg.yield %v : f32
      }
      return }""")
    assert values(gather.run([floats(4), np.array([3, 0, 2]), floats(3)]))[2].tolist() == [3, 0, 2]
    assert (
        finding(gather.run([floats(4), np.array([3, 4, 2]), floats(3)]), "out-of-bounds").location.line == 3
    )


@pytest.mark.parametrize("optimise", [False, True])
def test_moving_a_bf16_keeps_its_bits(optimise):
    text = """func.func @f(%a: memref<?xbf16>, %c: i1, %b: memref<?xbf16>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %a, %c0 : memref<?xbf16>
      affine.for %i = 0 to %n step 4 {
        %old = affine.vector_load %b[%i] : memref<?xbf16>, vector<4xbf16>
        %v = affine.vector_load %a[%i] : memref<?xbf16>, vector<4xbf16>
        %x = vector.extract %v[1] : bf16 from vector<4xbf16>
        %y = vector.extract %old[1] : bf16 from vector<4xbf16>
        %z = arith.select %c, %x, %y : bf16
        %w = vector.insert %z, %v[1] : bf16 into vector<4xbf16>
        %s = arith.select %c, %w, %old : vector<4xbf16>
        affine.vector_store %s, %b[%i] : memref<?xbf16>, vector<4xbf16>
      }
      return }"""
    every = np.arange(1 << 16, dtype=np.uint16).view(ml_dtypes.bfloat16)
    moved = values(program(text, optimise=optimise).run([every, np.asarray(True), np.zeros_like(every)]))[1]
    assert_same_bits([moved], [every])
