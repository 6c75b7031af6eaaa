func.func @f(%x: tensor<3x7xi32>, %y: tensor<3x7xi32>, %first: tensor<3xi32>, %updates: tensor<4x2xi32>, %best: tensor<3x2xi32>)
    -> (tensor<3x7xi32>, tensor<3xi32>, tensor<3x7xi32>, tensor<3x7xi32>, tensor<3x7xi32>, tensor<3x2xi32>, tensor<3x2xi32>) {
  %five = arith.constant 5 : i32
  %0:2 = tm_tensor.scan dimension(1) inclusive(false) ins(%x : tensor<3x7xi32>) outs(%y, %first : tensor<3x7xi32>, tensor<3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %r = arith.subi %a, %b : i32
    tm_tensor.yield %r : i32
  } -> tensor<3x7xi32>, tensor<3xi32>
  %indices = arith.constant dense<[[2, 1], [0, 5], [2, 2], [2, 1]]> : tensor<4x2xi32>
  %1 = tm_tensor.scatter {dimension_map = array<i64: 0, 1>} unique_indices(false) ins(%updates, %indices : tensor<4x2xi32>, tensor<4x2xi32>) outs(%x : tensor<3x7xi32>) {
  ^bb0(%a: i32, %b: i32):
    %r = arith.subi %a, %b : i32
    tm_tensor.yield %r : i32
  } -> tensor<3x7xi32>
  // Comparing remainders makes ties, and a strict comparison swaps them.
  %2:2 = tm_tensor.sort dimension(1) outs(%x, %y : tensor<3x7xi32>, tensor<3x7xi32>) {
  ^bb0(%a: i32, %b: i32, %c: i32, %d: i32):
    %p = arith.remui %a, %five : i32
    %q = arith.remui %b, %five : i32
    %r = arith.cmpi slt, %p, %q : i32
    tm_tensor.yield %r : i1
  } -> tensor<3x7xi32>, tensor<3x7xi32>
  %places = arith.constant dense<100> : tensor<3x2xi32>
  %3:2 = tm_tensor.topk dimension(1) ins(%x : tensor<3x7xi32>) outs(%best, %places : tensor<3x2xi32>, tensor<3x2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %p = arith.remui %a, %five : i32
    %q = arith.remui %b, %five : i32
    %r = arith.cmpi sgt, %p, %q : i32
    tm_tensor.yield %r : i1
  } -> tensor<3x2xi32>, tensor<3x2xi32>
  return %0#0, %0#1, %1, %2#0, %2#1, %3#0, %3#1 : tensor<3x7xi32>, tensor<3xi32>, tensor<3x7xi32>, tensor<3x7xi32>, tensor<3x7xi32>, tensor<3x2xi32>, tensor<3x2xi32>
}
