"""A user's own ops, and a user's own reference function."""

import numpy as np
import pytest
from helpers.reference import evaluate, open_elements, result

from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature
from mlirguard.reference import covered_ops, evaluates, registry, user_reference
from mlirguard.support.errors import InputError

SCALED = """func.func @f(%x: tensor<2xbf16>) -> tensor<2xbf16> {
  %r = "my.scale"(%x) {factor = 1.5 : f32, offsets = array<i32: 1, 2>} : (tensor<2xbf16>) -> tensor<2xbf16>
  return %r : tensor<2xbf16> }"""


@pytest.fixture(autouse=True)
def own_registry():
    registry.load_all_dialects()
    before = dict(registry.SEMANTICS)
    yield
    registry.SEMANTICS.clear()
    registry.SEMANTICS.update(before)


def test_an_op_gets_arrays_and_attributes_and_its_result_is_rounded():
    assert "my.scale" not in covered_ops()
    evaluates("my.scale")(lambda op, x: x.astype(float) * op.attribute("factor") + op.attribute("offsets"))
    assert "my.scale" in covered_ops()
    assert result(SCALED, [2, 255]).tolist() == [4, 384]
    assert result(SCALED, [2, 255], wide=True).tolist() == [4, 384.5]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda op, x: x[:1], r"returned the shape \[1\]"),
        (lambda op, x: None, "returned 0 values, not 1"),
        (lambda op, x: "text", "returned values of type"),
        (lambda op, x: 1 // 0, "my.scale at m.mlir:2:8 raised ZeroDivisionError"),
        (lambda op, x: x.fill(0), "read-only"),
    ],
)
def test_a_faulty_function_is_bad_input(function, message):
    evaluates("my.scale")(function)
    with pytest.raises(InputError, match=message):
        evaluate(SCALED, [1, 2])


def test_an_elementwise_op_is_called_once_for_a_whole_body():
    shapes = []
    evaluates("my.twice", elementwise=True)(lambda op, x: (shapes.append(x.shape), 2 * x)[1])
    text = """func.func @f(%x: tensor<3xi8>) -> tensor<3xi8> {
      %r = linalg.map ins(%x : tensor<3xi8>) outs(%x : tensor<3xi8>) (%a: i8, %b: i8) {
        %y = "my.twice"(%a) : (i8) -> i8
        linalg.yield %y : i8 }
      return %r : tensor<3xi8> }"""
    assert (result(text, [1, 2, 100]).tolist(), shapes) == ([2, 4, -56], [(3,)])


@pytest.mark.parametrize("element", ["f32", "i32"])
def test_an_op_may_write_part_of_a_memref(element):
    @evaluates("my.clear_first")
    def clear_first(op, buffer):
        buffer[0] = 0

    text = f"""func.func @f() -> memref<2x{element}> {{
      %m = memref.alloc() : memref<2x{element}>
      "my.clear_first"(%m) : (memref<2x{element}>) -> ()
      return %m : memref<2x{element}> }}"""
    assert open_elements(text) == [0, 1]


def test_what_an_op_makes_from_undefined_elements_is_undefined():
    evaluates("my.first")(lambda op, x, _: x[0])
    text = """func.func @f(%x: tensor<2xi32>) -> (i32, i32) {
      %e = tensor.empty() : tensor<2xi32>
      %a = "my.first"(%e, %x) : (tensor<2xi32>, tensor<2xi32>) -> i32
      %b = "my.first"(%x, %e) : (tensor<2xi32>, tensor<2xi32>) -> i32
      return %a, %b : i32, i32 }"""
    assert [output.undefined is None for output in evaluate(text, [1, 2]).outputs] == [False, True]


def test_a_reference_function_gives_results_and_memrefs():
    def meaning(x, total):
        total += x.sum()
        return x * 2, x[0] > 0

    module = parse("func.func private @f(tensor<?xf32>, memref<f32>) -> (tensor<?xf32>, i1)")
    reference = user_reference(meaning, signature(functions(module)["f"]))
    arguments = [np.array([1, 2], np.float32), np.array(10, np.float32)]
    outputs = [(o.kind, o.index, o.array.tolist()) for o in reference(arguments, Arithmetic()).outputs]
    assert outputs == [("result", 0, [2, 4]), ("result", 1, True), ("argument", 1, 13)]
    assert arguments[1] == 10
    with pytest.raises(InputError, match="returned 1 values, not 2"):
        user_reference(lambda x, total: x, signature(functions(module)["f"]))(arguments, Arithmetic())
