// convert-complex-to-llvm: result 0 is inf, but the source gives 1.12045531e+29
// on huge values, %arg0 = (7.922816e+28+7.922816e+28j); rounding does not explain it
//
// Command: mlir-opt FILE --convert-complex-to-llvm (MLIR 24)
// Input: %arg0 = 7.922816e+28+7.922816e+28j
// Expected: result 0 = 1.1204553e+29
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-complex-to-llvm --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: complex<f32>) -> f32 {
  %0 = complex.abs %arg0 : complex<f32>
  return %0 : f32
}
