// math-expand-ops: result 0 is inf, but the source gives nan
// on rare values, %arg0 = -3.4028235e+38; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = -3.4028235e+38
// Expected: result 0 = nan
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> f32 {
  %0 = math.acosh %arg0 : f32
  return %0 : f32
}
