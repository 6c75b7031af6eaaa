"""What a listener hears: each op, and each access with the parallel iterations that it is in."""

import numpy as np
import pytest
from helpers.reference import assert_fast_paths_change_nothing, evaluate, hear

from mlirguard.reference.fast import loops, structured
from mlirguard.reference.listening import Effect, Listener


def without_buffers(accesses):
    return sorted((effect, element, inside) for _, effect, _, element, inside in accesses)


def test_ops_are_heard_in_order_with_their_operands_and_results():
    text = """func.func @f(%t: tensor<2xindex>) -> tensor<2xindex> {
      %r = affine.for %i = 0 to 2 iter_args(%a = %t) -> tensor<2xindex> {
        %b = tensor.insert %i into %a[%i] : tensor<2xindex>
        affine.yield %b : tensor<2xindex>
      }
      return %r : tensor<2xindex> }"""
    heard = []
    evaluate(text, [7, 8], listener=Listener(on_op=heard.append))
    assert [
        (e.op.name, [x.tolist() for x in e.operands], [x.tolist() for x in e.results]) for e in heard
    ] == [
        ("tensor.insert", [0, [7, 8], 0], [[0, 8]]),
        ("affine.yield", [[0, 8]], []),
        ("tensor.insert", [1, [0, 8], 1], [[0, 1]]),
        ("affine.yield", [[0, 1]], []),
        ("affine.for", [[7, 8]], [[0, 1]]),
        ("func.return", [[0, 1]], []),
    ]


@pytest.mark.parametrize(("fast", "sums"), [(True, []), (False, [((0,), 2), ((1,), 4)])])
def test_the_ops_of_a_body_are_heard_without_the_fast_paths(fast, sums):
    text = """func.func @f(%t: tensor<2xi32>) -> tensor<2xi32> {
      %r = linalg.add ins(%t, %t : tensor<2xi32>, tensor<2xi32>) outs(%t : tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32> }"""
    heard = []
    evaluate(text, [1, 2], fast=fast, listener=Listener(on_op=heard.append))
    assert [(e.iterations[0].indices, *e.results) for e in heard if e.op.name == "arith.addi"] == sums
    assert [e.op.name for e in heard[-2:]] == ["linalg.add", "func.return"]


@pytest.mark.parametrize(
    ("loop", "is_parallel"),
    [
        ("scf.forall (%i) in (30)", True),
        ("scf.parallel (%i) = (%c0) to (%c30) step (%c1)", True),
        ("affine.parallel (%i) = (0) to (30)", True),
        ("scf.for %i = %c0 to %c30 step %c1", False),
    ],
)
@pytest.mark.parametrize("fast", [True, False])
def test_an_access_names_its_element_in_the_buffer_and_its_iteration(loop, is_parallel, fast):
    text = f"""func.func @f(%m: memref<64xindex>) {{
      %c0 = index.constant 0
      %c1 = index.constant 1
      %c30 = index.constant 30
      %odd = memref.subview %m[1] [30] [2] : memref<64xindex> to memref<30xindex, strided<[2], offset: 1>>
      {loop} {{
        %is_late = arith.cmpi sgt, %i, %c1 : index
        scf.if %is_late {{ memref.store %i, %odd[%i] : memref<30xindex, strided<[2], offset: 1>> }}
      }}
      return }}"""
    wanted = [("WRITE", 2 * i + 1, ((i,),) if is_parallel else ()) for i in range(2, 30)]
    assert without_buffers(hear(text, np.zeros(64), fast=fast)[1]) == wanted


def test_iterations_reach_into_calls_and_each_execution_of_a_loop_is_its_own():
    text = """func.func @g(%m: memref<f32>, %x: f32) {
      scf.forall (%j) in (1) { memref.store %x, %m[] : memref<f32> }
      return }
    func.func @f(%m: memref<f32>, %x: f32) {
      scf.forall (%i) in (2) { func.call @g(%m, %x) : (memref<f32>, f32) -> () }
      memref.store %x, %m[] : memref<f32>
      return }"""
    heard = []
    evaluate(text, 0, 1, listener=Listener(on_access=heard.append))
    assert [[(one.execution, *one.indices) for one in access.iterations] for access in heard] == [
        [(0, 0), (1, 0)],
        [(0, 1), (2, 0)],
        [],
    ]


