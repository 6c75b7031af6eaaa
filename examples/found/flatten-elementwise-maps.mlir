// transform.structured.flatten_elementwise: the pass transform-interpreter left IR that fails the verifier:
//   'linalg.elementwise' op expected operand #0 rank (1) to match the result rank of indexing_map (3)
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<1x2x2xf32, strided<[4, 2, 1]>>, %arg1: memref<1x2x2xf32, strided<[4, 2, 1]>>) {
  linalg.elementwise kind=#linalg.elementwise_kind<mul> ins(%arg1, %arg1 : memref<1x2x2xf32, strided<[4, 2, 1]>>, memref<1x2x2xf32, strided<[4, 2, 1]>>) outs(%arg0 : memref<1x2x2xf32, strided<[4, 2, 1]>>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.elementwise"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:1 = transform.structured.flatten_elementwise %op : (!transform.any_op) -> !transform.any_op
    }
    transform.yield
  }
}
