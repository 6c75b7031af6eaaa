"""Races among the iterations of parallel loops and of linalg ops."""

import pytest

M = "memref<64xf32>"
SETTLED, WATCHED = "by their indices", "shadow memory"
TILE = "memref<?xf32, strided<[1], offset: ?>>"
TILED = f"""
%n = memref.dim %x, %c0 : memref<?xf32>
scf.forall (%i) = (0) to (%n) step (2) {{
  %size = affine.min affine_map<(i)[n] -> (2, n - i)>(%i)[%n]
  %tile = memref.subview %x[%i] [%size] [1] : memref<?xf32> to {TILE}
  linalg.fill ins(%one : f32) outs(%tile : {TILE})
}}"""
SCRATCH = f"""
scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{ %t = memref.alloca() : memref<f32>
  %v = memref.load %x[%i] : {M}
  memref.store %v, %t[] : memref<f32>
  %w = memref.load %t[] : memref<f32>
  memref.store %w, %y[%i] : {M}
}}"""
# Squaring is not affine, so only a run can tell. 2 i^2 + i is a permutation modulo 64, and i^2 is none.
PERMUTING = f"""
scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{
  %square = arith.muli %i, %i : index
  %twice = arith.addi %square, %square : index
  %sum = arith.addi %twice, %i : index
  %at = arith.remui %sum, %c64 : index
  %v = memref.load %x[%i] : {M}
  memref.store %v, %y[%at] : {M}
}}"""


def test_tiles_are_settled_for_all_sizes_unless_they_overlap(code):
    tiled = code(TILED, "%x: memref<?xf32>")
    assert SETTLED in tiled.is_right()
    assert tiled.twin("(2, n - i)", "(3, n - i)").finding("race").message == (
        "linalg.fill writes element 2 of argument %x in iteration 0, and linalg.fill writes it in iteration 2; "
        "nothing orders the two"
    )


def test_scratch_memory_must_be_an_iterations_own(code):
    assert SETTLED in code(SCRATCH).is_right()
    hoisted = "%t = memref.alloca() : memref<f32>" + SCRATCH.replace("%t = memref.alloca() : memref<f32>", "")
    assert "element 0 of %t in iteration 0" in code(hoisted).finding("race").message


@pytest.mark.parametrize("optimise", [False, True])
def test_indices_that_are_not_affine_are_watched(code, optimise):
    assert WATCHED in code(PERMUTING).is_right(optimise=optimise)
    message = code(PERMUTING).twin("remui %sum", "remui %square").finding("race", optimise=optimise).message
    assert "element 0 of argument %y in iteration 0, and memref.store writes it in iteration 8" in message


def test_a_race_may_be_in_the_inner_loop_alone(code):
    nest = code(f"""
      scf.forall (%i) in (8) {{ scf.forall (%j) in (8) {{
        %at = affine.apply affine_map<(i, j) -> (8 * i + j)>(%i, %j)
        memref.store %one, %y[%at] : {M}
      }} }}""")
    assert SETTLED in nest.is_right()
    assert "element 0" in nest.twin("+ j", "+ j floordiv 2").finding("race").message
    assert "element 7" in nest.twin("8 * i", "7 * i").finding("race").message


def test_atomics_race_only_with_plain_writes(code):
    summing = code(f"""
      scf.forall (%i) in (64) {{
        %v = memref.load %x[%i] : {M}
        memref.atomic_rmw addf %v, %y[%c0] : (f32, {M}) -> f32
        memref.store %v, %x[%i] : {M}
      }}""")
    summing.is_right()
    assert "atomically" in summing.twin("store %v, %x", "store %v, %y").finding("race").message


@pytest.mark.parametrize("mask", ["", ", %mask"])
def test_only_the_lanes_that_a_vector_moves_count(code, mask):
    lanes = 8 if mask else 4
    writing = code(f"""
      %v = arith.constant dense<1.0> : vector<{lanes}xf32>
      %mask = vector.constant_mask [4] : vector<{lanes}xi1>
      scf.parallel (%i) = (%c0) to (%c16) step (%c4) {{
        vector.transfer_write %v, %y[%i]{mask} {{in_bounds = [true]}} : vector<{lanes}xf32>, {M}
      }}""")
    assert SETTLED in writing.is_right()
    assert "element 3" in writing.twin("step (%c4)", "step (%c3)").finding("race").message


