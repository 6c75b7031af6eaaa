// math-expand-ops: result 0 differs in 1 of 3 elements; at [2] it is 0.00368811889, but the source gives
//   0.00368813262
// on small fractional inputs; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = [-0.004445418, -0.0026067977, 0.0036881494]
// Expected: result 0 = [-0.0044453884, -0.002606792, 0.0036881326]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = math.tanh %arg0 : tensor<3xf32>
  return %0 : tensor<3xf32>
}
