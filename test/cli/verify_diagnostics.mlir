// RUN: mlirguard check --verify-diagnostics --split-input-file %s
// RUN: sed 's/{{lifo-order}}/{{leak}}/' %s > %t.mlir
// RUN: %exits 1 mlirguard check --verify-diagnostics %t.mlir | FileCheck %s
// CHECK: error: unexpected error: %old is freed
// CHECK: error: expected error "leak" was not produced

func.func @oldest_first(%in: memref<4xf32>) {
  %old = bufferization.clone %in : memref<4xf32> to memref<4xf32>
  %new = bufferization.clone %in : memref<4xf32> to memref<4xf32>
  memref.dealloc %old : memref<4xf32>  // expected-error {{lifo-order}}
  memref.dealloc %new : memref<4xf32>
  return
}

// -----

func.func @newest_first(%in: memref<4xf32>) {
  %old = bufferization.clone %in : memref<4xf32> to memref<4xf32>
  %new = bufferization.clone %in : memref<4xf32> to memref<4xf32>
  memref.dealloc %new : memref<4xf32>
  memref.dealloc %old : memref<4xf32>
  return
}

// -----

func.func @invalid() -> f32 {
  // expected-error @below {{0 operands}}
  return
}