@pytest.mark.parametrize(
    ("view", "type_"),
    [
        ("memref.cast %x : memref<9x4xf32> to", "memref<9x4xf32>"),
        ("memref.subview %x[0, 0] [8, 4] [1, 1] : memref<9x4xf32> to", "memref<8x4xf32, strided<[4, 1]>>"),
        (f"memref.expand_shape %y [[0, 1]] output_shape [16, 4] : {M} into", "memref<16x4xf32>"),
    ],
)
def test_a_vector_may_run_over_into_the_next_row(code, view, type_):
    rows = code(
        f"""%rows = {view} {type_}
        scf.forall (%i) in (8) {{
          %v = vector.broadcast %one : f32 to vector<4xf32> vector.store %v, %rows[%i, %c0] : {type_}, vector<4xf32>
        }}""",
        f"%x: memref<9x4xf32>, %y: {M}",
    )
    assert SETTLED in rows.is_right()
    assert (
        "element 4" in rows.twin("vector<4", "vector<5").twin("vector<4", "vector<5").finding("race").message
    )


def test_a_mask_keeps_a_vector_within_its_row(code):
    rows = code(
        """%v = vector.broadcast %one : f32 to vector<4xf32>
        scf.forall (%i, %j) = (0, 0) to (8, 6) step (1, 4) {
          %left = affine.apply affine_map<(j) -> (6 - j)>(%j)
          %mask = vector.create_mask %left : vector<4xi1>
          vector.mask %mask { vector.transfer_write %v, %x[%i, %j] {in_bounds = [true]} : vector<4xf32>, memref<9x6xf32> } : vector<4xi1>
        }""",
        "%x: memref<9x6xf32>",
    )
    assert SETTLED in rows.is_right()
    assert "element 6" in rows.twin("6 - j", "7 - j").finding("race").message


def test_a_stride_of_zero_makes_the_elements_of_a_view_one(code):
    spread = "memref<8xf32, strided<[?]>>"
    writing = code(f"""
      %view = memref.subview %y[0] [8] [%c2] : {M} to {spread}
      scf.forall (%i) in (8) {{ memref.store %one, %view[%i] : {spread} }}""")
    assert SETTLED in writing.is_right()
    assert "element 0" in writing.twin("[%c2]", "[%c0]").finding("race").message


def test_a_function_that_an_iteration_calls_is_watched(code):
    setter = (
        f"func.func private @set(%m: {M}, %i: index, %v: f32) {{ memref.store %v, %m[%i] : {M}\nreturn }}"
    )
    calling = code(
        f"scf.forall (%i) in (8) {{ func.call @set(%y, %i, %one) : ({M}, index, f32) -> () }}", beside=setter
    )
    assert WATCHED in calling.is_right()
    calling.twin("(%y, %i,", "(%y, %c1,").finding("race")


def test_views_of_one_buffer_in_two_shapes_meet(code):
    shapes = code(f"""
      %rows = memref.expand_shape %y [[0, 1]] output_shape [8, 8] : {M} into memref<8x8xf32>
      scf.forall (%i) in (8) {{
        %at = affine.apply affine_map<(i) -> (8 * i + 1)>(%i)
        %v = memref.load %y[%at] : {M}
        memref.store %v, %rows[%i, %c0] : memref<8x8xf32>
      }}""")
    shapes.is_right()
    shapes.twin("8 * i + 1", "4 * i").finding("race")


def test_a_summed_dimension_must_not_be_parallel(code):
    rows = code(
        """linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
            iterator_types = ["parallel", "reduction"]} ins(%x : memref<4x8xf32>) outs(%y : memref<4xf32>) {
        ^bb0(%a: f32, %b: f32):
          %s = arith.addf %a, %b : f32
          linalg.yield %s : f32
        }""",
        "%x: memref<4x8xf32>, %y: memref<4xf32>",
    )
    rows.is_right()
    assert "in iteration (0, 1)" in rows.twin('"reduction"', '"parallel"').finding("race").message


def test_the_accesses_in_the_body_of_a_linalg_op_count(code):
    counting = code(f"""
      %total = memref.alloca() : memref<f32>
      memref.store %one, %total[] : memref<f32>
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["reduction"]}} outs(%y : {M}) {{
      ^bb0(%old: f32):
        %so_far = memref.load %total[] : memref<f32>
        %next = arith.addf %so_far, %old : f32
        memref.store %next, %total[] : memref<f32>
        linalg.yield %next : f32
      }}""")
    counting.is_right()
    assert "of %total" in counting.twin('"reduction"', '"parallel"').finding("race").message


@pytest.mark.parametrize(
    "writer", ["linalg.fill ins(%old : f32) outs(%last : {0})", "memref.copy %first, %last : {0} to {0}"]
)
def test_so_do_whole_buffers_that_the_body_writes(code, writer):
    writing = code(f"""
      %first = memref.alloca() : memref<2xf32>
      %last = memref.alloca() : memref<2xf32>
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["reduction"]}} outs(%y : {M}) {{
      ^bb0(%old: f32):
        {writer.format("memref<2xf32>")}
        linalg.yield %one : f32
      }}""")
    writing.is_right()
    assert "of %last" in writing.twin('"reduction"', '"parallel"').finding("race").message
