// remove-dead-values: the pass remove-dead-values left IR that fails the verifier: branch has 1 operands for
//   successor #0, but target block has 0
//
// Command: mlir-opt FILE --remove-dead-values (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=remove-dead-values --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: i32, %arg1: i32, %arg2: i32, %arg3: i32) -> i32 {
  %0:2 = scf.execute_region -> (i32, i32) {
    cf.switch %arg0 : i32, [
      default: ^bb3(%arg1 : i32),
      0: ^bb1(%arg3 : i32),
      1: ^bb2(%arg0 : i32)
    ]
  ^bb1(%1: i32):  // pred: ^bb0
    cf.br ^bb3(%arg0 : i32)
  ^bb2(%2: i32):  // pred: ^bb0
    cf.br ^bb3(%arg0 : i32)
  ^bb3(%3: i32):  // 3 preds: ^bb0, ^bb1, ^bb2
    scf.yield %arg2, %arg2 : i32, i32
  }
  return %0#0 : i32
}
