"""Each op of the reference's TOSA and StableHLO against the built-in lowering, which was written apart."""

import functools
import re

import numpy as np
import pytest

from mlirguard.driver.sources import Source
from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.reading.modules import read_module
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import dtype_of, shape_of
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.reference import Reference
from mlirguard.reference.signs import IgnoringSigns

F, N, B, U = "<2x3xf32>", "<2x3xi32>", "<2x3xi1>", "<2x3xui8>"
IMAGE, BYTES = "<1x4x5x2xf32>", "<1x4x5x2xi8>"
WINDOW = "pad = [1, 0, 1, 1], stride = [1, 2]"
RESCALE = (
    "input_zp = 3 : i32, output_zp = -2 : i32, multiplier = array<i32: 1518500250>, shift = array<i8: 32>"
)


def tosa(name, operands, result, attributes="", before="", more=()):
    """In the syntax of 2024, which is shorter, and so the upgrade is tested too."""
    values = ", ".join([*(f"%a{n}" for n in range(len(operands))), *(value for value, _ in more)])
    types = ", ".join([*operands, *(type_ for _, type_ in more)])
    return (
        operands,
        result,
        f'{before}\n%r = "tosa.{name}"({values}) {{{attributes}}} : ({types}) -> {result}',
    )


def constant(values, type_):
    return {
        "before": f'%c = "tosa.const"() {{value = dense<{values}> : {type_}}} : () -> {type_}',
        "more": [("%c", type_)],
    }


def hlo(name, operands, result, attributes="", region=""):
    values = ", ".join(f"%a{n}" for n in range(len(operands)))
    region = f"({{{region}}})" if region else ""
    name = name if "." in name else f"stablehlo.{name}"
    return (
        operands,
        result,
        f'%r = "{name}"({values}) {region} {{{attributes}}} : ({", ".join(operands)}) -> {result}',
    )


def combining(name, type_="<f32>"):
    return f"^bb0(%x: {type_}, %y: {type_}): %z = stablehlo.{name} %x, %y : {type_} stablehlo.return %z : {type_}"


def ordering(direction, type_):
    return f"""^bb0(%x: {type_}, %y: {type_}):
      %z = stablehlo.compare {direction}, %x, %y : ({type_}, {type_}) -> <i1> stablehlo.return %z : <i1>"""


def resize(mode, source, result):
    geometry = "scale = array<i64: 4, 2, 4, 2>, offset = array<i64: -1, -1>, border = array<i64: 1, 1>"
    return tosa("resize", [source], result, f'{geometry}, mode = "{mode}"')


