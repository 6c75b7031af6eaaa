// RUN: mlirguard check --static-only --verify-diagnostics %s

func.func @view_outlives_buffer(%v: f32, %i: index) {
  %buf = memref.alloc() : memref<8xf32>  // expected-note {{%buf is allocated here}}
  %view = memref.cast %buf : memref<8xf32> to memref<?xf32>  // expected-note {{%view aliases it}}
  memref.dealloc %buf : memref<8xf32>  // expected-note {{%buf is freed here}}
  memref.store %v, %view[%i] : memref<?xf32>  // expected-error {{use-after-free}}
  return
}

func.func @freed_after_last_use(%v: f32, %i: index) {
  %buf = memref.alloc() : memref<8xf32>
  %view = memref.cast %buf : memref<8xf32> to memref<?xf32>
  memref.store %v, %view[%i] : memref<?xf32>
  memref.dealloc %buf : memref<8xf32>
  return
}

func.func @freed_in_one_branch_and_after(%flag: i1) {
  %buf = memref.alloc() : memref<8xf32>  // expected-note {{%buf is allocated here}}
  scf.if %flag {
    memref.dealloc %buf : memref<8xf32>  // expected-note {{%buf is freed here}}
  }
  memref.dealloc %buf : memref<8xf32>  // expected-error {{%buf is freed a second time}}
  return
}

func.func @freed_in_one_branch(%flag: i1) {
  %buf = memref.alloc() : memref<8xf32>  // expected-error {{%buf is left unfreed}}
  scf.if %flag {
    memref.dealloc %buf : memref<8xf32>
  }
  return  // expected-note {{still live when the function returns}}
}

func.func @freed_in_both_branches(%flag: i1) {
  %buf = memref.alloc() : memref<8xf32>
  scf.if %flag {
    memref.dealloc %buf : memref<8xf32>
  } else {
    memref.dealloc %buf : memref<8xf32>
  }
  return
}

func.func @frees_its_argument(%given: memref<8xf32>) {  // expected-note {{%given is passed in here}}
  memref.dealloc %given : memref<8xf32>  // expected-error {{belongs to the caller}}
  return
}
