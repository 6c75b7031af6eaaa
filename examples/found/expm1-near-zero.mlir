// convert-math-to-llvm: result 0 is 1.51395798e-05, but the source gives 1.51594832e-05
// on small values, %arg0 = 1.5159369e-05; rounding does not explain it
//
// Command: mlir-opt FILE --convert-math-to-llvm=approximate-log1p=false (MLIR 24)
// Input: %arg0 = 1.5159369e-05
// Expected: result 0 = 1.5159483e-05
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=convert-math-to-llvm{approximate-log1p=false}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> f32 {
  %0 = math.expm1 %arg0 : f32
  return %0 : f32
}
