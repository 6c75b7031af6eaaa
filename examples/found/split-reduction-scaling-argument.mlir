// transform.structured.split_reduction: the pass transform-interpreter crashed: it died with SIGSEGV
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [pass-crash]
func.func @entry(%arg0: tensor<1x1x2x1x2xi64>) -> tensor<1x1x2x1xi64> {
  %cst = arith.constant dense<2> : tensor<1x1x2x1xi64>
  %reduced = linalg.reduce ins(%arg0 : tensor<1x1x2x1x2xi64>) outs(%cst : tensor<1x1x2x1xi64>) dimensions = [4] 
    (%in: i64, %init: i64) {
      %0 = arith.addi %in, %init : i64
      linalg.yield %0 : i64
    }
  return %reduced : tensor<1x1x2x1xi64>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:4 = transform.structured.split_reduction %op {split_factor = 2, insert_split_dimension = 0, use_scaling_algorithm} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
