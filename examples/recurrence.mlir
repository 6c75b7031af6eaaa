// h = tanh(h @ w) * (h @ w), `steps` times: two temporaries in a loop body.
func.func @recur(%start: tensor<4x16xf32>, %w: tensor<16x16xf32>, %steps: index) -> tensor<4x16xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%h = %start) -> tensor<4x16xf32> {
    %product = tensor.empty() : tensor<4x16xf32>
    %cleared = linalg.fill ins(%zero : f32) outs(%product : tensor<4x16xf32>) -> tensor<4x16xf32>
    %hw = linalg.matmul ins(%h, %w : tensor<4x16xf32>, tensor<16x16xf32>)
                        outs(%cleared : tensor<4x16xf32>) -> tensor<4x16xf32>
    %gate = tensor.empty() : tensor<4x16xf32>
    %open = linalg.tanh ins(%hw : tensor<4x16xf32>) outs(%gate : tensor<4x16xf32>) -> tensor<4x16xf32>
    %next = linalg.map ins(%open, %hw : tensor<4x16xf32>, tensor<4x16xf32>) outs(%h : tensor<4x16xf32>)
      (%g: f32, %v: f32, %old: f32) {
        %update = arith.mulf %g, %v : f32
        linalg.yield %update : f32
      }
    scf.yield %next : tensor<4x16xf32>
  }
  return %last : tensor<4x16xf32>
}
