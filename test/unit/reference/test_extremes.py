"""Where the ops' definitions reach the ends of their types: huge indices, NaN bits and rounding modes."""

import contextlib
import itertools

import numpy as np
import pytest
from helpers.reference import assert_same_as_jit, conformed, evaluate, fault, open_elements, result

from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.reading.parsing import parse
from mlirguard.reference import Reference
from mlirguard.support.errors import Unsupported

LOW, HIGH = -(1 << 63), (1 << 63) - 1
HUGE = [LOW, LOW + 1, -(1 << 62), 1 << 61, 1 << 62, HIGH - 1, HIGH]
M, T, V = "memref<4x4xf32>", "tensor<4x4xf32>", "vector<4xf32>"
ANY = "strided<[?, ?], offset: ?>"
ACCESSES = [
    f"memref.load %m[%i, %j] : {M}",
    f"memref.store %x, %m[%i, %j] : {M}",
    f"affine.vector_load %m[%i, %j] : {M}, {V}",
    f"tensor.extract %t[%i, %j] : {T}",
    f"tensor.insert %x into %t[%i, %j] : {T}",
    f"vector.load %m[%i, %j] : {M}, {V}",
    f"vector.store %v, %m[%i, %j] : {M}, {V}",
    f"vector.maskedload %m[%i, %j], %all, %v : {M}, vector<4xi1>, {V} into {V}",
    f"vector.compressstore %m[%i, %j], %all, %v : {M}, vector<4xi1>, {V}",
    f"vector.gather %m[%i, %j] [%steps], %all, %v : {M}, vector<4xindex>, vector<4xi1>, {V} into {V}",
    f"vector.gather %t[%i, %j] [%steps], %all, %v : {T}, vector<4xindex>, vector<4xi1>, {V} into {V}",
    f"vector.scatter %m[%i, %j] [%steps], %all, %v : {M}, vector<4xindex>, vector<4xi1>, {V}",
    f"vector.transfer_read %m[%i, %j], %x {{in_bounds = [true]}} : {M}, {V}",
    f"vector.transfer_write %v, %t[%i, %j] {{in_bounds = [true]}} : {V}, {T}",
    f"memref.subview %m[%i, %j] [1, 1] [1, 1] : {M} to memref<1x1xf32, strided<[4, 1], offset: ?>>",
    f"memref.reinterpret_cast %m to offset: [%i], sizes: [4, 5], strides: [%j, 1] : {M} to memref<4x5xf32, strided<[?, 1], offset: ?>>",
    f"tensor.extract_slice %t[%i, 0] [1, 2] [1, %j] : {T} to tensor<1x2xf32>",
]
OTHERS = [
    f"%s = memref.subview %m[%i, %j] [0, 0] [%i, %j] : {M} to memref<0x0xf32, {ANY}>\n"
    f"%b:6 = memref.extract_strided_metadata %s : memref<0x0xf32, {ANY}> -> memref<f32>, index, index, index, index, index",
    f"%s = memref.subview %m[0, 0] [1, 4] [%i, 1] : {M} to memref<1x4xf32, strided<[?, 1]>>\n"
    f"vector.load %s[%j, %j] : memref<1x4xf32, strided<[?, 1]>>, vector<2x4xf32>",
    f"memref.reinterpret_cast %m to offset: [0], sizes: [%i, %j], strides: [0, 0] : {M} to memref<?x?xf32, strided<[0, 0]>>",
    f"tensor.extract_slice %t[0, 0] [%i, %j] [0, 0] : {T} to tensor<?x?xf32>",
    "%e = tensor.empty(%i) : tensor<?xf32>\n"
    "tensor.expand_shape %e [[0, 1]] output_shape [%i, %j] : tensor<?xf32> into tensor<?x?xf32>",
    f"tensor.pad %t low[%i, 0] high[%j, 0] {{ ^bb0(%p: index, %q: index): tensor.yield %x : f32 }} : {T} to tensor<?x4xf32>",
    "memref.alloc(%i, %j) : memref<?x?xf32>",
    "vector.create_mask %i, %j : vector<2x2xi1>",
    f"vector.extract %v[%i] : f32 from {V}",
    f'scf.for %k = %i to %j step %one {{ memref.load %m[%k, %k] : {M}\n cf.assert %false, "" }}',
    f'scf.forall (%k) = (%i) to (%j) step (3) {{ memref.load %m[%k, %k] : {M}\n cf.assert %false, "" }}',
    'affine.for %k = %i to affine_map<(j) -> (j * 4)>(%j) { cf.assert %false, "" }',
    "affine.delinearize_index %i into (%j, %j) : index, index, index",
    "affine.linearize_index [%i, %j] by (%j) : index",
]


