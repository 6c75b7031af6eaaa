"""Outputs, constants, printing and limits."""

import numpy as np
import pytest
from helpers.reference import evaluate, fault, result

from mlirguard.ir.reading.parsing import parse
from mlirguard.reference import Reference
from mlirguard.reference.dialects import printing
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

COUNTER = """memref.global "private" @calls : memref<i32> = dense<0>
func.func @f(%unread: memref<2xf32>, %x: i32, %m: memref<i32>) -> i32 {
  %g = memref.get_global @calls : memref<i32>
  %old = memref.atomic_rmw addi %x, %g[] : (i32, memref<i32>) -> i32
  memref.store %x, %m[] : memref<i32>
  vector.print %x : i32
  return %old : i32 }"""


def test_outputs_are_results_then_memrefs_then_prints_and_runs_share_nothing():
    reference = Reference(parse(COUNTER, "m.mlir"), "f")
    arguments = [np.ones(2, np.float32), np.array(5, np.int32), np.array(1, np.int32)]
    for _ in range(2):
        outputs = [(o.kind, o.index, o.array.tolist(), o.location.line) for o in reference(arguments).outputs]
        assert outputs == [
            ("result", 0, 0, 4),
            ("argument", 0, [1, 1], 2),
            ("argument", 2, 5, 2),
            ("printed", 0, 5, 6),
        ]
    assert arguments[2] == 1


def test_wrong_arguments_are_bad_input():
    reference = Reference(parse(COUNTER), "f")
    with pytest.raises(InputError, match="takes 3 arguments, not 0"):
        reference([])
    with pytest.raises(InputError, match="argument 0 is memref<2xf32>"):
        reference([np.ones(3, np.float32), np.int32(0), np.int32(0)])


def test_an_argument_has_the_strides_of_its_type():
    text = """func.func @f(%m: memref<2x2xi32, strided<[1, 5], offset: 3>>) -> (index, index) {
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<2x2xi32, strided<[1, 5], offset: 3>> -> memref<i32>, index, index, index, index, index
      return %offset, %strides#1 : index, index }"""
    assert [output.array.tolist() for output in evaluate(text, [[1, 2], [3, 4]]).outputs] == [
        3,
        5,
        [[1, 2], [3, 4]],
    ]


def constant(value, type_, resources=""):
    tail = f"{{-# dialect_resources: {{ builtin: {{ {resources} }} }} #-}}" if resources else ""
    return (
        f"func.func @f() -> {type_} {{ %r = arith.constant {value} : {type_}\n return %r : {type_} }} {tail}"
    )


