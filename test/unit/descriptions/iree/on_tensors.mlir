func.func @im2col(%image: tensor<2x6x7x2xi32>) -> tensor<12x2x15xi32> {
  %empty = tensor.empty() : tensor<12x2x15xi32>
  %columns = iree_linalg_ext.im2col strides = [2, 1] dilations = [1, 1] kernel_size = [2, 3]
      offsets = [0, 0, 0] output_sizes = [[2], [3, 5], [2, 2, 3]] batch_pos = [0] m_pos = [1, 2] k_pos = [3]
      input_k_perm = [2, 0, 1] output_perm = [2, 0, 1]
      ins(%image : tensor<2x6x7x2xi32>) outs(%empty : tensor<12x2x15xi32>) -> tensor<12x2x15xi32>
  return %columns : tensor<12x2x15xi32>
}

!tile = tensor<8x8x1x1x1x1xf32>

func.func @winograd(%image: tensor<1x8x8x1xf32>, %filter: tensor<3x3x1x1xf32>, %product: !tile) -> (!tile, tensor<8x8x1x1xf32>, tensor<1x6x6x1xf32>) {
  %a = tensor.empty() : !tile
  %b = tensor.empty() : tensor<8x8x1x1xf32>
  %c = tensor.empty() : tensor<1x6x6x1xf32>
  %tiles = iree_linalg_ext.winograd.input_transform output_tile_size(6) kernel_size(3) image_dimensions([1, 2])
      ins(%image : tensor<1x8x8x1xf32>) outs(%a : !tile) -> !tile
  %weights = iree_linalg_ext.winograd.filter_transform output_tile_size(6) kernel_size(3) kernel_dimensions([0, 1])
      ins(%filter : tensor<3x3x1x1xf32>) outs(%b : tensor<8x8x1x1xf32>) -> tensor<8x8x1x1xf32>
  %pixels = iree_linalg_ext.winograd.output_transform output_tile_size(6) kernel_size(3) image_dimensions([1, 2])
      ins(%product : !tile) outs(%c : tensor<1x6x6x1xf32>) -> tensor<1x6x6x1xf32>
  return %tiles, %weights, %pixels : !tile, tensor<8x8x1x1xf32>, tensor<1x6x6x1xf32>
}

func.func @attention(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>, %v: tensor<5x2xf32>, %bias: tensor<3x5xf32>) -> tensor<3x2xf32> {
  %scale = arith.constant 0.5 : f32
  %empty = tensor.empty() : tensor<3x2xf32>
  %out = iree_linalg_ext.attention <{indexing_maps = [
      affine_map<(m, d, k, n) -> (m, d)>, affine_map<(m, d, k, n) -> (k, d)>, affine_map<(m, d, k, n) -> (k, n)>,
      affine_map<(m, d, k, n) -> ()>, affine_map<(m, d, k, n) -> (m, k)>, affine_map<(m, d, k, n) -> (m, n)>]}>
      ins(%q, %k, %v, %scale, %bias : tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>, f32, tensor<3x5xf32>)
      outs(%empty : tensor<3x2xf32>) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> tensor<3x2xf32>
  return %out : tensor<3x2xf32>
}

func.func @online(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>, %v: tensor<5x2xf32>, %mixture: tensor<3x2xf32>, %peak: tensor<3xf32>, %total: tensor<3xf32>)
    -> (tensor<3x2xf32>, tensor<3xf32>, tensor<3xf32>) {
  %scale = arith.constant 0.5 : f32
  %out:3 = iree_linalg_ext.online_attention <{indexing_maps = [
      affine_map<(m, d, k, n) -> (m, d)>, affine_map<(m, d, k, n) -> (k, d)>, affine_map<(m, d, k, n) -> (k, n)>,
      affine_map<(m, d, k, n) -> ()>, affine_map<(m, d, k, n) -> (m, n)>, affine_map<(m, d, k, n) -> (m)>, affine_map<(m, d, k, n) -> (m)>]}>
      ins(%q, %k, %v, %scale : tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>, f32)
      outs(%mixture, %peak, %total : tensor<3x2xf32>, tensor<3xf32>, tensor<3xf32>) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> tensor<3x2xf32>, tensor<3xf32>, tensor<3xf32>
  return %out#0, %out#1, %out#2 : tensor<3x2xf32>, tensor<3xf32>, tensor<3xf32>
}
