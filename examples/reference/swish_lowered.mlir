func.func @swish(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %one = arith.constant 1.0 : f32
  %factor = arith.constant -1.5 : f32
  %empty = tensor.empty() : tensor<4x8xf32>
  %y = linalg.map ins(%x : tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) (%in: f32, %out: f32) {
    %scaled = arith.mulf %in, %factor : f32
    %power = math.exp %scaled : f32
    %divisor = arith.addf %power, %one : f32
    %quotient = arith.divf %in, %divisor : f32
    linalg.yield %quotient : f32
  }
  return %y : tensor<4x8xf32>
}
