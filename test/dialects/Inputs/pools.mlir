!buffer = memref<8xf32>

func.func @interleaved() {
  %heap = memref.alloc() : !buffer
  %main = "my.alloc"() : () -> !buffer
  %local = "my.alloc"() <{thread_local}> : () -> !buffer
  memref.dealloc %heap : !buffer
  "my.free"(%main) : (!buffer) -> ()
  "my.free"(%local) {thread_local} : (!buffer) -> ()
  return
}

func.func @wrong_pool() {
  %a = "my.alloc"() : () -> !buffer
  "my.free"(%a) {thread_local} : (!buffer) -> ()
  return
}

func.func @heap_to_pool() {
  %heap = memref.alloc() : !buffer
  "my.free"(%heap) : (!buffer) -> ()
  return
}

func.func @pool_to_heap() {
  %pooled = "my.alloc"() : () -> !buffer
  memref.dealloc %pooled : !buffer
  return
}

func.func @returned() -> !buffer {
  %result = "my.alloc"() : () -> !buffer
  return %result : !buffer
}

func.func @oldest_first() {
  %old = "my.alloc"() {thread_local} : () -> !buffer
  %new = "my.alloc"() {thread_local} : () -> !buffer
  %main = "my.alloc"() : () -> !buffer
  "my.free"(%old) {thread_local} : (!buffer) -> ()
  "my.free"(%new) {thread_local} : (!buffer) -> ()
  "my.free"(%main) : (!buffer) -> ()
  return
}
