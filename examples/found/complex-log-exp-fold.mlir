// canonicalize: result 0 is 3.72948599-4.33973646j, but the source gives 3.72948623+1.94344926j
// on fractional inputs, %arg0 = (0.23477384+0.15310206j), %arg1 = (-1.3916355+0.04457676j); rounding does
//   not explain it
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
// Input: %arg0 = 0.23477384+0.15310206j
// Input: %arg1 = -1.3916355+0.04457676j
// Expected: result 0 = 3.7294862+1.9434493j
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: complex<f32>, %arg1: complex<f32>) -> complex<f32> {
  %0 = complex.pow %arg0, %arg1 : complex<f32>
  %1 = complex.exp %0 : complex<f32>
  %2 = complex.log %1 : complex<f32>
  return %2 : complex<f32>
}
