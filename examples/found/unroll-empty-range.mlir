// transform.loop.unroll: result 0 is inf, but the source gives nan
// on special inputs, %arg0 = nan, %arg1 = 4, %arg2 = inf; the source rounds nothing
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = nan
// Input: %arg1 = 4
// Input: %arg2 = inf
// Expected: result 0 = nan
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f64, %arg1: index, %arg2: f64) -> f64 {
  %c-2 = arith.constant -2 : index
  %0 = scf.for %arg3 = %arg1 to %c-2 step %arg1 iter_args(%arg4 = %arg0) -> (f64) {
    %1 = scf.for %arg5 = %c-2 to %arg1 step %arg1 iter_args(%arg6 = %arg4) -> (f64) {
      scf.yield %arg2 : f64
    }
    scf.yield %1 : f64
  }
  return %0 : f64
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["scf.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.loop.unroll %op {factor = 2} : !transform.any_op
    }
    transform.yield
  }
}