TOSA = [
    *(tosa(name, [F], F) for name in ["abs", "ceil", "cos", "erf", "exp", "floor", "log", "negate", "reciprocal", "rsqrt", "sigmoid", "sin", "tanh"]),
    *(tosa(name, [F, "<3xf32>"], F) for name in ["add", "sub", "mul", "maximum", "minimum", "pow"]),
    *(tosa(name, [F, F], B) for name in ["equal", "greater", "greater_equal"]),
    *(tosa(name, [N], N) for name in ["abs", "bitwise_not", "clz", "negate", "identity"]),
    *(tosa(name, [N, N], N) for name in ["add", "div", "bitwise_xor", "logical_left_shift", "logical_right_shift"]),
    *(tosa(f"reduce_{name}", [F], "<2x1xf32>", "axis = 1") for name in ["sum", "max", "min"]),
    *(tosa("cast", [a], b) for a, b in ((F, N), (F, B), (B, F), (N, "<2x3xi8>"), (N, "<2x3xf16>"))),
    tosa("reduce_prod", [F], "<1x3xf32>", "axis = 0"),
    tosa("reduce_any", [B], "<1x3xi1>", "axis = 0"),
    tosa("arithmetic_right_shift", [N, N], N, "round = true"),
    tosa("mul", [N, N], N, "shift = 2 : i8"),
    tosa("select", [B, F, F], F),
    tosa("negate", [BYTES], BYTES, "quantization_info = #tosa.unary_quant<input_zp = 100, output_zp = 7>"),
    tosa("clamp", [BYTES], BYTES, "min_int = -3, max_int = 900, min_fp = 0.0 : f32, max_fp = 0.0 : f32"),
    tosa("clamp", ["<5xf16>"], "<5xf16>", "min_int = 0, max_int = 0, min_fp = 0.5 : f32, max_fp = 0x7F800000 : f32"),
    tosa("rescale", [N], "<2x3xi8>", RESCALE.replace("= 3 ", "= 0 ") + ", scale32 = true, double_round = true, per_channel = false"),
    tosa("rescale", [BYTES], BYTES, RESCALE + ", scale32 = true, double_round = false, per_channel = false"),
    tosa("table", [BYTES, "<256xi8>"], BYTES),
    tosa("table", ["<6xi16>", "<513xi16>"], "<6xi32>"),
    tosa("argmax", [F], "<2xi32>", "axis = 1"),
    tosa("matmul", ["<1x2x3xi8>", "<1x3x2xi8>"], "<1x2x2xi32>", "quantization_info = #tosa.matmul_quant<a_zp = 1, b_zp = 2>"),
    tosa("fully_connected", [F, "<4x3xf32>", "<4xf32>"], "<2x4xf32>"),
    tosa("conv2d", [IMAGE, "<3x2x3x2xf32>", "<3xf32>"], "<1x3x3x3xf32>", f"{WINDOW}, dilation = [2, 1]"),
    tosa("depthwise_conv2d", [IMAGE, "<2x3x2x2xf32>", "<4xf32>"], "<1x4x3x4xf32>", f"{WINDOW}, dilation = [1, 1]"),
    tosa("transpose_conv2d", [IMAGE, "<3x2x3x2xf32>", "<3xf32>"], "<1x8x12x3xf32>", "out_pad = [0, 0, 0, 1], stride = [2, 2], out_shape = [1, 8, 12, 3]"),
    *(tosa(name, [t], t.replace("4x5", "4x3"), f"{WINDOW}, kernel = [2, 3]") for name in ("max_pool2d", "avg_pool2d") for t in (IMAGE, BYTES)),
    resize("BILINEAR", IMAGE, "<1x8x10x2xf32>"),
    resize("BILINEAR", BYTES, "<1x8x10x2xi32>"),
    resize("NEAREST_NEIGHBOR", IMAGE, "<1x8x10x2xf32>"),
    tosa("pad", [F], "<3x5xf32>", **constant("[[1, 0], [0, 2]]", "<2x2xi32>")),
    tosa("transpose", [F], "<3x2xf32>", **constant("[1, 0]", "<2xi32>")),
    tosa("gather", ["<1x3x2xf32>"], "<1x4x2xf32>", **constant("[[2, 0, 0, 1]]", "<1x4xi32>")),
    tosa("slice", [F], "<1x2xf32>", "start = [1, 1], size = [1, 2]"),
    tosa("tile", [F], "<4x3xf32>", "multiples = array<i64: 2, 1>"),
    tosa("reshape", [F], "<6xf32>", "new_shape = [-1]"),
    tosa("reverse", [F], F, "axis = 1"),
    tosa("concat", [F, F], "<4x3xf32>", "axis = 0"),
    (["<1x3x2xf32>", "<1x2x2xf32>"], "<1x3x2xf32>", constant("[[2, 0]]", "<1x2xi32>")["before"]
     + "\n%r = tosa.scatter %a0, %c, %a1 : (<1x3x2xf32>, <1x2xi32>, <1x2x2xf32>) -> <1x3x2xf32>"),
    (["<i1>", F, F], F, f"%r = tosa.cond_if %a0 -> ({F}) {{ tosa.yield %a1 : {F} }} else {{ tosa.yield %a2 : {F} }}"),
]  # fmt: skip

