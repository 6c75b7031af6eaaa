"""Signatures, layouts at the boundary, and printing."""

import ml_dtypes
import numpy as np
import pytest
from helpers.jit import (
    BUFFERIZE,
    assert_same_bits,
    c_library,
    floats,
    program,
    random_arguments,
    run,
    source_signature,
    values,
)

from mlirguard.ir.reading.parsing import parse
from mlirguard.jit import GuardedProgram
from mlirguard.results import Rule
from mlirguard.support.errors import InputError, Unsupported

ANY_LAYOUT = "memref<3x4xf32, strided<[?, ?], offset: ?>>"


def test_values_of_each_type_pass_through():
    types = "i1, bf16, i64, f16, complex<f32>, vector<3xf32>, i8, vector<2x5xi1>, f8E5M2, vector<2x3xbf16>, index, ui16, f64, complex<f64>, vector<f32>, vector<40xf32>, vector<2x3xi4>"  # fmt: skip
    arguments = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(types.split(", ")))
    names = ", ".join(f"%a{i}" for i in range(types.count(",") + 1))
    text = f"func.func @f({arguments}) -> ({types}) {{ return {names} : {types} }}"
    given = random_arguments(text)
    assert_same_bits(values(program(text).run(given)), given)


def test_results_that_alias_arguments_globals_and_each_other():
    text = """
    memref.global "private" constant @g : memref<2xf32> = dense<[5.0, 6.0]>
    func.func @f(%m: memref<3x4xf32>) -> (memref<4x3xf32, strided<[1, 4]>>, memref<2xf32>, memref<3x4xf32>, memref<*xf32>) {
      %t = memref.transpose %m (i, j) -> (j, i) : memref<3x4xf32> to memref<4x3xf32, strided<[1, 4]>>
      %g = memref.get_global @g : memref<2xf32>
      %c = bufferization.clone %m {mlirguard.heap} : memref<3x4xf32> to memref<3x4xf32>
      %u = memref.cast %c : memref<3x4xf32> to memref<*xf32>
      return %t, %g, %c, %u : memref<4x3xf32, strided<[1, 4]>>, memref<2xf32>, memref<3x4xf32>, memref<*xf32>
    }"""
    m = floats(3, 4)
    assert_same_bits(values(run(text, m)), [m.T, np.float32([5, 6]), m, m, m])


def update(size):
    type_ = f"tensor<{size}xf32>"
    return f"""func.func @f(%a: {type_}, %b: {type_}) -> {type_} {{
      %r = linalg.add ins(%a, %b : {type_}, {type_}) outs(%b : {type_}) -> {type_}
      return %r : {type_} }}"""


@pytest.mark.parametrize("size", [4, 200_000])
def test_the_callers_arrays_are_never_written(size):
    same = floats(size)
    same.flags.writeable = False
    assert np.array_equal(values(run(update(size), same, same, passes=BUFFERIZE))[0], 2 * floats(size))
    assert np.array_equal(same, floats(size))


def test_a_mapped_file_is_never_written(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float32, "w+", shape=200_000)
    assert values(run(update(200_000), floats(200_000), mapped, passes=BUFFERIZE))[0][7] == 7
    assert not mapped.any()


def test_arrays_of_any_strides_are_read_properly():
    backward, constant = floats(8)[::-2], np.broadcast_to(np.float32(2), (4,))
    assert values(run(update(4), backward, constant, passes=BUFFERIZE))[0].tolist() == [9, 7, 5, 3]


def test_an_unread_argument_takes_no_memory():
    text = "func.func @f(%big: memref<4000x1000000xf32>, %x: f32) -> f32 { return %x : f32 }"
    result, final = values(run(text, np.broadcast_to(np.float32(3), (4000, 1_000_000)), 2.0))
    assert result == 2 and final.strides == (0, 0)


@pytest.mark.parametrize("size", [4, "?"])
@pytest.mark.parametrize("change", ["drop-equivalent-buffer-results", "buffer-results-to-out-params"])
def test_results_that_became_arguments(change, size):
    changed = program(update(size), passes=f"{BUFFERIZE},{change}{{modify-public-functions}}")
    assert values(changed.run([floats(4), floats(4) + 1], [(4,)]))[0].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("compiled", "why"),
    [
        ("(%a: memref<4xf32>)", "fewer arguments"),
        ("(%a: memref<4xf32>, %b: memref<5xf32>)", "argument 1 differs"),
        ("(%a: memref<4xf32>, %b: memref<4xf32>, %c: memref<4xi32>)", "results differ"),
        ("(%a: memref<4xf32>, %b: memref<4xf32>)", "several ways"),
    ],
)
def test_signatures_that_cannot_be_mapped(compiled, why):
    with pytest.raises(Unsupported, match=why):
        GuardedProgram(parse(f"func.func @f{compiled} {{ return }}"), "f", source_signature(parse(update(4))))


def describing(type_, **options):
    """Gives its argument's offset and strides, and then the argument."""
    text = f"""func.func @f(%m: {type_}) -> (index, index, index, {type_}) {{
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : {type_} -> memref<f32>, index, index, index, index, index
      return %offset, %strides#0, %strides#1, %m : index, index, index, {type_} }}"""
    compiled = program(text, **options)

    def layout(variation=None):
        *numbers, result, final = values(compiled.run([floats(3, 4)], variation=variation))
        assert np.array_equal(result, floats(3, 4)) and np.array_equal(final, result)
        return [int(number) for number in numbers]

    return compiled, layout


