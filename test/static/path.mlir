// A finding gives a path that a person can follow, and says "may" where it rests on data.
// RUN: %exits 1 mlirguard check --static-only %s 2>&1 | FileCheck %s

// CHECK: error: %old is freed while the newer %new is still live above it [lifo-order]
// CHECK: note: %old is allocated here
// CHECK: note: %new is allocated here, after it
// CHECK: note: path: second iteration, else branch, when %n is 2
// CHECK: note: in the second iteration of this loop
// CHECK-NEXT: scf.for
func.func @swapped_after_the_first_trip(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %old = memref.alloc() : memref<8xf32>
    %new = memref.alloc() : memref<8xf32>
    %first = arith.cmpi eq, %i, %c0 : index
    scf.if %first {
      memref.dealloc %new : memref<8xf32>
      memref.dealloc %old : memref<8xf32>
    } else {
      memref.dealloc %old : memref<8xf32>
      memref.dealloc %new : memref<8xf32>
    }
  }
  return
}

// CHECK: error: %buf may be left unfreed [leak]
// CHECK: note: whether a run takes this path depends on %done
func.func @depends_on_data(%flags: memref<i1>) {
  %buf = memref.alloc() : memref<8xf32>
  %done = memref.load %flags[] : memref<i1>
  scf.if %done {
    memref.dealloc %buf : memref<8xf32>
  }
  return
}
