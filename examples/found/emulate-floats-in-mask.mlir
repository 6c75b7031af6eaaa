// arith-emulate-unsupported-floats: the pass arith-emulate-unsupported-floats left IR that fails the
//   verifier: 'vector.mask' op expects only one operation to mask
//
// Command: mlir-opt FILE '--arith-emulate-unsupported-floats=source-types=f16 target-type=f32' (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=arith-emulate-unsupported-floats{source-types=f16 target-type=f32}' --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: vector<2xf16>, %arg1: f16, %arg2: vector<2xi1>) -> f16 {
  %0 = vector.mask %arg2 { vector.reduction <add>, %arg0, %arg1 : vector<2xf16> into f16 } : vector<2xi1> -> f16
  return %0 : f16
}
