"""Scalar loops run as lanes only where that cannot change what they compute."""

import tracemalloc

import numpy as np
import pytest
from helpers.reference import assert_fast_paths_change_nothing, assert_same_as_jit, evaluate, fault, result
from hypothesis import given, settings
from hypothesis import strategies as st

from mlirguard.reference.fast import loops

MATMUL = """func.func @f(%a: memref<30x9xbf16>, %b: memref<9x26xbf16>, %c: memref<30x26xbf16>) {
  affine.for %i = 0 to 30 { affine.for %k = 0 to 9 { affine.for %j = 0 to 26 {
    %x = affine.load %a[%i, %k] : memref<30x9xbf16>
    %y = affine.load %b[%k, %j] : memref<9x26xbf16>
    %z = affine.load %c[%i, %j] : memref<30x26xbf16>
    %p = arith.mulf %x, %y : bf16
    %s = arith.addf %z, %p : bf16
    affine.store %s, %c[%i, %j] : memref<30x26xbf16>
  } } }
  return }"""


def test_a_matmul_nest_takes_one_step_for_each_term(monkeypatch):
    shapes, batches = [], loops._batches
    monkeypatch.setattr(
        loops, "_batches", lambda *given: ((shapes.append(b[0].size), b)[1] for b in batches(*given))
    )
    assert_same_as_jit(MATMUL)
    assert shapes == [30] + [26] * 9


INDICES = ["%i", "%j", "%i + 1", "%j + 1", "%i + %j", "2 * %j", "5 - %i", "%j mod 2", "0"]
PLACE = st.tuples(st.sampled_from(["%a", "%b", "%alias"]), *[st.sampled_from(INDICES[:2] * 4 + INDICES)] * 2)
NESTS = [
    "affine.for %i = 0 to 4 { affine.for %j = 0 to 5 { BODY } }",
    "affine.for %i = 0 to 4 { affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) { BODY } }",
    "affine.parallel (%i, %j) = (0, 1) to (4, 5) step (1, 2) { BODY }",
    "affine.for %i = 0 to 4 { affine.if affine_set<(i) : (i - 2 >= 0)>(%i) { affine.for %j = 0 to 5 { BODY } } }",
]


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(places=st.tuples(PLACE, PLACE, PLACE), nest=st.sampled_from(NESTS), slab=st.sampled_from([3, 9, 1000]))
def test_lanes_give_what_single_iterations_give(places, nest, slab):
    first, second, target = (f"{memref}[{row}, {column}] : memref<9x9xi32>" for memref, row, column in places)
    body = f"""%x = affine.load {first}
      %y = affine.load {second}
      %s = arith.subi %x, %y : i32
      affine.store %s, {target}
      %odd = arith.trunci %x : i32 to i1
      scf.if %odd {{ affine.store %y, {target} }}"""
    text = f"""func.func @f(%a: memref<9x9xi32>, %b: memref<9x9xi32>) {{
      %alias = memref.reinterpret_cast %a to offset: [0], sizes: [9, 9], strides: [9, 1] : memref<9x9xi32> to memref<9x9xi32>
      {nest.replace("BODY", body)}
      return }}"""
    arguments = np.random.default_rng(0).integers(-99, 99, (2, 9, 9))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loops, "_FEWEST_LANES", 1)
        patch.setattr(loops, "SLAB", slab)
        assert_fast_paths_change_nothing(text, *arguments)


def test_lanes_still_check_bounds():
    text = """func.func @f(%m: memref<40xindex>, %n: index) {
      affine.for %i = 0 to %n { affine.store %i, %m[%i] : memref<40xindex> }
      return }"""
    assert result(text, np.zeros(40), 40).tolist() == list(range(40))
    assert "index 40" in fault(text, np.zeros(40), 41).message
    assert "index 40" in fault(text, np.zeros(40), 1 << 62).message


def test_a_loop_of_insertions_copies_its_tensor_once():
    text = """func.func @f(%t: tensor<1000000xindex>) -> tensor<1000000xindex> {
      %r = affine.for %i = 0 to 5 iter_args(%a = %t) -> tensor<1000000xindex> {
        %b = tensor.insert %i into %a[%i] : tensor<1000000xindex>
        affine.yield %b : tensor<1000000xindex>
      }
      return %r : tensor<1000000xindex> }"""
    given = np.full(1000000, 7)
    tracemalloc.start()
    try:
        assert result(text, given)[:6].tolist() == [0, 1, 2, 3, 4, 7]
        assert tracemalloc.get_traced_memory()[1] < 1.5 * given.nbytes
    finally:
        tracemalloc.stop()
    assert given[0] == 7


def test_an_insertion_leaves_earlier_slices_alone():
    text = """func.func @f(%t: tensor<3xi32>, %x: i32, %y: i32) -> (tensor<2xi32>, tensor<3xi32>) {
      %c0 = arith.constant 0 : index
      %a = tensor.insert %x into %t[%c0] : tensor<3xi32>
      %slice = tensor.extract_slice %a[0] [2] [1] : tensor<3xi32> to tensor<2xi32>
      %b = tensor.insert %y into %a[%c0] : tensor<3xi32>
      return %slice, %b : tensor<2xi32>, tensor<3xi32> }"""
    assert [output.array.tolist() for output in evaluate(text, [1, 2, 3], 8, 9).outputs] == [
        [8, 2],
        [9, 2, 3],
    ]
