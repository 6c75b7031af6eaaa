// Each pool has its own order, and only the main one's is wrong: %first goes before %second.
func.func @entry(%in: memref<8xf32>, %out: memref<8xf32>) {
  %first = "my.alloc"() : () -> memref<8xf32>
  %local = "my.alloc"() {thread_local} : () -> memref<8xf32>
  %second = "my.alloc"() : () -> memref<8xf32>
  memref.copy %in, %first : memref<8xf32> to memref<8xf32>
  memref.copy %first, %local : memref<8xf32> to memref<8xf32>
  memref.copy %local, %second : memref<8xf32> to memref<8xf32>
  "my.free"(%local) {thread_local} : (memref<8xf32>) -> ()
  linalg.add ins(%first, %second : memref<8xf32>, memref<8xf32>) outs(%out : memref<8xf32>)
  "my.free"(%first) : (memref<8xf32>) -> ()
  "my.free"(%second) : (memref<8xf32>) -> ()
  return
}
