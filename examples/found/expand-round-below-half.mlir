// math-expand-ops: result 0 is 1, but the source gives 0
// on rare values, %arg0 = 0.49999997; the source rounds nothing
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = 0.49999997
// Expected: result 0 = 0.
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> f32 {
  %0 = math.round %arg0 : f32
  return %0 : f32
}
