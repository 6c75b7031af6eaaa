// convert-complex-to-standard: result 0 is nan+nanj, but the source gives 0+0j
// on extreme values of many sizes, %arg0 = (20+7.922816e+28j); rounding does not explain it
//
// Command: mlir-opt FILE --convert-complex-to-standard (MLIR 24)
// Input: %arg0 = 20.+7.922816e+28j
// Expected: result 0 = 0.+0.j
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-complex-to-standard --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: complex<f32>) -> complex<f32> {
  %0 = complex.pow %arg0, %arg0 : complex<f32>
  return %0 : complex<f32>
}
