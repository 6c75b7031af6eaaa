// remove-dead-values: ub.poison makes poison, and that poison reaches argument 0 at [0], where the source
//   gives 0
// on fractional inputs, %arg1 = -1.3916355, %arg2 = -23
//
// Command: mlir-opt FILE --remove-dead-values (MLIR 24)
// Input: %arg0 = [-43, 60]
// Input: %arg1 = -1.3916355
// Input: %arg2 = -23
// Expected: argument 0 = [0, 0]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=remove-dead-values --pool=none | FileCheck %s
// CHECK: [broken-promise]
func.func @entry(%arg0: memref<2xi64>, %arg1: f32, %arg2: i32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c1 = arith.constant 1 : index
  %c-2 = arith.constant -2 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%arg3) = (%c0) to (%c2) step (%c1) {
    %0 = scf.parallel (%arg4) = (%c-2) to (%c4) step (%c1) init (%arg1) -> f32 {
      %3 = arith.sitofp %arg2 : i32 to f32
      scf.reduce(%3 : f32) {
      ^bb0(%arg5: f32, %arg6: f32):
        scf.reduce.return %arg6 : f32
      }
    }
    %1 = arith.cmpf ogt, %0, %arg1 : f32
    %2 = arith.extsi %1 : i1 to i64
    memref.store %2, %arg0[%arg3] : memref<2xi64>
    scf.reduce 
  }
  return
}
