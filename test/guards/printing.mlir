// What a `main` prints is its result, also when the pipeline ends in the LLVM dialect.
// RUN: mlirguard run %s --engine jit | FileCheck %s
// RUN: mlirguard check %s --pipeline 'builtin.module(convert-vector-to-scf,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts)'
// CHECK: ( 1.5, -2 )
// CHECK: [7, 7, 7]

func.func private @printMemrefI32(memref<*xi32>)
memref.global "private" constant @sevens : memref<3xi32> = dense<7>

func.func @main() {
  %v = arith.constant dense<[1.5, -2.0]> : vector<2xbf16>
  vector.print %v : vector<2xbf16>
  %m = memref.get_global @sevens : memref<3xi32>
  %any = memref.cast %m : memref<3xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
