"""What mlir-opt would reject, and the IR inside a composite or a schedule."""

import pytest
from helpers.product import needs, write

from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.external import Tool
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import Rule

ON_EACH_MLIR = pytest.mark.parametrize(
    "program", [None, pytest.param("mlir-opt-22", marks=needs("mlir-opt-22"))]
)

# The canonicalizer builds a cast between unlike shapes.
INSERT = """\
func.func @f(%part: tensor<1x?x?xi32>, %whole: tensor<1x4x1x4xi32>) -> tensor<1x4x1x4xi32> {
  %c3 = arith.constant 3 : index
  %r = tensor.insert_slice %part into %whole[0, 0, 0, 0] [1, %c3, 1, %c3] [1, 1, 1, 1] : tensor<1x?x?xi32> into tensor<1x4x1x4xi32>
  return %r : tensor<1x4x1x4xi32>
}
"""

# Tiling gives a slice that is too small for the reversed map.
REVERSED = """\
func.func @f(%src: tensor<6xi32>) -> tensor<6xi32> {
  %e = tensor.empty() : tensor<6xi32>
  %g = linalg.generic {indexing_maps = [affine_map<(i) -> (5 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%src : tensor<6xi32>) outs(%e : tensor<6xi32>) {
  ^bb0(%x: i32, %unused: i32):
    %r = arith.addi %x, %x : i32
    linalg.yield %r : i32
  } -> tensor<6xi32>
  return %g : tensor<6xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %top : (!transform.any_op) -> !transform.any_op
    %t, %loop = transform.structured.tile_using_for %op tile_sizes [3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
"""

MASKED = """\
func.func @f(%from: memref<?xf32>, %i: index, %mask: vector<4xi1>, %pad: f32) -> vector<4xf32> {
  %v = vector.mask %mask { vector.transfer_read %from[%i], %pad : memref<?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  return %v : vector<4xf32>
}
"""

VECTORIZE = """\
module attributes {transform.with_named_sequence} {
  func.func @f(%part: tensor<SIZExf32>) -> tensor<1x?xf32> {
    %c0 = arith.constant 0 : index
    %n = tensor.dim %part, %c0 : tensor<SIZExf32>
    %zero = arith.constant 0.0 : f32
    %empty = tensor.empty(%n) : tensor<1x?xf32>
    %whole = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x?xf32>) -> tensor<1x?xf32>
    %r = tensor.insert_slice %part into %whole[0, 0] [1, COUNT] [1, 1] : tensor<SIZExf32> into tensor<1x?xf32>
    return %r : tensor<1x?xf32>
  }
  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %module : (!transform.any_op) -> !transform.any_op
    %done = transform.structured.vectorize_children_and_apply_patterns %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
"""

PAYLOAD = """\
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.add ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
"""

SCHEDULE = """\
module attributes {transform.with_named_sequence} {
  transform.named_sequence @NAME(%module: !transform.any_op {transform.readonly}) -> !transform.any_op {
    %add = transform.structured.match ops{["linalg.add"]} in %module : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %add tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.match.operation_name %tiled ["EXPECTED"] : !transform.any_op
    %generic = transform.structured.generalize %tiled : (!transform.any_op) -> !transform.any_op
    transform.yield %generic : !transform.any_op
  }
}
"""


def prepared(text, pipeline, program):
    steps = runner.steps_of(loading.load(pipeline).elements, program and Tool(program))
    return Snapshot.of(parse(text, "m.mlir")), steps


def schedule(name="__transform_main", expected="linalg.add"):
    return SCHEDULE.replace("NAME", name).replace("EXPECTED", expected)


@ON_EACH_MLIR
def test_ir_that_is_invalid_only_inside_a_composite_is_a_fault_of_the_inner_pass(program):
    start, steps = prepared(INSERT, "cse,buffer-deallocation-pipeline", program)
    fault = runner.run(start, steps, 20)
    assert (fault.rule, fault.element.name) == (Rule.INVALID_IR, "buffer-deallocation-pipeline")
    assert runner.failing_part(start, steps[1], 20).name == "canonicalize"


@ON_EACH_MLIR
def test_invalid_ir_that_a_composite_mends_is_a_fault_unless_the_step_is_our_own(program):
    start, (step,) = prepared(MASKED, "buffer-deallocation-pipeline", program)
    assert runner.run(start, [step], 20).rule == Rule.INVALID_IR
    assert runner.failing_part(start, step, 20).name == "ownership-based-buffer-deallocation"
    assert runner.run(start, runner.own_steps([step.element]), 20).contents.ops["vector.mask"] == 1


