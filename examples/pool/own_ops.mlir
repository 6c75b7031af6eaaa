// A project's own allocator, in generic form.
func.func @entry(%data: memref<8xf32>) {
  %a = "cpuruntime.alloc"() : () -> memref<8xf32>
  %b = "cpuruntime.alloc"() : () -> memref<8xf32>
  memref.copy %data, %a : memref<8xf32> to memref<8xf32>
  memref.copy %a, %b : memref<8xf32> to memref<8xf32>
  "cpuruntime.dealloc"(%b) : (memref<8xf32>) -> ()
  "cpuruntime.dealloc"(%a) : (memref<8xf32>) -> ()
  return
}
