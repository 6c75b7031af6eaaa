"""`--load iree` against IREE itself: what its passes make of an op must mean what the description says."""

import importlib.util
from pathlib import Path

import pytest

import mlirguard

INPUTS = Path(__file__).with_name("iree")
pytestmark = pytest.mark.skipif(not importlib.util.find_spec("iree"), reason="needs iree-base-compiler")


def check(name, **options):
    # The program itself starts ten times as fast as the script on the PATH.
    folder = importlib.util.find_spec("iree.compiler").submodule_search_locations[0]
    tool = Path(folder, "_mlir_libs", "iree-opt")
    options = {
        "skip_inputs": ["special", "extreme", "rows", "threshold"],
        "pool": "none",
        "ignore": ["leak"],
    } | options
    return mlirguard.check(INPUTS / name, opt=tool, load=["iree"], **options).results


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [
        (
            "dispatch.mlir",
            "hal.executable(hal.executable.variant(builtin.module("
            "iree-codegen-llvmcpu-configuration-pipeline,"
            "iree-codegen-llvmcpu-lowering-pipeline{include-llvm-lowering=false})))",
        ),
        (
            "program.mlir",
            "iree-util-hoist-into-globals,util.func(iree-dispatch-creation-form-dispatch-regions,"
            "iree-dispatch-creation-clone-producers-into-dispatch-regions,"
            "iree-dispatch-creation-convert-dispatch-regions-to-workgroups,"
            "iree-dispatch-creation-convert-tensor-to-flow)",
        ),
        ("nibbles.mlir", "iree-codegen-emulate-narrow-type"),
        ("tiled.mlir", "func.func(iree-codegen-tile-and-distribute-to-workgroups-using-forall-op)"),
        ("on_buffers.mlir", "func.func(iree-linalg-ext-to-loops)"),
        (
            "on_tensors.mlir",
            "func.func(iree-linalg-ext-decompose-im2col{unroll=false},iree-linalg-ext-decompose-winograd,"
            "iree-linalg-ext-convert-attention-to-online-attention,iree-linalg-ext-decompose-attention)",
        ),
    ],
)
def test_irees_own_lowerings_agree(name, pipeline):
    for result in check(name, pipeline=pipeline):
        assert result.verdict == "pass", (result.entry, result.reasons, result.findings, result.notes)
        assert not any("changed nothing" in note for note in result.notes)


@pytest.mark.parametrize(("count", "verdict"), [("ceildivui", "pass"), ("divui", "fail")])
def test_the_workgroups_must_cover_the_workload(tmp_path, count, verdict):
    output = tmp_path / "distributed.mlir"
    output.write_text((INPUTS / "distributed.mlir").read_text().replace("ceildivui", count))
    assert [result.verdict for result in check("dispatch.mlir", against=output)] == [verdict]


def against(tmp_path, source, output):
    for name, text in (("source.mlir", source), ("output.mlir", output)):
        (tmp_path / name).write_text(text)
    return [result.verdict for result in check(tmp_path / "source.mlir", against=tmp_path / "output.mlir")]


@pytest.mark.parametrize(
    ("type_", "value", "verdict"),
    [("i16", "0x3F80", "pass"), ("i16", "1", "fail"), ("f32", "1.0", "unknown")],
)
def test_a_binding_of_another_type_holds_the_same_bits(tmp_path, type_, value, verdict):
    def storing(type_, value):
        return f"""func.func @f(%i: index) {{
          %b = hal.interface.binding.subspan layout(<bindings = [#hal.pipeline.binding<storage_buffer>]>)
              binding(0) : memref<4x{type_}>
          %one = arith.constant {value} : {type_}
          memref.store %one, %b[%i] : memref<4x{type_}>
          return
        }}"""

    assert against(tmp_path, storing("bf16", "1.0"), storing(type_, value)) == [verdict]


@pytest.mark.parametrize(("buffer", "verdict"), [("%own", "pass"), ("%given", "unknown")])
def test_a_swizzle_is_no_fault_in_a_buffer_that_the_caller_sees(tmp_path, buffer, verdict):
    source = tmp_path / "swizzled.mlir"
    source.write_text(f"""func.func @f(%given: memref<16xi32>, %v: vector<2xi32>) -> vector<2xi32> {{
      %own = memref.alloc() : memref<16xi32>
      %b = iree_codegen.swizzle_hint {buffer}[#iree_codegen.rotate_rows<8, 2>] : memref<16xi32>
      %i = arith.constant 10 : index
      vector.store %v, %b[%i] : memref<16xi32>, vector<2xi32>
      %r = vector.load %b[%i] : memref<16xi32>, vector<2xi32>
      return %r : vector<2xi32>
    }}""")
    (result,) = check(source, pipeline="func.func(iree-codegen-resolve-swizzle-hints)")
    assert result.verdict == verdict


