util.global private @weights = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
util.global private mutable @last : tensor<6xf32>

util.func public @layer(%view: !hal.buffer_view, %bytes: tensor<24xi8>) -> (!hal.buffer_view, tensor<6xi32>) {
  %x = hal.tensor.import %view : !hal.buffer_view -> tensor<2x3xf32>
  %weights = util.global.load immutable @weights : tensor<2x3xf32>
  %empty = tensor.empty() : tensor<2x3xf32>
  %squares = linalg.map { arith.mulf } ins(%weights, %weights : tensor<2x3xf32>, tensor<2x3xf32>) outs(%empty : tensor<2x3xf32>)
  %y = linalg.map { arith.subf } ins(%x, %squares : tensor<2x3xf32>, tensor<2x3xf32>) outs(%empty : tensor<2x3xf32>)
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  util.global.store %flat, @last : tensor<6xf32>
  %row = tensor.extract_slice %y[1, 0] [1, 3] [1, 1] : tensor<2x3xf32> to tensor<1x3xf32>
  %moved = tensor.insert_slice %row into %x[0, 0] [1, 3] [1, 1] : tensor<1x3xf32> into tensor<2x3xf32>
  %words = iree_tensor_ext.bitcast %bytes : tensor<24xi8> -> tensor<6xi32>
  %result = hal.tensor.export %moved : tensor<2x3xf32> -> !hal.buffer_view
  util.return %result, %words : !hal.buffer_view, tensor<6xi32>
}
