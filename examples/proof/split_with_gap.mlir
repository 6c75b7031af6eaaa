// dot.mlir, split in two. Term 2747 is in neither part.
func.func @dot(%x: tensor<4096xbf16>, %y: tensor<4096xbf16>) -> tensor<bf16> {
  %zero = arith.constant dense<0.0> : tensor<bf16>
  %x0 = tensor.extract_slice %x[0] [2747] [1] : tensor<4096xbf16> to tensor<2747xbf16>
  %y0 = tensor.extract_slice %y[0] [2747] [1] : tensor<4096xbf16> to tensor<2747xbf16>
  %part = linalg.dot ins(%x0, %y0 : tensor<2747xbf16>, tensor<2747xbf16>) outs(%zero : tensor<bf16>) -> tensor<bf16>
  %x1 = tensor.extract_slice %x[2748] [1348] [1] : tensor<4096xbf16> to tensor<1348xbf16>
  %y1 = tensor.extract_slice %y[2748] [1348] [1] : tensor<4096xbf16> to tensor<1348xbf16>
  %sum = linalg.dot ins(%x1, %y1 : tensor<1348xbf16>, tensor<1348xbf16>) outs(%part : tensor<bf16>) -> tensor<bf16>
  return %sum : tensor<bf16>
}
