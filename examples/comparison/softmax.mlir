// A softmax of scaled scores.
func.func @softmax(%scores: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %scale = arith.constant dense<0.125> : tensor<4x8xf32>
  %scaled = arith.mulf %scores, %scale : tensor<4x8xf32>
  %powers = math.exp %scaled : tensor<4x8xf32>
  %sums = linalg.reduce { arith.addf } ins(%powers : tensor<4x8xf32>) outs(%zero : tensor<4xf32>) dimensions = [1]
  %empty = tensor.empty() : tensor<4x8xf32>
  %spread = linalg.broadcast ins(%sums : tensor<4xf32>) outs(%empty : tensor<4x8xf32>) dimensions = [1]
  %shares = arith.divf %powers, %spread : tensor<4x8xf32>
  return %shares : tensor<4x8xf32>
}