def on_indices(body):
    module = parse(f"""func.func @f(%i: index, %j: index, %m: {M}, %t: {T}) {{
      %x = arith.constant 1.0 : f32
      %one = arith.constant 1 : index
      %false = arith.constant false
      %v = arith.constant dense<1.0> : {V}
      %all = arith.constant dense<true> : vector<4xi1>
      %steps = vector.step : vector<4xindex>
      {body}
      return }}""")
    reference = Reference(module, "f")
    return lambda i, j: reference(conformed(module, [i, j, np.ones((4, 4)), np.ones((4, 4))]))


@pytest.mark.parametrize("body", ACCESSES)
def test_a_huge_index_is_out_of_bounds_and_never_wraps_back_in(body):
    run = on_indices(body)
    run(0, 0)
    for huge in HUGE:
        for indices in ((huge, 0), (0, huge), (huge, huge)):
            with pytest.raises(UndefinedBehaviour) as raised:
                run(*indices)
            assert raised.value.kind == "out-of-bounds"


@pytest.mark.parametrize("body", OTHERS)
def test_huge_numbers_end_in_a_result_a_fault_or_a_gap(body):
    run, results = on_indices(body), []
    for i, j in itertools.product([0, 1, *HUGE], repeat=2):
        with contextlib.suppress(UndefinedBehaviour, Unsupported):
            results.append(run(i, j))
    assert results


def test_the_message_has_the_index_as_it_was_given():
    with pytest.raises(UndefinedBehaviour, match=f"index {LOW} in dimension 1"):
        on_indices(f"vector.store %v, %m[%i, %j] : {M}, {V}")(0, LOW)


def test_the_stride_of_a_single_element_may_be_huge():
    on_indices(
        f"memref.subview %m[1, 1] [1, 1] [%i, %j] : {M} to memref<1x1xf32, strided<[?, ?], offset: 5>>"
    )(HIGH, LOW)


def test_a_transfer_far_past_the_end_is_all_padding():
    text = """func.func @f(%t: tensor<4xf32>, %i: index, %x: f32) -> vector<3xf32> {
      %r = vector.transfer_read %t[%i], %x : tensor<4xf32>, vector<3xf32>
      return %r : vector<3xf32> }"""
    assert result(text, [1, 2, 3, 4], HIGH, 9).tolist() == [9, 9, 9]
    assert result(text, [1, 2, 3, 4], 3, 9).tolist() == [4, 9, 9]


@pytest.mark.parametrize(
    ("loop", "type_", "step", "fits"),
    [
        ("scf.for", "i8", 50, 100),
        ("scf.for unsigned", "i8", 60, 240),
        ("scf.for", "index", 1 << 62, 1 << 62),
        ("scf.for unsigned", "i64", 1 << 62, 3 << 62),
    ],
)
def test_the_last_step_of_a_counter_must_fit_its_type(loop, type_, step, fits):
    text = f"""func.func @f(%stop: {type_}) -> {type_} {{
      %zero = arith.constant 0 : {type_}
      %step = arith.constant {step} : {type_}
      %r = {loop} %i = %zero to %stop step %step iter_args(%last = %zero) -> {type_} : {type_} {{ scf.yield %i : {type_} }}
      return %r : {type_} }}"""
    last = result(text, np.uint64(fits))
    assert last.view(f"u{last.itemsize}") == fits - step
    assert fault(text, np.uint64(fits + 1)).kind == "counter-overflow"


def of_indices(expression):
    return f"func.func @f(%a: index, %b: index) -> index {{ %r = {expression}\n return %r : index }}"