@pytest.mark.parametrize(
    ("type_", "layouts"),
    [
        (ANY_LAYOUT, {"transposed": [0, 1, 3], "sliced": [5, 11, 2], "offset": [5, 4, 1]}),
        ("memref<?x?xf32, strided<[?, 1]>>", {"sliced": [0, 7, 1]}),
        ("memref<3x4xf32, strided<[1, 9], offset: ?>>", {"offset": [5, 1, 9]}),
        ("memref<?x?xf32>", {}),
    ],
)
def test_variations_are_those_that_the_signature_admits(type_, layouts):
    compiled, layout = describing(type_)
    assert {variation.wish: layout(variation) for variation in compiled.variations} == layouts


@pytest.mark.parametrize(("strides", "offset"), [((1, 3), 0), ((-8, 2), 16)])
def test_the_callers_strides_are_used_if_admitted(strides, offset):
    compiled, layout = describing(ANY_LAYOUT, arg_strides={0: strides})
    assert not compiled.findings and layout() == [offset, *strides]


@pytest.mark.parametrize(("type_", "assumed"), [("memref<3x4xf32>", "[4, 1]"), ("memref<?x?xf32>", "[?, 1]")])
def test_the_callers_strides_against_a_dense_signature(type_, assumed):
    assert not describing(type_, arg_strides={0: (4, 1)})[0].findings
    (found,) = describing(type_, arg_strides={0: (1, 3)})[0].findings
    assert found.rule == "layout" and "[1, 3]" in found.message and assumed in found.message


@pytest.mark.parametrize("strides", [{0: (1,)}, {1: (4, 1)}])
def test_strides_that_fit_no_argument(strides):
    with pytest.raises(InputError, match="--arg-strides"):
        describing(ANY_LAYOUT, arg_strides=strides)


def test_parallel_loops_also_run_backward():
    racing = program(
        """func.func @f(%last: memref<index>, %seen: memref<9xindex>) {
      scf.forall (%i) = (2) to (9) step (3) {
        memref.store %i, %last[] : memref<index>
        memref.store %i, %seen[%i] : memref<9xindex>
      }
      return }""",
        ignored=frozenset({Rule.RACE}),
    )
    (backward,) = racing.variations
    arguments = [np.asarray(0), np.zeros(9, np.int64)]
    forward, reverse = values(racing.run(arguments)), values(racing.run(arguments, variation=backward))
    assert (forward[0], reverse[0], backward.rule) == (8, 2, "mismatch")
    assert forward[1].tolist() == reverse[1].tolist() == [0, 0, 2, 0, 0, 5, 0, 0, 8]


def test_printed_numbers_are_exact():
    done = run(
        """
    func.func private @printMemrefF32(memref<*xf32>)
    func.func private @printF64(f64)
    func.func private @rtclock() -> f64
    func.func @f(%m: memref<2x2xf32>, %x: f32, %v: vector<2x2xbf16>, %n: i4) {
      vector.print %x : f32
      vector.print str "then "
      vector.print %v : vector<2x2xbf16>
      vector.print %n : i4
      %t = memref.transpose %m (i, j) -> (j, i) : memref<2x2xf32> to memref<2x2xf32, strided<[1, 2]>>
      %u = memref.cast %t : memref<2x2xf32, strided<[1, 2]>> to memref<*xf32>
      call @printMemrefF32(%u) : (memref<*xf32>) -> ()
      %first = call @rtclock() : () -> f64
      %second = call @rtclock() : () -> f64
      call @printF64(%second) : (f64) -> ()
      return
    }""",
        *(given := [floats(2, 2), np.float32(1 / 3), floats(2, 2).astype(ml_dtypes.bfloat16), np.int8(-3)]),
    )
    assert_same_bits(values(done)[1:], [*given[1:], given[0].T, np.float64(0.001)])
    assert done.text.startswith("0.333333\nthen ( ( 0, 1 ), ( 2, 3 ) )\n-3\nUnranked Memref")


def test_endless_printing_is_cut_short():
    done = run('func.func @f() { cf.br ^b\n ^b: vector.print str "x"\n cf.br ^b }', max_printed_bytes=4096)
    assert not done.findings and "printed more than 4096 bytes at test.mlir:2" in done.gaps[0].message


def test_functions_of_a_shared_library(tmp_path):
    source = "void _mlir_ciface_bump(float **descriptor) { descriptor[1][2] += 10; }"
    text = """func.func private @bump(memref<4xf32>) attributes {llvm.emit_c_interface}
    func.func @f(%m: memref<4xf32>) { call @bump(%m) : (memref<4xf32>) -> ()\n return }"""
    assert values(run(text, floats(4), shared_libs=(c_library(tmp_path, source),)))[0].tolist() == [
        0,
        1,
        12,
        3,
    ]
    with pytest.raises(InputError, match="cannot load"):
        program(text, shared_libs=(str(tmp_path / "absent.so"),))


def test_numbers_that_printf_prints():
    text = """llvm.func @printf(!llvm.ptr, ...) -> i32
    llvm.mlir.global internal constant @pattern("%d%% of %.1f\\0A\\00")
    func.func @f(%n: i32, %x: f64) {
      %p = llvm.mlir.addressof @pattern : !llvm.ptr
      %r = llvm.call @printf(%p, %n, %x) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, f64) -> i32
      return }"""
    done = run(text, np.int32(-4), np.float64(1 / 3))
    assert values(done) == [-4, 1 / 3] and done.text == "-4% of 0.3\n"
