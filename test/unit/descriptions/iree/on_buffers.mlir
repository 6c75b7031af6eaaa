!matrix = memref<3x4xi32>

func.func @reductions(%x: !matrix, %sums: !matrix, %before: !matrix, %total: memref<3xi32>, %best: memref<4xi32>, %where: memref<4xi32>) {
  iree_linalg_ext.scan dimension(1) inclusive(false) ins(%x : !matrix) outs(%before, %total : !matrix, memref<3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %d = arith.subi %a, %b : i32
    iree_linalg_ext.yield %d : i32
  }
  iree_linalg_ext.scan dimension(0) inclusive(true) ins(%x : !matrix) outs(%sums, %best : !matrix, memref<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    %d = arith.subi %a, %b : i32
    iree_linalg_ext.yield %d : i32
  }
  iree_linalg_ext.arg_compare dimension(0) ins(%x : !matrix) outs(%best, %where : memref<4xi32>, memref<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    %larger = arith.cmpi sgt, %a, %b : i32
    iree_linalg_ext.yield %larger : i1
  }
  return
}

func.func @moves(%x: !matrix, %rows: memref<2x1xi32>, %picked: memref<2x4xi32>, %added: !matrix, %turned: memref<4x3xi32>, %wider: memref<4x4xi32>) {
  iree_linalg_ext.gather dimension_map = [0] ins(%x, %rows : !matrix, memref<2x1xi32>) outs(%picked : memref<2x4xi32>)
  iree_linalg_ext.scatter dimension_map = [0] unique_indices(false) ins(%picked, %rows : memref<2x4xi32>, memref<2x1xi32>) outs(%added : !matrix) {
  ^bb0(%update: i32, %old: i32):
    %d = arith.subi %update, %old : i32
    iree_linalg_ext.yield %d : i32
  }
  iree_linalg_ext.map_store %x into %turned {
  ^bb0(%i: index, %j: index):
    %off_diagonal = arith.cmpi ne, %i, %j : index
    iree_linalg_ext.yield %j, %i, %off_diagonal : index, index, i1
  } : !matrix into memref<4x3xi32>
  iree_linalg_ext.map_load %x into %wider {
  ^bb0(%i: index, %j: index):
    %padding = arith.constant 7 : i32
    iree_linalg_ext.yield %j, %i, %padding : index, index, i32
  } : !matrix into memref<4x4xi32>
  return
}

func.func @sorts(%x: !matrix, %sorted: !matrix, %keys: memref<4xf32>, %tags: memref<4xi32>, %by_key: memref<4xf32>, %tags_by_key: memref<4xi32>) {
  "iree_linalg_ext.sort"(%x, %sorted) <{dimension = 0, operandSegmentSizes = array<i32: 1, 1>}> ({
  ^bb0(%a: i32, %b: i32):
    %first = arith.cmpi sge, %a, %b : i32
    iree_linalg_ext.yield %first : i1
  }) : (!matrix, !matrix) -> ()
  "iree_linalg_ext.sort"(%keys, %tags, %by_key, %tags_by_key) <{dimension = 0, operandSegmentSizes = array<i32: 2, 2>}> ({
  ^bb0(%a: f32, %b: f32, %c: i32, %d: i32):
    %first = arith.cmpf olt, %a, %b : f32
    iree_linalg_ext.yield %first : i1
  }) : (memref<4xf32>, memref<4xi32>, memref<4xf32>, memref<4xi32>) -> ()
  return
}

func.func @largest(%x: !matrix, %best: memref<3x2xi32>, %where: memref<3x2xi32>) {
  iree_linalg_ext.topk dimension(1) ins(%x : !matrix) outs(%best, %where : memref<3x2xi32>, memref<3x2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %larger = arith.cmpi sgt, %a, %b : i32
    iree_linalg_ext.yield %larger : i1
  }
  return
}

func.func @butterflies(%real: memref<2x8xf32>, %imaginary: memref<2x8xf32>, %cos: memref<2xf32>, %sin: memref<2xf32>) {
  %stage = arith.constant 2 : index
  iree_linalg_ext.fft ins(%stage, %cos, %sin : index, memref<2xf32>, memref<2xf32>) outs(%real, %imaginary : memref<2x8xf32>, memref<2x8xf32>)
  return
}