@pytest.mark.parametrize(
    "expression",
    [
        "arith.ceildivsi %a, %b : index",
        "index.ceildivs %a, %b",
        "affine.apply affine_map<(a)[b] -> (a ceildiv b)>(%a)[%b]",
    ],
)
def test_ceildiv_is_exact_at_both_ends(expression):
    for a, b in itertools.product([LOW, LOW + 1, -7, 0, 7, HIGH], [1, 2, 5, HIGH]):
        assert result(of_indices(expression), a, b) == -(-a // b)


@pytest.mark.parametrize(
    ("expression", "good", "wanted", "bad"),
    [
        (
            "affine.apply affine_map<(a)[b] -> ((a + b) floordiv 2)>(%a)[%b]",
            (HIGH - 1, 1),
            HIGH // 2,
            (HIGH, 1),
        ),
        ("affine.min affine_map<(a)[b] -> (a * 4, b)>(%a)[%b]", (-(1 << 61), 0), LOW, (1 << 61, 0)),
        ("affine.linearize_index [%a, %b] by (8) : index", (-(1 << 60), 1), LOW + 1, (1 << 60, 1)),
        ("affine.linearize_index disjoint [%a, %b] by (4, 8) : index", (-1, 7), -1, (4, 7)),
        ("affine.linearize_index disjoint [%a, %b] by (8) : index", (9, 7), 79, (0, -1)),
        ("affine.linearize_index [%a, %a] by (%b) : index", (3, 0), 3, (HIGH, 1)),
    ],
)
def test_affine_arithmetic_is_open_just_where_it_overflows_or_breaks_its_promise(
    expression, good, wanted, bad
):
    assert result(of_indices(expression), *good) == wanted
    assert open_elements(of_indices(expression), *bad) == 1


def test_a_map_may_have_hundreds_of_terms():
    symbols = [f"s{i}" for i in range(250)]
    affine_map = f"affine_map<()[{', '.join(symbols)}] -> (({' + '.join(symbols)}) floordiv 3 * 2)>"
    assert result(of_indices(f"affine.apply {affine_map}()[{', '.join(['%a'] * 250)}]"), 1, 0) == 166


def test_lanes_that_scatter_to_one_address_leave_it_open():
    text = """func.func @f(%m: memref<3xf32>, %at: vector<3xi32>, %mask: vector<3xi1>) {
      %c0 = arith.constant 0 : index
      %v = arith.constant dense<[1.0, 2.0, 3.0]> : vector<3xf32>
      vector.scatter %m[%c0] [%at], %mask, %v : memref<3xf32>, vector<3xi32>, vector<3xi1>, vector<3xf32>
      return }"""
    assert open_elements(text, np.zeros(3), [1, 0, 1], [1, 1, 1]) == [0, 1, 0]
    assert result(text, np.zeros(3), [1, 0, 1], [1, 1, 0]).tolist() == [2, 1, 0]


NAN = np.array([0x7FC01234, 0x3F800000], np.uint32).view(np.float32)
FLOATS, BITS = "vector<2xf32>", "vector<2xi32>"


def bits_of(before, cast):
    return f"""func.func @f(%a: {FLOATS}) -> {BITS} {{
      {before}
      %r = {cast} %x : {FLOATS} to {BITS}
      return %r : {BITS} }}"""


@pytest.mark.parametrize("cast", ["arith.bitcast", "vector.bitcast"])
@pytest.mark.parametrize("mode", [{}, {"wide": True}, {"jitter": 1}])
@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        (f"%x = arith.constant dense<0x7FA00001> : {FLOATS}", 0x7FA00001),
        (f"%x = vector.shuffle %a, %a [2, 1] : {FLOATS}, {FLOATS}", 0x7FC01234),
        (f"%x = arith.negf %a : {FLOATS}", 0xFFC01234),
        (
            f"%z = arith.constant dense<0.0> : {FLOATS}\n %n = arith.divf %z, %z : {FLOATS}\n %x = math.absf %a : {FLOATS}",
            0x7FC01234,
        ),
        (f"%x = arith.addf %a, %a : {FLOATS}", None),
        (f"%y = math.exp %a : {FLOATS}\n %x = arith.negf %y : {FLOATS}", None),
        (
            f"%y = vector.reduction <add>, %a : {FLOATS} into f32\n %x = vector.insert %y, %a[0] : f32 into {FLOATS}",
            None,
        ),
    ],
)
def test_a_nan_keeps_its_bits_unless_arithmetic_made_it(before, wanted, cast, mode):
    if wanted is None:
        assert open_elements(bits_of(before, cast), NAN, **mode) == [1, 0]
    else:
        assert result(bits_of(before, cast), NAN, **mode).view(np.uint32)[0] == wanted