@pytest.mark.parametrize(("place", "verdict"), [("%c1", "pass"), ("%c0", "fail")])
def test_a_global_may_lose_its_axes_of_size_one(tmp_path, place, verdict):
    def reading(type_, indices):
        return f"""util.global private mutable @g : {type_}
        util.func @f() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %g = util.global.load @g : {type_}
          %e = tensor.extract %g[{indices}] : {type_}
          util.return %e : i32
        }}"""

    source = reading("tensor<1x4xi32>", "%c0, %c1")
    assert against(tmp_path, source, reading("tensor<4xi32>", place)) == [verdict]


@pytest.mark.parametrize(("order", "verdict"), [("sle", "pass"), ("sgt", "fail")])
def test_a_sort_of_tensors_follows_its_comparator(tmp_path, order, verdict):
    def sorting(order):
        return f"""func.func @f(%x: tensor<5xi32>) -> tensor<5xi32> {{
          %s = "iree_linalg_ext.sort"(%x, %x) <{{dimension = 0, operandSegmentSizes = array<i32: 1, 1>}}> ({{
          ^bb0(%a: i32, %b: i32):
            %first = arith.cmpi {order}, %a, %b : i32
            iree_linalg_ext.yield %first : i1
          }}) : (tensor<5xi32>, tensor<5xi32>) -> tensor<5xi32>
          return %s : tensor<5xi32>
        }}"""

    assert against(tmp_path, sorting("slt"), sorting(order)) == [verdict]


@pytest.mark.parametrize(("size", "verdict"), [("%n", "pass"), ("%c0", "fail")])
@pytest.mark.parametrize(
    "op",
    [
        "flow.tensor.clone %x : tensor<?xi32>{%n}",
        "flow.dispatch.region -> (tensor<?xi32>{%n}) { flow.return %x : tensor<?xi32> }",
    ],
)
def test_a_stated_size_is_the_size(tmp_path, op, size, verdict):
    source = f"""func.func @f(%x: tensor<?xi32>, %n: index) -> index {{
      %c0 = arith.constant 0 : index
      %y = {op}
      %size = tensor.dim %y, %c0 : tensor<?xi32>
      return %size : index
    }}"""
    assert against(tmp_path, source, source.replace("return %size", f"return {size}")) == [verdict]


@pytest.mark.parametrize(("narrow", "verdict"), [("si8", "pass"), ("ui8", "fail")])
def test_a_narrow_type_must_hold_the_values(tmp_path, narrow, verdict):
    def widening(narrow):
        return f"""func.func @f(%x: tensor<4xi8>) -> tensor<4xf32> {{
          %wide = arith.sitofp %x : tensor<4xi8> to tensor<4xf32>
          %y = util.numeric.optional_narrow %wide : tensor<4xf32> as {narrow}
          return %y : tensor<4xf32>
        }}"""

    assert against(tmp_path, widening("si16"), widening(narrow)) == [verdict]


def test_a_store_with_the_stride_0_is_no_input(tmp_path):
    source, buffer = tmp_path / "strided.mlir", "!iree_tensor_ext.dispatch.tensor<writeonly:tensor<9xi32>>"
    source.write_text(f"""func.func @f(%x: tensor<2xi32>, %stride: index) {{
      %b = hal.interface.binding.subspan layout(<bindings = [#hal.pipeline.binding<storage_buffer>]>)
          binding(0) : {buffer}
      iree_tensor_ext.dispatch.tensor.store %x, %b, offsets = [0], sizes = [2], strides = [%stride]
          : tensor<2xi32> -> {buffer}
      return
    }}""")
    (result,) = check(source, pipeline="func.func(iree-codegen-iree-comprehensive-bufferize)")
    assert result.verdict == "pass"


def test_a_mask_of_bits_is_added_to_scores_that_are_not_finite(tmp_path):
    source = tmp_path / "masked.mlir"
    source.write_text((INPUTS / "on_tensors.mlir").read_text().replace("tensor<3x5xf32>", "tensor<3x5xi1>"))
    pipeline = (
        "func.func(iree-linalg-ext-convert-attention-to-online-attention,iree-linalg-ext-decompose-attention)"
    )
    (result,) = check(source, pipeline=pipeline, entry="attention", skip_inputs=[])
    assert result.verdict == "pass"
