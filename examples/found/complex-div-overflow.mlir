// convert-complex-to-standard: result 0 is nan+0j, but the source gives 1+0j
// on rare values, %arg0 = 3.4028235e+38; rounding does not explain it
//
// Command: mlir-opt FILE --convert-complex-to-standard (MLIR 24)
// Input: %arg0 = 3.4028235e+38
// Expected: result 0 = 1.+0.j
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-complex-to-standard --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f32) -> complex<f32> {
  %0 = complex.create %arg0, %arg0 : complex<f32>
  %1 = complex.div %0, %0 : complex<f32>
  return %1 : complex<f32>
}
