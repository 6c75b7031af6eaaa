// The largest of 100 numbers.
func.func @maximum(%x: tensor<100xf32>) -> tensor<f32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<f32>
  %largest = linalg.reduce {arith.maximumf} ins(%x : tensor<100xf32>) outs(%lowest : tensor<f32>) dimensions = [0]
  return %largest : tensor<f32>
}
