#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>

func.func @copy_a_nibble() {
  %from = arith.constant 4 : index
  %to = arith.constant 1 : index
  %nibbles = hal.interface.binding.subspan layout(#layout) binding(0) : memref<5xi4>
  %nibble = memref.load %nibbles[%from] : memref<5xi4>
  memref.store %nibble, %nibbles[%to] : memref<5xi4>
  return
}
