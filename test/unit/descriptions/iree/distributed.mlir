// dispatch.mlir, with four elements to a workgroup.
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>
!buffer = memref<?xf32, #hal.descriptor_type<storage_buffer>>

func.func @negate() {
  %c1 = arith.constant 1 : index
  %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
  %n = arith.index_castui %word : i32 to index
  %in = hal.interface.binding.subspan layout(#layout) binding(0) : !buffer{%n}
  %out = hal.interface.binding.subspan layout(#layout) binding(1) : !buffer{%n}
  %id = hal.interface.workgroup.id[0] : index
  %start = affine.apply affine_map<(id) -> (id * 4)>(%id)
  %end = affine.min affine_map<(id)[n] -> (id * 4 + 4, n)>(%id)[%n]
  scf.for %i = %start to %end step %c1 {
    %element = memref.load %in[%i] : !buffer
    %negated = arith.negf %element : f32
    memref.store %negated, %out[%i] : !buffer
  }
  return
}

iree_codegen.dispatch_config @negate workgroup_size = [1, 1, 1] {
^bb0(%n: index):
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %count = arith.ceildivui %n, %c4 : index
  iree_codegen.yield %count, %c1, %c1 : index, index, index
}
