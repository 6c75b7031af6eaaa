"""Structured ops against the JIT, and each way of evaluating them against plain Python loops."""

import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from helpers.reference import (
    assert_fast_paths_change_nothing,
    assert_same_as_jit,
    evaluate,
    fault,
    open_elements,
    random_arguments,
    result,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from mlirguard.reference.fast import contraction, lanes, matmul, reductions, structured

BF16 = ml_dtypes.bfloat16
WINDOW = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
NAMED = [
    ("matmul", "5x7", "7x3", "5x3"),
    (
        "matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]",
        "7x5",
        "3x7",
        "5x3",
    ),
    (
        "contract indexing_maps = [affine_map<(a, b, c, d) -> (d, a, c)>, affine_map<(a, b, c, d) -> (c, b, d)>, affine_map<(a, b, c, d) -> (b, a)>]",
        "2x3x4",
        "4x5x2",
        "5x3",
    ),
    ("batch_matmul", "2x5x7", "2x7x3", "2x5x3"),
    ("batch_reduce_matmul", "2x5x7", "2x7x3", "5x3"),
    ("matvec", "5x7", "7", "5"),
    ("batch_vecmat", "2x7", "2x7x3", "2x3"),
    ("dot", "40", "40", ""),
    ("mmt4d", "2x3x4x2", "3x3x2x2", "2x3x4x2"),
    ("conv_1d", "9", "3", "7"),
    (f"conv_2d_nchw_fchw {WINDOW}", "2x3x7x8", "4x3x3x2", "2x4x3x6"),
    (f"conv_2d_nhwc_hwcf {WINDOW}", "1x7x8x3", "3x2x3x4", "1x3x6x4"),
    (f"conv_2d_ngchw_gfchw {WINDOW}", "1x2x3x7x8", "2x2x3x3x2", "1x2x2x3x6"),
    (f"depthwise_conv_2d_nhwc_hwcm {WINDOW}", "1x7x8x3", "3x2x3x2", "1x3x6x3x2"),
    (f"pooling_nhwc_max {WINDOW}", "1x7x8x3", "3x2", "1x3x6x3"),
    (f"pooling_nchw_sum {WINDOW}", "1x3x7x8", "3x2", "1x3x3x6"),
    ("elementwise kind=#linalg.elementwise_kind<sub>", "3x4", "3x4", "3x4"),
    ("min", "3x4", "3x4", "3x4"),
]


def tensor(shape, element):
    return f"tensor<{shape}x{element}>" if shape else f"tensor<{element}>"


def named_ops(element, accumulator):
    parameters, lines, types = [], [], []
    for i, (op, *shapes) in enumerate(NAMED):
        is_plain = op.startswith(("elementwise", "min"))
        a, b = (tensor(shape, accumulator if is_plain else element) for shape in shapes[:2])
        c = tensor(shapes[2], accumulator)
        parameters.append(f"%a{i}: {a}, %b{i}: {b}, %c{i}: {c}")
        lines.append(f"%r{i} = linalg.{op} ins(%a{i}, %b{i} : {a}, {b}) outs(%c{i} : {c}) -> {c}")
        types.append(c)
    results, body = ", ".join(f"%r{i}" for i in range(len(NAMED))), "\n".join(lines)
    return f"func.func @f({', '.join(parameters)}) -> ({', '.join(types)}) {{ {body}\n return {results} : {', '.join(types)} }}"


@pytest.fixture(params=["whole", "in pieces"])
def tiling(request, monkeypatch):
    """Small slabs and tiles let small operands take the paths of large ones."""
    if request.param == "in pieces":
        shrink(monkeypatch)


def shrink(monkeypatch):
    for module in (lanes, reductions, structured):
        monkeypatch.setattr(module, "SLAB", 5)
    monkeypatch.setattr(reductions, "_SHORT", 2)
    monkeypatch.setattr(contraction, "_TILE", 8)
    monkeypatch.setattr(contraction, "_TILE_IN_ORDER", 8)
    monkeypatch.setattr(matmul, "_LANES", 5)
    monkeypatch.setattr(matmul, "_FEW", 0)


@pytest.mark.parametrize(
    ("element", "accumulator"),
    [("f32", "f32"), ("bf16", "bf16"), ("f16", "f16"), ("bf16", "f32"), ("i8", "i32")],
)
def test_named_ops_match_the_jit_bit_for_bit(element, accumulator, monkeypatch):
    text = named_ops(element, accumulator)
    assert_same_as_jit(text)
    arguments = random_arguments(text)
    whole = evaluate(text, *arguments, order="written").outputs
    shrink(monkeypatch)
    for one, other in zip(whole, evaluate(text, *arguments, order="written").outputs, strict=True):
        assert one.array.tobytes() == other.array.tobytes(), NAMED[one.index]


@pytest.mark.parametrize("element", ["bf16", "i8"])
def test_named_ops_give_what_their_plain_loops_give(element):
    assert_fast_paths_change_nothing(named_ops(element, element))


def test_fast_and_wide_agree_with_the_written_order(tiling):
    text = named_ops("f32", "f32")
    arguments = random_arguments(text)
    runs = [evaluate(text, *arguments, **mode).outputs for mode in ({"order": "written"}, {}, {"wide": True})]
    for written, fast, wide in zip(*runs, strict=True):
        assert (fast.array.dtype, wide.array.dtype) == (np.float32, np.float64)
        np.testing.assert_allclose(fast.array, written.array, atol=1e-5)
        np.testing.assert_allclose(wide.array, written.array, atol=1e-5)


def matmul_of(element, m="?", k="?", n="?"):
    a, b, c = (f"tensor<{x}x{y}x{element}>" for x, y in ((m, k), (k, n), (m, n)))
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c} }}"""


@pytest.mark.parametrize(("element", "dtype"), [("bf16", BF16), ("f16", np.float16), ("f64", np.float64)])
@pytest.mark.parametrize("sparse", [0, 1])
def test_skipping_zeros_changes_no_bit(element, dtype, sparse, tiling):
    random = np.random.default_rng(sparse)
    factors = [
        random.normal(size=shape) * 10.0 ** random.integers(-6, 3, shape) for shape in ((4, 30), (30, 5))
    ]
    factors[sparse] *= random.random(factors[sparse].shape) < 0.2
    factors[1 - sparse][2, 3] = np.inf
    a, b = (factor.astype(dtype) for factor in factors)
    for start in (0.0, -0.0):
        wanted = np.full((4, 5), start, dtype)
        with np.errstate(all="ignore"):
            for k in range(30):
                wanted = wanted + a[:, k, None] * b[k]
        got = result(matmul_of(element), a, b, np.full((4, 5), start), order="written")
        assert np.isnan(wanted).any()
        assert str(got.tolist()) == str(wanted.tolist())
        assert np.array_equal(np.isnan(result(matmul_of(element), a, b, np.zeros((4, 5)))), np.isnan(wanted))


def test_integer_products_are_exact_past_what_a_float_holds():
    a = np.array([[(1 << 40) + 1, 3], [5, (1 << 62) + 7]])
    assert result(matmul_of("i64"), a, a, np.ones((2, 2))).tolist() == (a @ a + 1).tolist()


def test_only_a_fast_run_reports_its_longest_sum():
    arguments = np.ones((2, 9)), np.ones((9, 3)), np.zeros((2, 3))
    assert evaluate(matmul_of("f32"), *arguments).longest_sum == 9
    assert evaluate(matmul_of("f32"), *arguments, order="written").longest_sum == 0
    assert evaluate(matmul_of("i32"), *arguments).longest_sum == 0


def test_dynamic_sizes_must_agree():
    assert fault(matmul_of("f32"), np.ones((2, 4)), np.ones((5, 3)), np.ones((2, 3))).kind == "shape-mismatch"
    assert (
        result(matmul_of("f32"), np.ones((2, 0)), np.ones((0, 3)), np.ones((2, 3))).tolist() == [[1] * 3] * 2
    )


EXPRESSIONS = [
    "i",
    "j",
    "k",
    "0",
    "i + j",
    "2 * i + k",
    "4 - j",
    "k mod 2",
    "(i + k) floordiv 2",
    "3 * j + i",
]
BODIES = {
    "%t = arith.muli %a, %b : i32\n %r = arith.addi %o, %t : i32": lambda a, b, o, k: o + a * b,
    "%t = arith.subi %a, %b : i32\n %r = arith.maxsi %t, %o : i32": lambda a, b, o, k: max(a - b, o),
    "%t = arith.muli %a, %k : i32\n %r = arith.addi %t, %o : i32": lambda a, b, o, k: o + a * k,
    "%t = arith.subi %a, %o : i32\n %r = arith.xori %t, %k : i32": lambda a, b, o, k: (a - o) ^ k,
    "%r = arith.addi %a, %b : i32": lambda a, b, o, k: a + b,
}


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.tuples(*[st.integers(1, 3)] * 3),
    maps=st.tuples(*[st.lists(st.sampled_from(EXPRESSIONS[:3] * 3 + EXPRESSIONS), max_size=3)] * 3),
    body=st.sampled_from(list(BODIES)),
    container=st.sampled_from(["tensor", "memref"]),
    in_pieces=st.booleans(),
)
def test_any_generic_means_its_loop_nest(sizes, maps, body, container, in_pieces):
    maps = [["i", "j", "k"], *maps]
    python = [[e.replace("mod", "%").replace("floordiv", "//") for e in results] for results in maps]
    space = list(itertools.product(*map(range, sizes)))
    places = [
        [tuple(eval(e, dict(zip("ijk", point, strict=True))) for e in results) for point in space]
        for results in python
    ]
    random = np.random.default_rng(0)
    arrays = [random.integers(-9, 9, [max(axis) + 1 for axis in zip(*used, strict=True)]) for used in places]
    wanted = np.array(arrays[3])
    for (_, _, k), _, at_a, at_b, at_o in zip(space, *places, strict=True):
        wanted[at_o] = BODIES[body](arrays[1][at_a], arrays[2][at_b], wanted[at_o], k)
    s, a, b, o = (f"{container}<{'?x' * len(results)}i32>" for results in maps)
    affine = ", ".join(f"affine_map<(i, j, k) -> ({', '.join(results)})>" for results in maps)
    arrow, assign, back = (f"-> {o}", "%z =", f"%z : {o}") if container == "tensor" else ("", "", "")
    text = f"""func.func @f(%s: {s}, %x: {a}, %y: {b}, %out: {o}) {arrow} {{
      {assign} linalg.generic {{indexing_maps = [{affine}], iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%s, %x, %y : {s}, {a}, {b}) outs(%out : {o}) {{
        ^bb0(%unused: i32, %a: i32, %b: i32, %o: i32):
          %index = linalg.index 2 : index
          %k = arith.index_cast %index : index to i32
          {body}
          linalg.yield %r : i32
      }} {arrow}
      return {back} }}"""
    with pytest.MonkeyPatch.context() as patch:
        if in_pieces:
            shrink(patch)
        assert evaluate(text, *arrays).outputs[-1].array.tolist() == wanted.tolist()
        assert_fast_paths_change_nothing(text, *arrays)


def test_outputs_that_depend_on_each_other(tiling):
    text = """func.func @f(%x: tensor<3x9x4xf32>, %v: tensor<3x4xf32>, %i: tensor<3x4xindex>) -> (tensor<3x4xindex>, tensor<3x4xf32>) {
      %r:2 = linalg.generic {indexing_maps = [affine_map<(a, b, c) -> (a, b, c)>, affine_map<(a, b, c) -> (a, c)>, affine_map<(a, b, c) -> (a, c)>],
          iterator_types = ["parallel", "reduction", "parallel"]} ins(%x : tensor<3x9x4xf32>) outs(%v, %i : tensor<3x4xf32>, tensor<3x4xindex>) {
        ^bb0(%in: f32, %best: f32, %at: index):
          %here = linalg.index 1 : index
          %larger = arith.maximumf %in, %best : f32
          %wins = arith.cmpf ogt, %in, %best : f32
          %place = arith.select %wins, %here, %at : index
          linalg.yield %larger, %place : f32, index
      } -> (tensor<3x4xf32>, tensor<3x4xindex>)
      return %r#1, %r#0 : tensor<3x4xindex>, tensor<3x4xf32> }"""
    x = np.random.default_rng(0).integers(0, 4, (3, 9, 4))
    places, values = evaluate(text, x, np.full((3, 4), -np.inf), np.zeros((3, 4))).outputs
    assert (places.array.tolist(), values.array.tolist()) == (x.argmax(1).tolist(), x.max(1).tolist())


def test_overlapping_memrefs_see_earlier_iterations():
    text = """func.func @f(%m: memref<5xi32>) {
      %low = memref.subview %m[0] [4] [1] : memref<5xi32> to memref<4xi32, strided<[1]>>
      %high = memref.subview %m[1] [4] [1] : memref<5xi32> to memref<4xi32, strided<[1], offset: 1>>
      linalg.add ins(%low, %high : memref<4xi32, strided<[1]>>, memref<4xi32, strided<[1], offset: 1>>) outs(%high : memref<4xi32, strided<[1], offset: 1>>)
      return }"""
    assert result(text, [1, 2, 3, 4, 5]).tolist() == [1, 3, 6, 10, 15]


def mapped(body, extra=""):
    return f"""{extra}
    func.func @f(%x: tensor<4xindex>, %table: tensor<3xindex>) -> tensor<4xindex> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %e = tensor.empty() : tensor<4xindex>
      %z = linalg.map ins(%x : tensor<4xindex>) outs(%e : tensor<4xindex>) (%i: index, %o: index) {{
        {body}
        linalg.yield %r : index
      }}
      return %z : tensor<4xindex> }}"""


def test_only_executed_lanes_can_be_out_of_bounds():
    guarded = """%inside = arith.cmpi PREDICATE, %i, %c3 : index
      %r = scf.if %inside -> index {
        %v = tensor.extract %table[%i] : tensor<3xindex>
        scf.yield %v : index
      } else { scf.yield %c0 : index }"""
    arguments = [2, 3, 0, 9], [10, 20, 30]
    assert result(mapped(guarded.replace("PREDICATE", "ult")), *arguments).tolist() == [30, 0, 10, 0]
    error = fault(mapped(guarded.replace("PREDICATE", "ule")), *arguments)
    assert (error.kind, error.location.line) == ("out-of-bounds", 10)
    assert "index 3" in error.message


def test_lanes_may_loop_for_different_counts_and_call():
    body = """%r = scf.for %k = %c0 to %i step %c1 iter_args(%s = %c0) -> index {
        %n = func.call @plus(%s, %k) : (index, index) -> index
        scf.yield %n : index }"""
    plus = "func.func @plus(%a: index, %b: index) -> index { %r = arith.addi %a, %b : index\n return %r : index }"
    assert result(mapped(body, plus), [0, 2, 5, 3], [0] * 3).tolist() == [0, 1, 10, 3]


def test_a_body_with_effects_runs_in_order():
    evaluation = evaluate(
        mapped("vector.print %i : index\n %r = arith.addi %i, %c1 : index"), [4, 3, 2, 1], [0] * 3
    )
    assert evaluation.text == "4\n3\n2\n1\n"
    assert [output.array.tolist() for output in evaluation.outputs] == [[5, 4, 3, 2], [4, 3, 2, 1]]


def test_undefined_factors_spoil_only_their_rows(tiling):
    text = """func.func @f(%a: tensor<2x4xf32>, %b: tensor<4x2xf32>, %c: tensor<3x2xf32>) -> tensor<3x2xf32> {
      %e = tensor.empty() : tensor<3x4xf32>
      %p = tensor.insert_slice %a into %e[0, 0] [2, 4] [1, 1] : tensor<2x4xf32> into tensor<3x4xf32>
      %r = linalg.matmul ins(%p, %b : tensor<3x4xf32>, tensor<4x2xf32>) outs(%c : tensor<3x2xf32>) -> tensor<3x2xf32>
      return %r : tensor<3x2xf32> }"""
    for order in ("fast", "written"):
        assert open_elements(text, *random_arguments(text), order=order) == [[0, 0], [0, 0], [1, 1]]


def test_pack_unpack_and_softmax():
    text = """func.func @f(%x: tensor<5x6xf32>, %pad: f32) -> (tensor<2x3x3x2xf32>, tensor<5x6xf32>, tensor<5x6xf32>) {
      %e = tensor.empty() : tensor<2x3x3x2xf32>
      %p = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2] into %e : tensor<5x6xf32> -> tensor<2x3x3x2xf32>
      %o = tensor.empty() : tensor<5x6xf32>
      %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2] into %o : tensor<2x3x3x2xf32> -> tensor<5x6xf32>
      %s = linalg.softmax dimension(1) ins(%x : tensor<5x6xf32>) outs(%o : tensor<5x6xf32>) -> tensor<5x6xf32>
      return %p, %u, %s : tensor<2x3x3x2xf32>, tensor<5x6xf32>, tensor<5x6xf32> }"""
    x = np.arange(30.0).reshape(5, 6)
    packed, unpacked, soft = (output.array for output in evaluate(text, x, -1).outputs)
    for column, row, j, i in np.ndindex(packed.shape):
        assert packed[column, row, j, i] == (x[2 * row + i, 3 * column + j] if 2 * row + i < 5 else -1)
    assert unpacked.tolist() == x.tolist()
    np.testing.assert_allclose(soft, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-6)


def test_splats_and_slices_are_never_materialised():
    big = "tensor<20000x20000xf32>"
    text = f"""func.func @f(%x: {big}, %unread: {big}) -> tensor<2x2xf32> {{
      %two = arith.constant dense<2.0> : {big}
      %e = tensor.empty() : {big}
      %sum = linalg.add ins(%x, %two : {big}, {big}) outs(%e : {big}) -> {big}
      %product = linalg.matmul ins(%sum, %two : {big}, {big}) outs(%two : {big}) -> {big}
      %r = tensor.extract_slice %product[7, 7] [2, 2] [1, 1] : {big} to tensor<2x2xf32>
      return %r : tensor<2x2xf32> }}"""
    ones = np.broadcast_to(np.float32(1), (20000, 20000))
    tracemalloc.start()
    try:
        for wide in (False, True):
            assert result(text, ones, ones, wide=wide).tolist() == [[120002] * 2] * 2
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
