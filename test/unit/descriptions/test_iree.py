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
    options |= {
        "skip_inputs": ["special", "extreme", "rows", "threshold"],
        "pool": "none",
        "ignore": ["leak"],
    }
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
