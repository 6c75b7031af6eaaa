// transform.structured.pad_tiling_interface: memref.load reads 2 bytes past the end of argument %arg0: it
//   spans 2 bytes from offset 4, and the buffer has 4 bytes
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [-43, 60]
// Expected: result 0 = [-43]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [out-of-bounds]
#map = affine_map<(d0) -> (d0)>
func.func @entry(%arg0: tensor<2xi16>) -> tensor<1xi16> {
  %0 = tensor.empty() : tensor<1xi16>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<1xi16>) {
  ^bb0(%out: i16):
    %2 = linalg.index 0 : index
    %extracted = tensor.extract %arg0[%2] : tensor<2xi16>
    linalg.yield %extracted : i16
  } -> tensor<1xi16>
  return %1 : tensor<1xi16>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:2 = transform.structured.pad_tiling_interface %op to padding_sizes [3] pad_to_multiple_of : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
