// affine-data-copy-generate: the pass affine-data-copy-generate left IR that fails the verifier: operand #0
//   does not dominate this use
//
// Command: mlir-opt FILE '--affine-data-copy-generate=generate-dma=false fast-mem-space=0' (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-data-copy-generate{generate-dma=false fast-mem-space=0}' --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<1xf32>) -> f32 {
  %cst = arith.constant -5.000000e-01 : f32
  affine.store %cst, %arg0[0] : memref<1xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %0:2 = scf.for %arg1 = %c0 to %c1 step %c2 iter_args(%arg2 = %arg0, %arg3 = %arg0) -> (memref<1xf32>, memref<1xf32>) {
    scf.yield %arg3, %arg2 : memref<1xf32>, memref<1xf32>
  }
  %1 = affine.load %0#0[0] : memref<1xf32>
  return %1 : f32
}
