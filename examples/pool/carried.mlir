// Each iteration fills a new buffer from the current one, and then frees the current one beneath it.
func.func @entry(%n: index, %state: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = bufferization.clone %state : memref<8xf32> to memref<8xf32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%current = %first) -> memref<8xf32> {
    %next = memref.alloc() : memref<8xf32>
    linalg.exp ins(%current : memref<8xf32>) outs(%next : memref<8xf32>)
    memref.dealloc %current : memref<8xf32>
    scf.yield %next : memref<8xf32>
  }
  memref.copy %last, %state : memref<8xf32> to memref<8xf32>
  memref.dealloc %last : memref<8xf32>
  return
}
