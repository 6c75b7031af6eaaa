// math-expand-ops: result 0 is inf, but the source gives 57504
// on enumerated values, %arg0 = 265.5, %arg1 = -1.299e+04; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = 265.5
// Input: %arg1 = -1.299e+04
// Expected: result 0 = 5.75e+04
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f16, %arg1: f16) -> f16 {
  %0 = math.fma %arg0, %arg0, %arg1 : f16
  return %0 : f16
}