@pytest.mark.parametrize(
    ("value", "type_", "resources", "wanted"),
    [
        ("dense<[1.5, -2.0]>", "tensor<2xbf16>", "", [1.5, -2]),
        ("dense<0.5>", "tensor<2x1xf8E4M3FN>", "", [[0.5], [0.5]]),
        ("dense<[(1.0, 2.0)]>", "tensor<1xcomplex<f32>>", "", [1 + 2j]),
        (
            "dense<[true, false, true, true, false, false, false, false, true]>",
            "vector<9xi1>",
            "",
            [1, 0, 1, 1, 0, 0, 0, 0, 1],
        ),
        ("dense<(-1.0, 0x7F800000)>", "tensor<2xcomplex<f32>>", "", [complex(-1, np.inf)] * 2),
        (
            f"dense<{[(float(i), 0.5) for i in range(101)]}>",
            "tensor<101xcomplex<f64>>",
            "",
            [i + 0.5j for i in range(101)],
        ),
        ("dense<true>", "vector<2xi1>", "", [1, 1]),
        ("dense<[7, -8, -1]>", "vector<3xi4>", "", [7, -8, -1]),
        ("dense<[1, -2]>", "tensor<2xi24>", "", [1, -2]),
        ("dense<[1, -2]>", "tensor<2xi48>", "", [1, -2]),
        ("dense<>", "tensor<0x3xf32>", "", []),
        ("255", "i8", "", -1),
        ("sparse<[[0, 1], [1, 0]], [5, 6]>", "tensor<2x2xi32>", "", [[0, 5], [6, 0]]),
        ("sparse<[[0], [2]], [5, -7]>", "tensor<3xi24>", "", [5, 0, -7]),
        ("dense_resource<weights>", "tensor<2xf32>", 'weights: "0x400000000000803F00000040"', [1, 2]),
        ("dense_resource<flags>", "tensor<3xi1>", 'flags: "0x01000000010001"', [1, 0, 1]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_constants(value, type_, resources, wanted):
    assert result(constant(value, type_, resources)).tolist() == wanted


@pytest.mark.parametrize(
    ("name", "resources", "message"),
    [
        ("__elided__", "", "not in the file"),
        ("absent", "", "not in the file"),
        ("short", 'short: "0x040000000000803F"', "has 4 bytes, not 8"),
    ],
)
def test_a_constant_without_its_data_is_bad_input(name, resources, message):
    with pytest.raises(InputError, match=message):
        Reference(parse(constant(f"dense_resource<{name}>", "tensor<2xf32>", resources)), "f")


def test_gather_scatter_and_negative_padding():
    text = """func.func @f(%t: tensor<3x2xi32>, %i: tensor<2x1xindex>, %x: i32) -> (tensor<2x2xi32>, tensor<3x2xi32>, tensor<3x1xi32>) {
      %rows = tensor.gather %t[%i] gather_dims([0]) : (tensor<3x2xi32>, tensor<2x1xindex>) -> tensor<2x2xi32>
      %twice = arith.addi %rows, %rows : tensor<2x2xi32>
      %back = tensor.scatter %twice into %t[%i] scatter_dims([0]) unique : (tensor<2x2xi32>, tensor<3x2xi32>, tensor<2x1xindex>) -> tensor<3x2xi32>
      %cropped = tensor.pad %t low[-1, 0] high[1, -1] { ^bb0(%a: index, %b: index): tensor.yield %x : i32 } : tensor<3x2xi32> to tensor<3x1xi32>
      return %rows, %back, %cropped : tensor<2x2xi32>, tensor<3x2xi32>, tensor<3x1xi32> }"""
    table = [[1, 2], [3, 4], [5, 6]]
    outputs = [output.array.tolist() for output in evaluate(text, table, [[2], [0]], 9).outputs]
    assert outputs == [[[5, 6], [1, 2]], [[2, 4], [3, 4], [10, 12]], [[3], [5], [9]]]
    assert fault(text, table, [[2], [2]], 9).kind == "duplicate-index"
    assert fault(text, table, [[2], [3]], 9).kind == "out-of-bounds"


def test_ml_program_globals():
    text = """ml_program.global private mutable @seed(dense<3> : tensor<i64>) : tensor<i64>
    func.func @f() -> tensor<i64> {
      %a = ml_program.global_load @seed : tensor<i64>
      %b = arith.muli %a, %a : tensor<i64>
      ml_program.global_store @seed = %b : tensor<i64>
      %c = ml_program.global_load @seed : tensor<i64>
      return %c : tensor<i64> }"""
    assert result(text) == 9


def test_scalable_vectors_have_their_base_size():
    text = """func.func @f(%v: vector<2xi32>) -> vector<2xi32> {
      %scale = vector.vscale
      %steps = vector.step : vector<[4]xindex>
      %more = vector.broadcast %scale : index to vector<[4]xindex>
      %sum = arith.addi %steps, %more : vector<[4]xindex>
      %narrow = arith.index_cast %sum : vector<[4]xindex> to vector<[4]xi32>
      %both = vector.scalable.insert %v, %narrow[0] : vector<2xi32> into vector<[4]xi32>
      %r = vector.scalable.extract %both[2] : vector<2xi32> from vector<[4]xi32>
      return %r : vector<2xi32> }"""
    assert result(text, [8, 9]).tolist() == [3, 4]


def test_printing():
    text = r"""llvm.mlir.global internal constant @pattern("%d and %.2f%%\0A\00")
    llvm.func @printf(!llvm.ptr, ...) -> i32
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func private @printF64(f64)
    func.func private @printNewline()
    func.func private @rtclock() -> f64
    func.func private @powf(f32, f32) -> f32
    func.func @f() {
      %v = arith.constant dense<[[1, 2], [3, -4]]> : vector<2x2xi8>
      vector.print %v : vector<2x2xi8>
      vector.print str "cube: "
      %three = arith.constant 3.0 : f32
      %cube = call @powf(%three, %three) : (f32, f32) -> f32
      vector.print %cube : f32 punctuation <comma>
      %start = call @rtclock() : () -> f64
      %end = call @rtclock() : () -> f64
      call @printF64(%end) : (f64) -> ()
      call @printNewline() : () -> ()
      %address = llvm.mlir.addressof @pattern : !llvm.ptr
      %pattern = llvm.getelementptr %address[0, 0] : (!llvm.ptr) -> !llvm.ptr, !llvm.array<15 x i8>
      %seven = llvm.mlir.constant(7 : i32) : i32
      %count = llvm.call @printf(%pattern, %seven, %start) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, f64) -> i32
      %t = arith.constant dense<[[0.5], [1.0e+10]]> : tensor<2x1xf32>
      %u = tensor.cast %t : tensor<2x1xf32> to tensor<*xf32>
      call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
      return }"""
    evaluation = evaluate(text)
    assert evaluation.text.splitlines() == [
        "( ( 1, 2 ), ( 3, -4 ) )",
        "cube: 27, 0.001",
        "7 and 0.00%",
        "Unranked Memref rank = 2 offset = 0 sizes = [2, 1] strides = [1, 1] data = ",
        "[[0.5], ",
        " [1e+10]]",
    ]
    assert [output.array.tolist() for output in evaluation.outputs] == [
        [[1, 2], [3, -4]],
        27,
        0.001,
        7,
        0,
        [[0.5], [1e10]],
    ]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('"my.op"() : () -> ()', r"cannot run my.op at m.mlir:3:"),
        ("call @outside() : () -> ()", "external function @outside"),
        ("%x = arith.constant 1 : i128", "element type i128"),
        (
            '%x = affine.parallel (%i) = (0) to (2) reduce ("assign") -> index { affine.yield %i : index }',
            "any one iteration",
        ),
        ("%x = tensor.empty() : tensor<1000000x1000000xf32>", "4,000,000,000,000 bytes, over the limit"),
        ("%x = memref.alloc() : memref<1000000x1000000xf32>", "over the limit"),
        ("%x = arith.constant dense<1.0> : tensor<1000000x1000000xf32>", "over the limit"),
        (
            "%m = memref.alloc() : memref<i8>\n%p = memref.extract_aligned_pointer_as_index %m : memref<i8> -> index\n%q = arith.addi %p, %p : index",
            "compute with the address",
        ),
    ],
)
def test_what_cannot_be_run_is_named(body, reason):
    text = f"func.func private @outside()\nfunc.func @NAME() {{\n{body}\nreturn }}"
    with pytest.raises(Unsupported, match=reason):
        evaluate(text.replace("NAME", "f"))
    assert evaluate(text.replace("NAME", "unreached") + "func.func @f() { return }").outputs == []


def test_the_limit_on_bytes_is_an_option():
    module = parse("func.func @f(%n: index) { %m = memref.alloc(%n) : memref<?xf32>\n return }")
    assert Reference(module, "f", max_bytes=40)([np.int64(10)]).outputs == []
    with pytest.raises(Unsupported, match="44 bytes, over the limit of 40"):
        Reference(module, "f", max_bytes=40)([np.int64(11)])


def test_recursion_may_be_deep_but_not_endless():
    text = """func.func @f(%n: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %ends = arith.cmpi eq, %n, %zero : i32
      %r = scf.if %ends -> i32 { scf.yield %zero : i32 } else {
        %less = arith.subi %n, %one : i32
        %rest = func.call @f(%less) : (i32) -> i32
        %sum = arith.addi %rest, %n : i32
        scf.yield %sum : i32 }
      return %r : i32 }"""
    assert worker.run(lambda: result(text, 200), 60) == 100 * 201
    with pytest.raises(Unsupported, match="endless recursion"):
        worker.run(lambda: result(text, -1), 60)


@pytest.mark.parametrize("limit", ["MAX_PRINTS", "MAX_PRINTED_VALUES", "MAX_PRINTED_CHARACTERS"])
def test_endless_printing_is_refused(limit, monkeypatch):
    monkeypatch.setattr(printing, limit, 100)
    text = "func.func @f(%n: index) { affine.for %i = 0 to %n { vector.print %i : index }\n return }"
    assert result(text, 20).tolist() == list(range(20))
    with pytest.raises(Unsupported, match="prints more than 100"):
        evaluate(text, 1 << 60)


def test_a_stack_that_grows_without_end_is_refused():
    loop = "func.func @f(%n: index) { affine.for %i = 0 to %n { BODY }\n return }"
    alloca = "%m = memref.alloca() : memref<1000xf32>"
    scoped, piling = (
        parse(loop.replace("BODY", body)) for body in (f"memref.alloca_scope {{ {alloca} }}", alloca)
    )
    assert Reference(scoped, "f", max_bytes=100_000)([np.int64(100)]).outputs == []
    with pytest.raises(Unsupported, match="grows the stack"):
        Reference(piling, "f", max_bytes=100_000)([np.int64(1 << 60)])


def test_a_large_print_reads_like_a_small_one():
    text = """func.func private @printMemrefF32(tensor<?xf32>)
    func.func @f(%t: tensor<?xf32>) { call @printMemrefF32(%t) : (tensor<?xf32>) -> ()
      return }"""
    assert (
        evaluate(text, [0.0, -0.0, 1.5] * 400).text.splitlines()[1]
        == f"[{',  '.join(['0', '-0', '1.5'] * 400)}]"
    )


@pytest.mark.parametrize(
    ("factor", "total", "values", "wanted"),
    [("i8", "i32", [-100, 3], 10010), ("i32", "f32", [1 << 20, 0], 2.0**40)],
)
def test_a_contraction_of_vectors_converts_its_factors_first(factor, total, values, wanted):
    text = f"""func.func @f(%v: vector<2x{factor}>, %start: {total}) -> {total} {{
      %r = vector.contract {{indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]}}
          %v, %v, %start : vector<2x{factor}>, vector<2x{factor}> into {total}
      return %r : {total} }}"""
    assert result(text, values, 1) == wanted


@pytest.mark.parametrize(("nibble", "wanted"), [("i4", [1, 2, 3, -4]), ("f4E2M1FN", [0.5, 1, 1.5, -2])])
def test_a_bitcast_of_vectors_packs_elements_of_four_bits(nibble, wanted):
    text = f"""func.func @f(%v: vector<2xi8>) -> (vector<4x{nibble}>, vector<2xi8>) {{
      %split = vector.bitcast %v : vector<2xi8> to vector<4x{nibble}>
      %back = vector.bitcast %split : vector<4x{nibble}> to vector<2xi8>
      return %split, %back : vector<4x{nibble}>, vector<2xi8> }}"""
    pairs = [0x21, 0xC3 - 256]
    assert [output.array.tolist() for output in evaluate(text, pairs).outputs] == [wanted, pairs]


@pytest.mark.parametrize(("sizes", "value"), [("", 5), ("2x", [5, 6])])
def test_a_memref_is_seen_as_one_vector(sizes, value):
    text = f"""func.func @f(%m: memref<{sizes}f32>) -> vector<{sizes}f32> {{
      %whole = vector.type_cast %m : memref<{sizes}f32> to memref<vector<{sizes}f32>>
      %r = memref.load %whole[] : memref<vector<{sizes}f32>>
      return %r : vector<{sizes}f32> }}"""
    assert result(text, value).tolist() == value


@pytest.mark.parametrize("total", ["i8", "i32"])
def test_the_region_of_a_stablehlo_op_may_be_wider_than_its_operands(total):
    t = f"tensor<{total}>"
    add = f"({{ ^bb0(%x: {t}, %y: {t}): %s = stablehlo.add %x, %y : {t}\n stablehlo.return %s : {t} }})"
    text = f"""func.func @f(%a: tensor<2xi8>, %z: tensor<i8>, %i: tensor<2x1xi32>) -> ({t}, tensor<1x{total}>, tensor<2x{total}>) {{
      %r = "stablehlo.reduce"(%a, %z) {add} {{dimensions = array<i64: 0>}} : (tensor<2xi8>, tensor<i8>) -> {t}
      %w = "stablehlo.reduce_window"(%a, %z) {add} {{window_dimensions = array<i64: 2>}} : (tensor<2xi8>, tensor<i8>) -> tensor<1x{total}>
      %u = "stablehlo.scatter"(%a, %i, %a) {add} {{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
          : (tensor<2xi8>, tensor<2x1xi32>, tensor<2xi8>) -> tensor<2x{total}>
      return %r, %w, %u : {t}, tensor<1x{total}>, tensor<2x{total}> }}"""
    outputs = evaluate(text, [100, 100], 0, [[0], [1]]).outputs
    assert {n for output in outputs for n in output.array.ravel().tolist()} == {
        200 if total == "i32" else -56
    }


@pytest.mark.parametrize("values", ["dense<[1.5, 0.0]>", "sparse<[[0]], [1.5]>"])
def test_a_tosa_constant_may_be_sparse(values):
    text = f"""func.func @f() -> tensor<2xf32> {{
      %r = "tosa.const"() {{values = {values} : tensor<2xf32>}} : () -> tensor<2xf32>
      return %r : tensor<2xf32> }}"""
    assert result(text).tolist() == [1.5, 0]
