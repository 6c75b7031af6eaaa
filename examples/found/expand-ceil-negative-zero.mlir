// math-expand-ops: result 0 is 1, but the source gives -1
// on no inputs; the source rounds nothing
//
// Command: mlir-opt FILE --math-expand-ops (MLIR 24)
// Expected: result 0 = -1.
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=math-expand-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func private @callee5(%arg0: f16) -> f16 {
  %0 = math.ceil %arg0 : f16
  %cst = arith.constant 1.000000e+00 : f16
  %1 = math.copysign %cst, %0 : f16
  return %1 : f16
}
func.func @entry() -> f16 {
  %cst = arith.constant -0.000000e+00 : f16
  %0 = call @callee5(%cst) : (f16) -> f16
  return %0 : f16
}