def test_a_pass_that_gives_up_and_leaves_invalid_ir_has_failed():
    text = REVERSED.replace(
        "    transform.yield",
        '    transform.match.operation_name %top ["no.such"] : !transform.any_op\n    transform.yield',
    )
    assert runner.run(*prepared(REVERSED, "transform-interpreter", None), 20).rule == Rule.INVALID_IR
    assert runner.run(*prepared(text, "transform-interpreter", None), 20).rule == Rule.PASS_FAILED


@ON_EACH_MLIR
def test_ir_that_cannot_be_read_back_is_a_fault_of_the_pass_that_made_it(program):
    pipeline = "cse,transform-interpreter,symbol-dce"
    start, steps = prepared(VECTORIZE.replace("SIZE", "?").replace("COUNT", "%n"), pipeline, program)
    fault = runner.run(start, steps, 20)
    assert (fault.rule, fault.element.name) == (Rule.INVALID_IR, "transform-interpreter")
    assert "cannot be read back" in str(fault)
    part = runner.failing_part(start, steps[1], 20)
    assert (part.name, part.location.line) == (
        "transform.structured.vectorize_children_and_apply_patterns",
        13,
    )
    twin = prepared(VECTORIZE.replace("SIZE", "4").replace("COUNT", "4"), pipeline, program)
    assert runner.run(*twin, 20).contents.uses("vector")


@ON_EACH_MLIR
@pytest.mark.parametrize("embedded", [True, False])
def test_each_step_of_a_schedule_has_its_place_and_its_ir(tmp_path, program, embedded):
    if embedded:
        file, text, pipeline = (
            "m.mlir",
            schedule("other") + PAYLOAD,
            "transform-interpreter{entry-point=other}",
        )
    else:
        file = pipeline = str(write(tmp_path, "schedule.mlir", schedule()))
        text = PAYLOAD
    start, (step,) = prepared(text, pipeline, program)
    parts, after = zip(*runner.inside(start, step, 20), strict=True)
    assert [(part.location.file, part.location.line) for part in parts] == [(file, n) for n in (3, 4, 5, 6)]
    assert parts[1].name == "transform.structured.tile_using_for"
    assert after[0] is start
    counts = [(each.contents.ops["scf.for"], each.contents.ops["linalg.generic"]) for each in after]
    assert counts == [(0, 0), (1, 0), (1, 0), (1, 1)]


@ON_EACH_MLIR
def test_a_schedule_that_fails_names_the_step(program):
    start, (step,) = prepared(schedule(expected="linalg.mul") + PAYLOAD, "transform-interpreter", program)
    assert isinstance(runner.run(start, [step], 20), PassFault)
    assert runner.failing_part(start, step, 20).name == "transform.match.operation_name"


@ON_EACH_MLIR
def test_a_library_serves_each_interpreter_until_the_next_is_loaded(tmp_path, program):
    idle = "".join(line for line in schedule().splitlines(True) if "%tiled" not in line)
    idle, failing = (
        f"transform-preload-library{{transform-library-paths={write(tmp_path, name, text)}}}"
        for name, text in (("a.mlir", idle.replace("%generic", "%add")), ("b.mlir", schedule(expected="no")))
    )
    twice = f"{idle},transform-interpreter,cse,transform-interpreter"
    assert isinstance(runner.run(*prepared(PAYLOAD, twice, program), 20), Snapshot)
    fault = runner.run(*prepared(PAYLOAD, f"{twice},{failing},transform-interpreter", program), 20)
    assert (fault.rule, fault.element.libraries) == (Rule.PASS_FAILED, (str(tmp_path / "b.mlir"),))


@pytest.mark.parametrize(
    ("death", "rule"),
    [
        ("kill -KILL $$", None),
        ("echo 'LLVM ERROR: out of memory' >&2; kill -ABRT $$", None),
        ("echo 'LLVM ERROR: no such case' >&2; kill -ABRT $$", Rule.PASS_CRASH),
    ],
)
def test_a_tool_that_runs_out_of_memory_has_not_crashed(tmp_path, death, rule):
    tool = write(tmp_path, "tool", f'#!/bin/sh\ncase "$*" in *--dump*) ;; *mine*) {death};; esac\nexec cat\n')
    tool.chmod(0o755)
    assert runner.run(*prepared(PAYLOAD, "mine", str(tool)), 20).rule == rule


def test_a_plain_pass_has_no_parts():
    start, (step,) = prepared(PAYLOAD, "cse", None)
    assert runner.inside(start, step, 20) == []
