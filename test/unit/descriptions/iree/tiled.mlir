#rows = #iree_codegen.lowering_config<tile_sizes = [[2]]>

func.func @add_row_numbers(%x: tensor<5x3xi64>, %out: tensor<5x3xi64>) -> tensor<5x3xi64> {
  %sums = "iree_linalg_ext.custom_op"(%x, %out) <{
      indexing_maps = [affine_map<(i)[n] -> (i, n)>, affine_map<(i)[n] -> (i, n)>],
      iterator_types = [#iree_linalg_ext.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 1>}> ({
  ^bb0(%tile: tensor<?x?xi64>, %into: tensor<?x?xi64>):
    %start = iree_linalg_ext.index 0 : index
    %sum = linalg.map ins(%tile : tensor<?x?xi64>) outs(%into : tensor<?x?xi64>) (%a: i64, %unused: i64) {
      %i = linalg.index 0 : index
      %row = arith.addi %start, %i : index
      %number = arith.index_cast %row : index to i64
      %b = arith.addi %a, %number : i64
      linalg.yield %b : i64
    }
    iree_linalg_ext.yield %sum : tensor<?x?xi64>
  }) {lowering_config = #rows} : (tensor<5x3xi64>, tensor<5x3xi64>) -> tensor<5x3xi64>
  return %sums : tensor<5x3xi64>
}

func.func @largest(%x: tensor<3x4xi32>, %best: tensor<3x2xi32>, %where: tensor<3x2xi32>) -> (tensor<3x2xi32>, tensor<3x2xi32>) {
  %top:2 = iree_linalg_ext.topk {lowering_config = #rows} dimension(1) ins(%x : tensor<3x4xi32>) outs(%best, %where : tensor<3x2xi32>, tensor<3x2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %larger = arith.cmpi sgt, %a, %b : i32
    iree_linalg_ext.yield %larger : i1
  } -> tensor<3x2xi32>, tensor<3x2xi32>
  return %top#0, %top#1 : tensor<3x2xi32>, tensor<3x2xi32>
}
