// A wrong rewrite of maximum.mlir: it pads to 128 elements with zeros, where -inf is needed.
func.func @maximum(%x: tensor<100xf32>) -> tensor<f32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0] high[28] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<100xf32> to tensor<128xf32>
  %largest = linalg.reduce {arith.maximumf} ins(%padded : tensor<128xf32>) outs(%lowest : tensor<f32>) dimensions = [0]
  return %largest : tensor<f32>
}