GATHER = "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1"
SCATTER = "update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
DOT = "lhs_batching_dimensions = [1], rhs_batching_dimensions = [0], lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [2]"
STABLEHLO = [
    *(hlo(name, [F], F) for name in ["abs", "cbrt", "exponential_minus_one", "log_plus_one", "logistic", "round_nearest_afz", "sign", "tan"]),
    *(hlo(name, [F, F], F) for name in ["atan2", "divide", "maximum", "power", "remainder"]),
    *(hlo(name, [t, t], t) for t in (N, U) for name in ["divide", "remainder", "maximum", "power", "shift_left", "shift_right_arithmetic", "shift_right_logical"]),
    *(hlo(name, [N], N) for name in ["popcnt", "count_leading_zeros", "sign", "not"]),
    *(hlo("convert", [a], b) for a, b in ((U, F), (U, N), (F, N), (B, F), (N, B))),
    *(hlo(f"chlo.{name}", [F], F) for name in ["erf", "erfc", "asinh", "cosh", "atan"]),
    hlo("chlo.broadcast_subtract", [F, "<3xf32>"], F, "broadcast_dimensions = array<i64: 1>"),
    ([F], F, f"%r = chlo.sinh %a0 : {F} -> {F}"),
    hlo("bitcast_convert", [F], N),
    hlo("reduce_precision", [F], F, "exponent_bits = 2 : i32, mantissa_bits = 3 : i32"),
    hlo("einsum", [F, "<4x3xf32>"], "<4x2xf32>", 'einsum_config = "ab,cb->ca"'),
    hlo("custom_call", [F], F, 'call_target_name = "Sharding"'),
    hlo("transpose", [F], "<3x2xf32>", "permutation = dense<[1, 0]> : <2xi64>"),
    hlo("chlo.next_after", [F, F], F),
    ([U], "<2x2xi32>", f"%v, %r = chlo.top_k(%a0, k = 2) : {U} -> (<2x2xui8>, <2x2xi32>)"),
    hlo("compare", [U, U], B, "comparison_direction = #stablehlo<comparison_direction LT>"),
    hlo("clamp", ["<f32>", F, F], F),
    hlo("iota", [], N, "iota_dimension = 1"),
    hlo("broadcast_in_dim", [F], "<3x4x2xf32>", "broadcast_dimensions = array<i64: 2, 0>"),
    hlo("pad", [F, "<f32>"], "<3x5xf32>", "edge_padding_low = array<i64: 1, -1>, edge_padding_high = array<i64: 0, 1>, interior_padding = array<i64: 0, 1>"),
    hlo("dynamic_slice", [F, "<i32>", "<i32>"], "<1x2xf32>", "slice_sizes = array<i64: 1, 2>"),
    hlo("dynamic_update_slice", [F, "<1x2xf32>", "<i32>", "<i32>"], F),
    hlo("gather", ["<9x3xf32>", "<4x1xi32>"], "<4x2xf32>", f"dimension_numbers = #stablehlo.gather<{GATHER}>, slice_sizes = array<i64: 1, 2>"),
    hlo("scatter", ["<5x3xi32>", "<9x1xi32>", "<9x2xi32>"], "<5x3xi32>", f"scatter_dimension_numbers = #stablehlo.scatter<{SCATTER}>", combining("add", "<i32>")),
    hlo("sort", [F], F, "dimension = 1, is_stable = true", ordering("GT", "<f32>")),
    hlo("sort", [U], U, "dimension = 0", ordering("LT", "<ui8>")),
    hlo("reduce", [IMAGE, "<f32>"], "<1x5xf32>", "dimensions = array<i64: 3, 1>", combining("maximum")),
    hlo("reduce_window", [F, "<f32>"], "<2x2xf32>", "window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 1, 2>, padding = dense<[[0, 0], [1, 0]]> : <2x2xi64>", combining("maximum")),
    hlo("dot_general", [F, "<3x4x2xf32>"], "<3x4xf32>", f"dot_dimension_numbers = #stablehlo.dot<{DOT}>"),
    hlo("convolution", [IMAGE, "<2x2x1x4xf32>"], "<1x2x4x4xf32>", "dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>, window_strides = array<i64: 2, 1>, feature_group_count = 2, batch_group_count = 1"),
    (["<i32>", F, F], F, f'%r = "stablehlo.case"(%a0) ({{ stablehlo.return %a1 : {F} }}, {{ stablehlo.return %a2 : {F} }}) : (<i32>) -> {F}'),
    (["<i1>", F, F], F, f'%r = "stablehlo.if"(%a0) ({{ stablehlo.return %a1 : {F} }}, {{ stablehlo.return %a2 : {F} }}) : (<i1>) -> {F}'),
    (["<ui8>"], "<ui8>", """%c = stablehlo.constant dense<3> : <ui8>
      %r = stablehlo.while(%x = %a0) : <ui8>
      cond { %go = stablehlo.compare GT, %x, %c : (<ui8>, <ui8>) -> <i1> stablehlo.return %go : <i1> }
      do { %y = stablehlo.divide %x, %c : <ui8> stablehlo.return %y : <ui8> }"""),
]  # fmt: skip
CASES = {"tosa": TOSA, "stablehlo": STABLEHLO}


@functools.cache
def source(dialect):
    text = "\n".join(
        f"func.func @f{n}({', '.join(f'%a{i}: {t}' for i, t in enumerate(operands))}) -> {result} {{"
        f"\n{body}\nreturn %r : {result} }}"
        for n, (operands, result, body) in enumerate(CASES[dialect])
    )
    text = re.sub(r"(?<![\w>])<(?=(\d+x)*u?[if]\d+>)", "tensor<", text)
    return Source(Snapshot.of(read_module(text, dialect)[0]), 120)


def drawn(type_, random):
    dtype, shape = dtype_of(type_), shape_of(type_)
    if dtype.kind == "f":
        return np.asarray(random.uniform(-3, 3, shape), dtype)
    return np.asarray(random.integers(*{1: (-128, 128), 2: (-9999, 9999)}.get(dtype.itemsize, (-2, 9)), shape) >> random.integers(0, 6) * (dtype.itemsize == 1)).astype(dtype)  # fmt: skip


@pytest.mark.parametrize(
    ("dialect", "number"),
    [
        pytest.param(dialect, n, id=re.findall(r"%r = \"?([\w.]+)", case[2])[0])
        for dialect, cases in CASES.items()
        for n, case in enumerate(cases)
    ],
)
def test_the_specification_and_the_lowering_agree(dialect, number):
    written, lowered, entry = source(dialect).as_written.module, source(dialect).linalg.module, f"f{number}"
    specified = IgnoringSigns(Reference(written, entry), lowered, entry)
    reference, random, compared = Reference(lowered, entry), np.random.default_rng(number), 0
    for _ in range(6):
        arguments = [drawn(type_, random) for type_ in signature(functions(lowered)[entry]).arguments]
        if re.search("tosa.div", CASES[dialect][number][2]):
            arguments[1][arguments[1] == 0] = 5
        (wanted,), (got,) = (each(arguments, Arithmetic()).outputs for each in (specified, reference))
        counts = np.ones(got.array.shape, bool) if wanted.undefined is None else ~wanted.undefined
        assert (got.array.dtype, got.array.shape) == (wanted.array.dtype, wanted.array.shape)
        np.testing.assert_allclose(got.array[counts], wanted.array[counts], rtol=2e-5, atol=2e-5)
        compared += counts.sum()
    assert compared
