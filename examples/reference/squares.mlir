func.func @main() {
  %numbers = arith.constant dense<[1.0, 2.0, 3.0, 4.5]> : vector<4xf32>
  %squares = arith.mulf %numbers, %numbers : vector<4xf32>
  vector.print %squares : vector<4xf32>
  return
}
