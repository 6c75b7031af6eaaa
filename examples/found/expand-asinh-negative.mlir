// math-expand-ops: result 0 is nan, but the source gives -inf
// on special inputs, %arg0 = -inf; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = -inf
// Expected: result 0 = -inf
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> f32 {
  %0 = math.asinh %arg0 : f32
  return %0 : f32
}
