// A projection, a residual and an RMSNorm in bf16: 32 tokens of a model 4096 wide.
#each = affine_map<(t, c) -> (t, c)>
#token = affine_map<(t, c) -> (t)>
func.func @block(%x: tensor<32x4096xbf16>, %weight: tensor<4096x4096xbf16>,
                 %skip: tensor<32x4096xbf16>, %gain: tensor<4096xbf16>) -> tensor<32x4096xbf16> {
  %zero = arith.constant 0.0 : bf16
  %projection = tensor.empty() : tensor<32x4096xbf16>
  %cleared = linalg.fill ins(%zero : bf16) outs(%projection : tensor<32x4096xbf16>) -> tensor<32x4096xbf16>
  %projected = linalg.matmul ins(%x, %weight : tensor<32x4096xbf16>, tensor<4096x4096xbf16>)
                             outs(%cleared : tensor<32x4096xbf16>) -> tensor<32x4096xbf16>

  %residual = tensor.empty() : tensor<32x4096xbf16>
  %sum = linalg.add ins(%projected, %skip : tensor<32x4096xbf16>, tensor<32x4096xbf16>)
                    outs(%residual : tensor<32x4096xbf16>) -> tensor<32x4096xbf16>

  %none = arith.constant 0.0 : f32
  %energy = tensor.empty() : tensor<32xf32>
  %start = linalg.fill ins(%none : f32) outs(%energy : tensor<32xf32>) -> tensor<32xf32>
  %squares = linalg.generic {indexing_maps = [#each, #token], iterator_types = ["parallel", "reduction"]}
      ins(%sum : tensor<32x4096xbf16>) outs(%start : tensor<32xf32>) {
  ^bb0(%value: bf16, %total: f32):
    %wide = arith.extf %value : bf16 to f32
    %square = arith.mulf %wide, %wide : f32
    %more = arith.addf %total, %square : f32
    linalg.yield %more : f32
  } -> tensor<32xf32>

  %width = arith.constant 4096.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %normal = tensor.empty() : tensor<32x4096xbf16>
  %normalized = linalg.generic {indexing_maps = [#each, #token, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sum, %squares : tensor<32x4096xbf16>, tensor<32xf32>) outs(%normal : tensor<32x4096xbf16>) {
  ^bb0(%value: bf16, %total: f32, %unused: bf16):
    %mean = arith.divf %total, %width : f32
    %padded = arith.addf %mean, %epsilon : f32
    %scale = math.rsqrt %padded : f32
    %wide = arith.extf %value : bf16 to f32
    %scaled = arith.mulf %wide, %scale : f32
    %narrow = arith.truncf %scaled : f32 to bf16
    linalg.yield %narrow : bf16
  } -> tensor<32x4096xbf16>

  %gains = tensor.empty() : tensor<32x4096xbf16>
  %spread = linalg.broadcast ins(%gain : tensor<4096xbf16>) outs(%gains : tensor<32x4096xbf16>) dimensions = [0]
  %out = tensor.empty() : tensor<32x4096xbf16>
  %result = linalg.mul ins(%normalized, %spread : tensor<32x4096xbf16>, tensor<32x4096xbf16>)
                       outs(%out : tensor<32x4096xbf16>) -> tensor<32x4096xbf16>
  return %result : tensor<32x4096xbf16>
}
