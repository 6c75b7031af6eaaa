"""Undefined behaviour stops a run, and open values are tracked. Each case has its defined twin."""

import numpy as np
import pytest
from helpers.reference import evaluate, fault, open_elements, result

CONSTANTS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%one = arith.constant 1 : i32"


def program(body):
    return f"""memref.global "private" constant @k : memref<1xi32> = dense<1>
    func.func @f(%n: index, %m: memref<4xi32>, %t: tensor<4xi32>) {{
      {CONSTANTS}
      %flag = arith.cmpi eq, %n, %c1 : index
      {body}
      return }}"""


# The kind, a body, and values of %n that are bad and good.
FAULTS = [
    ("out-of-bounds", "%x = memref.load %m[%n] : memref<4xi32>", 4, 3),
    ("out-of-bounds", "%x = memref.load %m[%n] : memref<4xi32>", -1, 0),
    ("out-of-bounds", "memref.store %one, %m[%n] : memref<4xi32>", -1, 0),
    ("out-of-bounds", "%x = tensor.extract %t[%n] : tensor<4xi32>", 4, 3),
    ("out-of-bounds", "%x = tensor.insert %one into %t[%n] : tensor<4xi32>", -1, 0),
    ("out-of-bounds", "%x = tensor.extract_slice %t[%n] [2] [2] : tensor<4xi32> to tensor<2xi32>", 2, 1),
    (
        "out-of-bounds",
        "%x = memref.subview %m[1] [%n] [1] : memref<4xi32> to memref<?xi32, strided<[1], offset: 1>>",
        4,
        3,
    ),
    (
        "out-of-bounds",
        "%x = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : memref<4xi32> to memref<?xi32>",
        5,
        4,
    ),
    ("out-of-bounds", "%x = tensor.dim %t, %n : tensor<4xi32>", 1, 0),
    (
        "out-of-bounds",
        "%x = vector.transfer_read %m[%n], %one {in_bounds = [true]} : memref<4xi32>, vector<2xi32>",
        3,
        2,
    ),
    (
        "out-of-bounds",
        "%v = arith.constant dense<1> : vector<2xi32>\nvector.store %v, %m[%n] : memref<4xi32>, vector<2xi32>",
        3,
        2,
    ),
    ("division-by-zero", "%x = arith.remui %c1, %n : index", 0, 1),
    ("division-by-zero", "%x = affine.apply affine_map<()[s] -> (7 floordiv s)>()[%n]", 0, 1),
    (
        "signed-overflow",
        "%minus = arith.constant -1 : index\n%x = arith.divsi %n, %minus : index",
        -(1 << 63),
        1 - (1 << 63),
    ),
    ("undefined-dividend", "%p = ub.poison : index\n%x = arith.divsi %p, %n : index", -1, -2),
    ("assertion", 'cf.assert %flag, "not one"', 0, 1),
    ("negative-size", "%x = tensor.empty(%n) : tensor<?xi32>", -1, 0),
    ("invalid-step", "scf.for %i = %c0 to %c1 step %n {}", 0, 1),
    (
        "invalid-cast",
        "%e = tensor.empty(%n) : tensor<?xi32>\n%x = tensor.cast %e : tensor<?xi32> to tensor<4xi32>",
        3,
        4,
    ),
    (
        "invalid-cast",
        "%s = memref.subview %m[%n] [2] [1] : memref<4xi32> to memref<2xi32, strided<[1], offset: ?>>\n%x = memref.cast %s : memref<2xi32, strided<[1], offset: ?>> to memref<2xi32>",
        1,
        0,
    ),
    (
        "shape-mismatch",
        "%a = memref.alloca(%n) : memref<?xi32>\nmemref.copy %m, %a : memref<4xi32> to memref<?xi32>",
        5,
        4,
    ),
    (
        "shape-mismatch",
        "%a = tensor.empty(%n) : tensor<?xi32>\n%b = tensor.cast %t : tensor<4xi32> to tensor<?xi32>\n%x = arith.addi %a, %b : tensor<?xi32>",
        1,
        4,
    ),
    (
        "use-after-free",
        "%a = memref.alloc() : memref<4xi32>\nscf.if %flag { memref.dealloc %a : memref<4xi32> }\nmemref.store %one, %a[%c0] : memref<4xi32>",
        1,
        0,
    ),
    (
        "use-after-free",
        "%a = memref.alloca_scope -> memref<4xi32> { %s = memref.alloca() : memref<4xi32>\n%p = arith.select %flag, %s, %m : memref<4xi32>\nmemref.alloca_scope.return %p : memref<4xi32> }\nmemref.store %one, %a[%c0] : memref<4xi32>",
        1,
        0,
    ),
    (
        "double-free",
        "%a = memref.alloc() : memref<4xi32>\nbufferization.dealloc (%a, %a : memref<4xi32>, memref<4xi32>) if (%flag, %flag)\nmemref.dealloc %a : memref<4xi32>",
        1,
        0,
    ),
    (
        "invalid-free",
        "%a = bufferization.clone %m : memref<4xi32> to memref<4xi32>\n%p = arith.select %flag, %m, %a : memref<4xi32>\nmemref.dealloc %p : memref<4xi32>",
        1,
        0,
    ),
    (
        "read-only-write",
        "%k = memref.get_global @k : memref<1xi32>\nscf.if %flag { memref.store %one, %k[%c0] : memref<1xi32> }",
        1,
        0,
    ),
    (
        "shape-mismatch",
        "%a = tensor.empty(%n) : tensor<?xi32>\n%x = chlo.broadcast_add %a, %t : (tensor<?xi32>, tensor<4xi32>) -> tensor<4xi32>",
        2,
        1,
    ),
    (
        "duplicate-index",
        "%j = arith.index_cast %n : index to i32\n%i = tensor.from_elements %one, %j : tensor<1x2xi32>\n%v = arith.constant dense<1> : tensor<1x2x1xi32>\n%x = tosa.scatter %v, %i, %v : (tensor<1x2x1xi32>, tensor<1x2xi32>, tensor<1x2x1xi32>) -> tensor<1x2x1xi32>",
        1,
        0,
    ),
    (
        "undefined-value",
        "%a = memref.alloca() : memref<2xmemref<4xi32>>\nmemref.store %m, %a[%c0] : memref<2xmemref<4xi32>>\n%x = memref.load %a[%n] : memref<2xmemref<4xi32>>",
        1,
        0,
    ),
    ("undefined-value", "%p = ub.poison : i1\n%x = arith.select %flag, %p, %flag : i1\nscf.if %x {}", 1, 0),
    ("undefined-value", "%i = arith.shli %c0, %n : index\n%x = memref.load %m[%i] : memref<4xi32>", 64, 63),
    (
        "undefined-value",
        "%i = arith.shrui %n, %n : index\n%d = arith.ori %i, %c1 : index\n%x = arith.divui %n, %d : index",
        64,
        63,
    ),
]


