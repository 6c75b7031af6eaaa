// affine-loop-invariant-code-motion: the pass affine-loop-invariant-code-motion left IR that fails the
//   verifier: operand #0 does not dominate this use
//
// Command: mlir-opt FILE --affine-loop-invariant-code-motion (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=affine-loop-invariant-code-motion --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: i32, %arg1: i32, %arg2: i32) -> i32 {
  %0:2 = affine.for %arg3 = 0 to 6 iter_args(%arg4 = %arg0, %arg5 = %arg0) -> (i32, i32) {
    scf.execute_region {
      cf.switch %arg4 : i32, [
        default: ^bb2(%arg1 : i32),
        0: ^bb3(%arg4 : i32),
        1: ^bb1(%arg5 : i32)
      ]
    ^bb1(%1: i32):  // pred: ^bb0
      cf.br ^bb3(%arg0 : i32)
    ^bb2(%2: i32):  // pred: ^bb0
      cf.br ^bb3(%2 : i32)
    ^bb3(%3: i32):  // 3 preds: ^bb0, ^bb1, ^bb2
      scf.yield
    }
    affine.yield %arg2, %arg1 : i32, i32
  }
  return %0#0 : i32
}