@pytest.mark.parametrize(("sign", "is_open"), [("%b", 0), ("%sum", 1)])
def test_only_a_computed_nan_has_an_open_sign(sign, is_open):
    text = f"""func.func @f(%a: f32, %b: f32) -> f32 {{
      {"%sum = arith.addf %b, %b : f32" * is_open}
      %r = math.copysign %a, {sign} : f32
      return %r : f32 }}"""
    assert open_elements(text, 2, -np.nan) == is_open


@pytest.mark.parametrize(
    ("value", "kind"),
    [("arith.divf %a, %a : f32", "unspecified-value"), ("ub.poison : f32", "undefined-value")],
)
def test_a_branch_on_the_bits_of_a_computed_nan_is_told_from_one_on_poison(value, kind):
    text = f"""func.func @f(%a: f32) {{
      %x = {value}
      %bits = arith.bitcast %x : f32 to i32
      %odd = arith.trunci %bits : i32 to i1
      scf.if %odd {{}}
      return }}"""
    assert fault(text, 0).kind == kind


@pytest.mark.parametrize("mode", [{}, {"wide": True}, {"jitter": 1}])
@pytest.mark.parametrize("op", ["truncf %a upward : f32", "scaling_truncf %a, %one upward : f32, f32"])
def test_a_rounding_mode_holds_in_every_kind_of_arithmetic(op, mode):
    text = f"""func.func @f(%a: f32, %one: f32) -> f16 {{ %r = arith.{op} to f16\n return %r : f16 }}"""
    assert result(text, 1 + 2**-20, 1, **mode) == 1 + 2**-10


def test_fma_with_a_rounding_mode_is_a_gap():
    with pytest.raises(Unsupported, match="rounding mode"):
        evaluate(
            "func.func @f(%a: f32) -> f32 { %r = math.fma %a, %a, %a upward : f32\n return %r : f32 }", 1
        )


@pytest.mark.parametrize(("scale", "wanted"), [(0, 2.0**-127), (2.0**127, 2.0**127), (2.0**128, np.nan)])
def test_a_scale_is_held_in_eight_bits_of_exponent(scale, wanted):
    text = """func.func @f(%a: f8E5M2, %s: f64) -> f64 {
      %r = arith.scaling_extf %a, %s : f8E5M2, f64 to f64
      return %r : f64 }"""
    np.testing.assert_equal(result(text, 1, scale), wanted)


@pytest.mark.parametrize("promise", ["", "unique"])
def test_a_gather_may_repeat_an_index_unless_it_promises_not_to(promise):
    text = f"""func.func @f(%t: tensor<3xi32>, %at: tensor<2x1xindex>) -> tensor<2xi32> {{
      %r = tensor.gather %t[%at] gather_dims([0]) {promise} : (tensor<3xi32>, tensor<2x1xindex>) -> tensor<2xi32>
      return %r : tensor<2xi32> }}"""
    assert result(text, [5, 6, 7], [[2], [0]]).tolist() == [7, 5]
    with pytest.raises(UndefinedBehaviour, match="twice") if promise else contextlib.nullcontext():
        assert result(text, [5, 6, 7], [[2], [2]]).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("t", "i", "nan"), [("bf16", "i16", 0x7FC5), ("f16", "i16", 0x7D05), ("f8E5M2", "i8", 0x7D)]
)
def test_a_narrow_nan_keeps_its_bits_through_memory_and_choices_as_in_compiled_code(t, i, nan):
    text = f"""func.func @f(%c: i1, %x: {t}) -> {i} {{
      %nan = arith.constant {nan:#x} : {t}
      %m = memref.alloca() : memref<{t}>
      %chosen = arith.select %c, %nan, %x : {t}
      memref.store %chosen, %m[] : memref<{t}>
      %back = memref.load %m[] : memref<{t}>
      %v = vector.broadcast %back : {t} to vector<2x{t}>
      %lane = vector.extract %v[1] : {t} from vector<2x{t}>
      %r = arith.bitcast %lane : {t} to {i}
      return %r : {i} }}"""
    assert result(text, True, 0) == nan
    assert_same_as_jit(text, True, 0)
