// math-expand-ops: result 0 is -0.0046387, but the source gives -0.0044441
// on small fractional inputs, %arg0 = -0.004444; rounding does not explain it
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Input: %arg0 = -0.004444
// Expected: result 0 = -0.004444
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: f16) -> f16 {
  %0 = math.sinh %arg0 : f16
  return %0 : f16
}