@pytest.mark.parametrize(("kind", "body", "bad", "good"), FAULTS)
def test_undefined_behaviour_has_a_kind_and_a_place(kind, body, bad, good):
    text = program(body)
    error = fault(text, bad, [1] * 4, [1] * 4)
    assert error.kind == kind
    assert error.location.text.strip() == body.split("\n")[-1]
    assert result(text, good, [1] * 4, [1] * 4).tolist() == [1] * 4


def on_vectors(body, source, target=None):
    a, r = f"vector<3x{source}>", f"vector<3x{target or source}>"
    return f"func.func @f(%a: {a}, %b: {a}) -> {r} {{ {body} : {a} {f'to {r}' if target else ''}\n return %r : {r} }}"


@pytest.mark.parametrize(
    ("op", "source", "target", "a", "b"),
    [
        ("arith.addi %a, %b overflow<nsw>", "i8", None, [127, 126, -128], [1, 1, -1]),
        ("arith.subi %a, %b overflow<nuw>", "i4", None, [0, -1, 1], [1, 1, -1]),
        ("arith.muli %a, %b overflow<nsw>", "i64", None, [1 << 62, -(1 << 62), 1 << 40], [2, 2, 1 << 40]),
        ("arith.shli %a, %b overflow<nuw>", "i8", None, [-1, 1, 1], [1, 7, 8]),
        ("arith.shrsi %a, %b exact", "i8", None, [3, -4, 4], [1, 2, -1]),
        ("arith.divui %a, %b exact", "i8", None, [3, 4, -1], [2, 2, 2]),
        ("arith.trunci %a overflow<nsw>", "i32", "i8", [128, -128, -129], [0] * 3),
        ("arith.extui %a nneg", "i8", "i32", [-1, 0, -128], [0] * 3),
        ("arith.fptosi %a", "f32", "i8", [128, -128.9, np.nan], [0] * 3),
        ("arith.fptoui %a", "f32", "i8", [-1, -0.9, 256], [0] * 3),
        ("arith.addf %a, %b fastmath<nnan>", "f32", None, [np.inf, np.inf, np.nan], [-np.inf, 1, 1]),
        ("arith.divf %a, %b fastmath<fast>", "f32", None, [1, 1, 1], [0, 1, np.inf]),
        ("arith.maxnumf %a, %b", "f32", None, [0.0, 0.0, -0.0], [-0.0, 0.0, 0.0]),
    ],
)
def test_mlir_leaves_the_first_and_last_open(op, source, target, a, b):
    assert open_elements(on_vectors(f"%r = {op}", source, target), a, b) == [1, 0, 1]


@pytest.mark.parametrize(
    ("then", "wanted"), [("arith.addf %m, %c", 0), ("arith.mulf %m, %c", 1), ("arith.divf %c, %m", 1)]
)
def test_an_open_sign_of_zero_spoils_only_what_depends_on_it(then, wanted):
    text = f"""func.func @f(%a: f32, %b: f32, %c: f32) -> f32 {{
      %m = arith.maxnumf %a, %b : f32
      %r = {then} : f32
      %positive = arith.cmpf ogt, %m, %c : f32
      scf.if %positive {{}}
      return %r : f32 }}"""
    assert open_elements(text, 0.0, -0.0, 2) == wanted


