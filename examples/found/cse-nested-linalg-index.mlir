// cse: result 0 differs in 1 of 2 elements; at [0, 1] it is 2, but the source gives 1
// on no inputs; the source rounds nothing
//
// Command: mlir-opt FILE --cse (MLIR 24)
// Expected: result 0 = [[0, 1]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=cse --pool=none | FileCheck %s
// CHECK: [mismatch]
#map = affine_map<(d0, d1) -> (d0, d1)>
func.func @entry() -> tensor<1x2xi32> {
  %c0 = arith.constant 0 : index
  %0 = tensor.empty() : tensor<1x2xi32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%0 : tensor<1x2xi32>) {
  ^bb0(%out: i32):
    %2 = linalg.index 1 : index
    %3 = tensor.empty() : tensor<1x2xi32>
    %4 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%3 : tensor<1x2xi32>) {
    ^bb0(%out_0: i32):
      %7 = linalg.index 1 : index
      %8 = arith.index_cast %7 : index to i32
      linalg.yield %8 : i32
    } -> tensor<1x2xi32>
    %5 = arith.index_cast %2 : index to i32
    %extracted = tensor.extract %4[%c0, %c0] : tensor<1x2xi32>
    %6 = arith.addi %5, %extracted : i32
    linalg.yield %6 : i32
  } -> tensor<1x2xi32>
  return %1 : tensor<1x2xi32>
}
