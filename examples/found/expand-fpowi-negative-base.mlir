// math-expand-ops: result 0 is nan, but the source gives 2.25
// on exact inputs, %arg0 = -1.5, %arg1 = 2; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = -1.5
// Input: %arg1 = 2
// Expected: result 0 = 2.25
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f16, %arg1: i32) -> f16 {
  %0 = math.fpowi %arg0, %arg1 : f16, i32
  return %0 : f16
}
