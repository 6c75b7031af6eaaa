#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>
!in = !iree_tensor_ext.dispatch.tensor<readonly:tensor<?xf32>>
!out = !iree_tensor_ext.dispatch.tensor<writeonly:tensor<?xf32>>

hal.executable @negation {
  hal.executable.variant @cpu target(<"llvm-cpu", "embedded-elf-x86_64", {native_vector_size = 16 : index, target_triple = "x86_64-none-elf"}>) {
    builtin.module {
      func.func @negate() {
        %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %size = arith.index_castui %word : i32 to index
        %bounded = util.assume.int %size<umin = 1, umax = 100> : index
        %n = iree_tensor_ext.dispatch.workload.ordinal %bounded, 0 : index
        %in = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) : !in{%n}
        %out = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) : !out{%n}
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%n], strides = [1] : !in{%n} -> tensor<?xf32>
        %empty = tensor.empty(%n) : tensor<?xf32>
        %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
            ins(%x : tensor<?xf32>) outs(%empty : tensor<?xf32>) {
        ^bb0(%element: f32, %unused: f32):
          %negated = arith.negf %element : f32
          linalg.yield %negated : f32
        } -> tensor<?xf32>
        iree_tensor_ext.dispatch.tensor.store %y, %out, offsets = [0], sizes = [%n], strides = [1] : tensor<?xf32> -> !out{%n}
        return
      }
    }
  }
}
