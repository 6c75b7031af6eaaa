// isfinite(x[:, 4:50]).
func.func @entry(%x: tensor<8x464xf32>) -> tensor<8x46xi1> {
  %inf = arith.constant 0x7F800000 : f32
  %slice = tensor.extract_slice %x[0, 4] [8, 46] [1, 1] : tensor<8x464xf32> to tensor<8x46xf32>
  %init = tensor.empty() : tensor<8x46xi1>
  %finite = linalg.map ins(%slice : tensor<8x46xf32>) outs(%init : tensor<8x46xi1>) (%v: f32, %unused: i1) {
    %magnitude = math.absf %v : f32
    %below = arith.cmpf olt, %magnitude, %inf : f32
    linalg.yield %below : i1
  }
  return %finite : tensor<8x46xi1>
}
