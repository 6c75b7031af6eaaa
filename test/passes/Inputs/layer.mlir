// A dense layer with a gate and a row sum, in sizes that no tile or vector divides.
func.func @layer(%x: tensor<5x7xf32>, %w: tensor<7x11xf32>, %skip: tensor<5x11xf32>) -> (tensor<5x11xf32>, tensor<5xf32>) {
  %zero = arith.constant 0.0 : f32
  %e0 = tensor.empty() : tensor<5x11xf32>
  %cleared = linalg.fill ins(%zero : f32) outs(%e0 : tensor<5x11xf32>) -> tensor<5x11xf32>
  %product = linalg.matmul ins(%x, %w : tensor<5x7xf32>, tensor<7x11xf32>) outs(%cleared : tensor<5x11xf32>) -> tensor<5x11xf32>
  %e1 = tensor.empty() : tensor<5x11xf32>
  %sum = linalg.add ins(%product, %skip : tensor<5x11xf32>, tensor<5x11xf32>) outs(%e1 : tensor<5x11xf32>) -> tensor<5x11xf32>
  %gated = arith.mulf %sum, %skip : tensor<5x11xf32>
  %e2 = tensor.empty() : tensor<5xf32>
  %start = linalg.fill ins(%zero : f32) outs(%e2 : tensor<5xf32>) -> tensor<5xf32>
  %totals = linalg.reduce { arith.addf } ins(%gated : tensor<5x11xf32>) outs(%start : tensor<5xf32>) dimensions = [1]
  return %gated, %totals : tensor<5x11xf32>, tensor<5xf32>
}
