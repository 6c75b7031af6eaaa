// transform.structured.pad: memref.load reads 16 bytes past the end of argument %arg0: it spans 4 bytes from
//   offset 60, and the buffer has 48 bytes
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [[0.23477384, 0.15310206, -1.1544515, -1.2638595 ], [-1.0603089, -1.2470412, -0.35519084, 0.5396703 ], [-0.9755814, -0.15939409, -0.8509129, 0.82743025]]
// Expected: result 0 = [-1.2638595, 0.5396703, 0.82743025]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [out-of-bounds]
#map = affine_map<(d0) -> (d0)>
func.func @entry(%arg0: tensor<3x4xf32>) -> tensor<3xf32> {
  %c3 = arith.constant 3 : index
  %0 = tensor.empty() : tensor<3xf32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<3xf32>) {
  ^bb0(%out: f32):
    %2 = linalg.index 0 : index
    %extracted = tensor.extract %arg0[%2, %c3] : tensor<3x4xf32>
    linalg.yield %extracted : f32
  } -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:3 = transform.structured.pad %op pad_to_multiple_of [2] {padding_values = [1.0 : f32], padding_dimensions = [0]} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
