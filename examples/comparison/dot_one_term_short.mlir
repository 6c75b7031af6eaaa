// A faulty rewrite of dot.mlir: it leaves out the last term.
func.func @dot(%a: tensor<8x2048xbf16>, %x: tensor<2048xbf16>) -> tensor<8xbf16> {
  %zero = arith.constant dense<0.0> : tensor<8xbf16>
  %b = tensor.extract_slice %a[0, 0] [8, 2047] [1, 1] : tensor<8x2048xbf16> to tensor<8x2047xbf16>
  %y = tensor.extract_slice %x[0] [2047] [1] : tensor<2048xbf16> to tensor<2047xbf16>
  %sums = linalg.matvec ins(%b, %y : tensor<8x2047xbf16>, tensor<2047xbf16>) outs(%zero : tensor<8xbf16>) -> tensor<8xbf16>
  return %sums : tensor<8xbf16>
}
