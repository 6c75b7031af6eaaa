// convert-complex-to-standard: result 0 is inf+0.785398185j, but the source gives 89.0694122+0.785398185j
// on rare values, %arg0 = 3.4028235e+38, %arg1 = 3.4028235e+38; rounding does not explain it
//
// Command: mlir-opt FILE --convert-complex-to-standard (MLIR 24)
// Input: %arg0 = 3.4028235e+38
// Input: %arg1 = 3.4028235e+38
// Expected: result 0 = 89.06941+0.7853982j
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-complex-to-standard --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32, %arg1: f32) -> complex<f32> {
  %0 = complex.create %arg0, %arg1 : complex<f32>
  %1 = complex.log %0 : complex<f32>
  return %1 : complex<f32>
}
