// math-expand-ops: result 0 is -0.00442580367, but the source gives -0.004425772
// on small fractional inputs, %arg0 = -0.004425743; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = -0.004425743
// Expected: result 0 = -0.004425772
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> f32 {
  %0 = math.atanh %arg0 : f32
  return %0 : f32
}
