// one-shot-bufferize: memref.copy writes element 0 of argument %arg1 in iteration 0, and memref.copy writes
//   it in iteration 1; nothing orders the two
//
// Command: mlir-opt FILE '--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops analysis-heuristic=top-down' (MLIR 24)
// Input: %arg0 = [[[-43], [60]]]
// Input: %arg1 = [[[-80], [95]]]
// Expected: result 0 = [60, 60]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops analysis-heuristic=top-down}' --pool=none | FileCheck %s
// CHECK: [race]
func.func @entry(%arg0: tensor<1x2x1xi32>, %arg1: tensor<1x2x1xi32>) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %generated = tensor.generate  {
  ^bb0(%arg2: index):
    %inserted_slice = tensor.insert_slice %arg0 into %arg1[0, 0, 0] [1, 2, 1] [2, 1, 1] : tensor<1x2x1xi32> into tensor<1x2x1xi32>
    %extracted = tensor.extract %inserted_slice[%c0, %c1, %c0] : tensor<1x2x1xi32>
    tensor.yield %extracted : i32
  } : tensor<2xi32>
  return %generated : tensor<2xi32>
}
