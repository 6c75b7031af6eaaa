// RUN: mlirguard check --static-only %s 2>&1 | FileCheck %s --check-prefix=LISTED
// RUN: %exits 1 mlirguard check --static-only --pool strict %s 2>&1 | FileCheck %s --check-prefix=STRICT

// LISTED: heap{{.*}}%result{{.*}}can flow to the entry's results
// STRICT: error: %result needs a heap{{.*}}[lifo-order]
func.func @entry(%x: memref<8xf32>) -> memref<8xf32> {
  %result = bufferization.clone %x : memref<8xf32> to memref<8xf32>
  return %result : memref<8xf32>
}
