// canonicalize: result 0 differs in 1 of 1 elements; at [0] it is 0.234773844, but the source gives
//   -1.39163554
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
// Input: %arg0 = [0.23477384]
// Input: %arg1 = [-1.3916355]
// Expected: result 0 = [-1.3916355]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: tensor<1xf32>, %arg1: tensor<1xf32>) -> tensor<1xf32> {
  %c0 = arith.constant 0 : index
  %0:2 = scf.forall (%arg2) in (1) shared_outs(%arg3 = %arg0, %arg4 = %arg1) -> (tensor<1xf32>, tensor<1xf32>) {
    %1:2 = scf.forall (%arg5) in (1) shared_outs(%arg6 = %arg1, %arg7 = %arg0) -> (tensor<1xf32>, tensor<1xf32>) {
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %arg7 into %arg7[%arg5] [1] [1] : tensor<1xf32> into tensor<1xf32>
        tensor.parallel_insert_slice %arg1 into %arg6[%arg5] [1] [1] : tensor<1xf32> into tensor<1xf32>
      }
    }
    %extracted = tensor.extract %1#0[%c0] : tensor<1xf32>
    %inserted = tensor.insert %extracted into %1#1[%c0] : tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %inserted into %arg4[%arg2] [1] [1] : tensor<1xf32> into tensor<1xf32>
    }
  }
  return %0#1 : tensor<1xf32>
}
