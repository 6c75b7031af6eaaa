"tile.kernel"() <{sym_name = "energy", function_type = () -> ()}> ({
  %x = "tile.input"() <{port = 0}> : () -> tensor<4x8xf32, #tile.banked<2>>
  %pinned = "tile.pin"(%x) : (tensor<4x8xf32, #tile.banked<2>>) -> tensor<4x8xf32>
  %squares = "tile.stage"() ({
    %s = "tile.square"(%pinned) : (tensor<4x8xf32>) -> tensor<4x8xf32>
    "tile.yield"(%s) : (tensor<4x8xf32>) -> ()
  }) : () -> tensor<4x8xf32>
  %sums = "tile.prefix_sum"(%squares) <{axis = 1}> : (tensor<4x8xf32>) -> tensor<4x8xf32>
  "tile.output"(%sums) <{port = 1}> : (tensor<4x8xf32>) -> ()
  "tile.done"() : () -> ()
}) : () -> ()