def test_empty_contents_are_tracked_through_moves_and_dropped_by_select():
    text = """func.func @f(%x: tensor<2xf32>, %pick: tensor<2x2xi1>) -> tensor<2x2xf32> {
      %e = tensor.empty() : tensor<4xf32>
      %half = tensor.insert_slice %x into %e[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
      %square = tensor.expand_shape %half [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
      %o = tensor.empty() : tensor<2x2xf32>
      %turned = linalg.transpose ins(%square : tensor<2x2xf32>) outs(%o : tensor<2x2xf32>) permutation = [1, 0]
      %exp = linalg.exp ins(%turned : tensor<2x2xf32>) outs(%o : tensor<2x2xf32>) -> tensor<2x2xf32>
      %zero = arith.constant dense<0.0> : tensor<2x2xf32>
      %r = arith.select %pick, %exp, %zero : tensor<2x2xi1>, tensor<2x2xf32>
      return %r : tensor<2x2xf32> }"""
    assert open_elements(text, [1, 2], [[1, 1], [1, 0]]) == [[0, 1], [0, 0]]
    assert evaluate(text, [1, 2], [[1, 0], [1, 0]]).outputs[0].undefined is None
    assert evaluate(text, [1, 2], [[1, 1], [1, 1]]).uninitialized_reads == []


FRESH = """func.func @f(%i: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %buffer = memref.alloc() : memref<2xf32>
  %copy = memref.alloca() : memref<2xf32>
  memref.store %x, %buffer[%c0] : memref<2xf32>
  memref.copy %buffer, %copy : memref<2xf32> to memref<2xf32>
  %r = memref.load %copy[%i] : memref<2xf32>
  return %r : f32 }"""


def test_a_read_of_fresh_memory_is_reported_where_it_is_loaded():
    evaluation = evaluate(FRESH, 1, 5)
    (read,) = evaluation.uninitialized_reads
    assert (read.name, read.allocation.line, read.location.line) == ("%buffer", 3, 7)
    assert evaluation.outputs[0].undefined
    assert (evaluate(FRESH, 0, 5).uninitialized_reads, result(FRESH, 0, 5)) == ([], 5)


@pytest.mark.parametrize(
    ("fill", "reads"), [("", 1), ("linalg.fill ins(%x : f32) outs(%sum : memref<f32>)", 0)]
)
def test_an_accumulator_must_be_filled(fill, reads):
    text = f"""func.func @f(%v: memref<3xf32>, %x: f32) -> memref<f32> {{
      %sum = memref.alloc() : memref<f32>
      {fill}
      linalg.dot ins(%v, %v : memref<3xf32>, memref<3xf32>) outs(%sum : memref<f32>)
      return %sum : memref<f32> }}"""
    assert len(evaluate(text, [1, 2, 3], 0).uninitialized_reads) == open_elements(text, [1, 2, 3], 0) == reads


def test_a_view_of_bytes_is_defined_only_where_all_its_bytes_are():
    text = """func.func @f(%x: i16) -> memref<2xi32> {
      %c0 = arith.constant 0 : index
      %bytes = memref.alloc() : memref<8xi8>
      %shorts = memref.view %bytes[%c0][] : memref<8xi8> to memref<3xi16>
      linalg.fill ins(%x : i16) outs(%shorts : memref<3xi16>)
      %words = memref.view %bytes[%c0][] : memref<8xi8> to memref<2xi32>
      return %words : memref<2xi32> }"""
    assert open_elements(text, 1) == [0, 1]
    assert evaluate(text, 1).outputs[0].array[0] == 0x10001


def test_lanes_outside_a_vector_or_past_a_buffer_are_open():
    text = """func.func @f(%m: memref<4xf32>, %i: index) -> vector<3xf32> {
      %v = vector.load %m[%i] : memref<4xf32>, vector<2xf32>
      %r = vector.shuffle %v, %v [0, 1, -1] : vector<2xf32>, vector<2xf32>
      return %r : vector<3xf32> }"""
    assert open_elements(text, [1] * 4, 2) == [0, 0, 1]
    assert open_elements(text, [1] * 4, 3) == [0, 1, 1]
    assert fault(text, [1] * 4, 4).kind == "out-of-bounds"


@pytest.mark.parametrize(("out", "wanted"), [("%t", [1, 1]), ("%e", [0, 0])])
def test_a_writable_buffer_is_open_once_its_tensor_is_a_destination(out, wanted):
    text = f"""func.func @f(%m: memref<2xf32>) {{
      %t = bufferization.to_tensor %m restrict writable : memref<2xf32> to tensor<2xf32>
      %e = tensor.empty() : tensor<2xf32>
      %r = linalg.exp ins(%t : tensor<2xf32>) outs({out} : tensor<2xf32>) -> tensor<2xf32>
      return }}"""
    assert open_elements(text, [1, 2]) == wanted
