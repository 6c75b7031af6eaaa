"""What stands in the way of a check is named."""

import pytest
from helpers.product import SCALAR

import mlirguard

PASSES = """
import mlirguard
from torch_mlir import ir


@mlirguard.python_pass("to-target")
def to_target(module, run):
    end = module.body.operations[0].regions[0].blocks[0].operations[-1]
    ir.Operation.create("target.fence", ip=ir.InsertionPoint(end))


@mlirguard.python_pass("skip")
def skip(module, run):
    block = module.body.operations[0].regions[0].blocks[0]
    block.operations[-1].operands[0] = block.arguments[0]
"""


@pytest.mark.parametrize(("second", "outcome"), [("canonicalize", "passes there"), ("skip", "fails there")])
def test_the_last_pass_that_could_be_judged(tmp_path, second, outcome):
    (tmp_path / "passes.py").write_text(PASSES)
    pipeline = f"cse,{second},to-target,cse"
    (result,) = mlirguard.check_text(SCALAR, load=[tmp_path / "passes.py"], pipeline=pipeline).results
    assert result.verdict == "unknown"
    assert f"up to and including {second}, pass 2 of 4, and {outcome}" in result.notes[-1]


def test_the_symbol_that_cannot_be_linked():
    source = """llvm.mlir.global external @nowhere() : i32
    func.func @f() -> i32 {
      %address = llvm.mlir.addressof @nowhere : !llvm.ptr
      %x = llvm.load %address : !llvm.ptr -> i32
      return %x : i32
    }"""
    assert "needs nowhere, which no library has" in " ".join(mlirguard.check_text(source).results[0].reasons)


def test_the_op_that_cannot_be_bufferized():
    source = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = "my.mystery"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
    assert "my.mystery was not bufferized" in mlirguard.check_text(source).results[0].reasons[0]