@pytest.mark.parametrize(("kind", "inside"), [("parallel", [((0,),), ((1,),)]), ("reduction", [(), ()])])
def test_a_structured_op_is_parallel_where_it_says_so(kind, inside):
    text = f"""func.func @f(%m: memref<2xf32>, %sum: memref<f32>) {{
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["{kind}"]}}
          ins(%m : memref<2xf32>) outs(%sum : memref<f32>) {{
        ^bb0(%x: f32, %s: f32):
          %t = arith.addf %x, %s : f32
          linalg.yield %t : f32
      }}
      return }}"""
    assert_fast_paths_change_nothing(text)
    writes = [
        access for access in without_buffers(hear(text, [1, 2], 0, fast=False)[1]) if access[0] == "WRITE"
    ]
    assert writes == [("WRITE", 0, each) for each in inside]


def test_a_named_op_is_parallel_along_its_output_and_is_told_at_once():
    text = """func.func @f(%a: memref<2x3xf32>, %x: memref<3xf32>, %y: memref<2xf32>) {
      linalg.matvec ins(%a, %x : memref<2x3xf32>, memref<3xf32>) outs(%y : memref<2xf32>)
      return }"""
    heard = []
    evaluate(text, np.ones((2, 3)), np.ones(3), np.ones(2), listener=Listener(on_access=heard.append))
    rows = [[0], [1]]
    assert [(access.effect, access.elements.tolist()) for access in heard] == [
        (Effect.READ, [[0, 1, 2], [3, 4, 5]]),
        (Effect.READ, [[0, 1, 2], [0, 1, 2]]),
        (Effect.READ, rows),
        (Effect.WRITE, rows),
    ]
    assert [index.tolist() for index in heard[-1].iterations[0].indices] == [rows]


def test_only_the_lanes_of_a_mask_and_all_the_bytes_of_a_view_are_heard():
    text = """func.func @f(%m: memref<16xi8>, %mask: vector<3xi1>, %v: vector<3xi16>) {
      %c1 = index.constant 1
      %c4 = index.constant 4
      %view = memref.view %m[%c4][] : memref<16xi8> to memref<6xi16>
      vector.maskedstore %view[%c1], %mask, %v : memref<6xi16>, vector<3xi1>, vector<3xi16>
      return }"""
    accesses = hear(text, np.zeros(16), [1, 0, 1], [1, 2, 3])[1]
    assert without_buffers(accesses) == [("WRITE", byte, ()) for byte in (6, 7, 10, 11)]


SQUARES = """func.func @f(%m: memref<40xf32>) {
  affine.parallel (%i) = (0) to (40) {
    %x = affine.load %m[%i] : memref<40xf32>
    affine.store %x, %m[%i] : memref<40xf32>
  }
  linalg.square ins(%m : memref<40xf32>) outs(%m : memref<40xf32>)
  return }"""


@pytest.mark.parametrize("fast", [True, False])
def test_without_a_listener_nothing_is_gathered(fast, monkeypatch):
    for name in ("machine.Iteration", "steps.Executed", "memory.Access"):
        monkeypatch.setattr(f"mlirguard.reference.{name}", None)
    assert evaluate(SQUARES, np.full(40, 3), fast=fast).outputs[0].array.tolist() == [9] * 40


@pytest.mark.parametrize(("module", "name"), [(loops, "_batches"), (structured, "_in_slabs")])
def test_the_switch_turns_the_fast_paths_off(module, name, monkeypatch):
    monkeypatch.setattr(module, name, None)
    evaluate(SQUARES, np.ones(40), fast=False)
    with pytest.raises(TypeError):
        evaluate(SQUARES, np.ones(40))
