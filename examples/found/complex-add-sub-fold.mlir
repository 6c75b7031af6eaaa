// canonicalize: result 0 is inf+0j, but the source gives nan+0j
// on inputs with few special values, %arg0 = (inf+0j); rounding does not explain it
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
// Input: %arg0 = inf+0.j
// Expected: result 0 = nan+0.j
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: complex<f32>) -> complex<f32> {
  %0 = complex.sub %arg0, %arg0 : complex<f32>
  %1 = complex.add %0, %arg0 : complex<f32>
  return %1 : complex<f32>
}
