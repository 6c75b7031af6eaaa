// transform.apply_patterns.linalg.decompose_pack_unpack: the pass transform-interpreter left IR that fails
//   the verifier: expected 1 offset values, got 2
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<1x2x2xi8>) -> tensor<2x2xi8> {
  %0 = tensor.empty() : tensor<2x2xi8>
  %unpack = linalg.unpack %arg0 outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2] into %0 : tensor<1x2x2xi8> -> tensor<2x2xi8>
  return %unpack : tensor<2x2xi8>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.linalg.decompose_pack_unpack } : !transform.any_op
    transform.yield
  }
}
