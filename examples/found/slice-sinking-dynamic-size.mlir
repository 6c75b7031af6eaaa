// transform.apply_patterns.linalg.extract_slice_sinking: the pipeline's output is undefined: tensor.pad uses
//   an undefined value as an index
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [[4, 3, 2, 5, 7, 6]]
// Input: %arg1 = [6, 5, 7, 4]
// Input: %arg2 = 7
// Input: %arg3 = [2, 6, 5, 7, 4, 1, 3, 7]
// Input: %arg4 = [[5, 7], [6, 2]]
// Input: %arg5 = False
// Input: %arg6 = [1, 2]
// Input: %arg7 = [[1, 5], [3, 6]]
// Input: %arg8 = [1]
// Input: %arg9 = [7, 5]
// Input: %arg10 = 1
// Expected: result 0 = [[1, 5], [3, 6]]
// Expected: result 1 = 5
// Expected: result 2 = [[5, 7], [6, 2]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [crash]
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
func.func @entry(%arg0: tensor<?x?xi16>, %arg1: tensor<?xi16>, %arg2: tensor<i16>, %arg3: tensor<?xi16>, %arg4: tensor<2x2xi16>, %arg5: i1, %arg6: tensor<2xi16>, %arg7: tensor<2x2xi16>, %arg8: tensor<?xi16>, %arg9: tensor<2xi16>, %arg10: index) -> (tensor<2x2xi16>, tensor<i16>, tensor<2x2xi16>) {
  %c0 = arith.constant 0 : index
  cf.br ^bb1(%c0, %arg9 : index, tensor<2xi16>)
^bb1(%0: index, %1: tensor<2xi16>):  // 2 preds: ^bb0, ^bb2
  %2 = arith.cmpi slt, %0, %arg10 : index
  cf.cond_br %2, ^bb2, ^bb3
^bb2:  // pred: ^bb1
  %extracted_slice = tensor.extract_slice %arg1[%0] [%arg10] [1] : tensor<?xi16> to tensor<?xi16>
  %3 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0, %extracted_slice : tensor<?x?xi16>, tensor<?xi16>) outs(%arg8 : tensor<?xi16>) {
  ^bb0(%in: i16, %in_1: i16, %out: i16):
    linalg.yield %out : i16
  } -> tensor<?xi16>
  %inserted_slice = tensor.insert_slice %3 into %1[0] [%arg10] [1] : tensor<?xi16> into tensor<2xi16>
  cf.br ^bb1(%arg10, %inserted_slice : index, tensor<2xi16>)
^bb3:  // pred: ^bb1
  %reduced = linalg.reduce ins(%1 : tensor<2xi16>) outs(%arg2 : tensor<i16>) dimensions = [0] 
    (%in: i16, %init: i16) {
      linalg.yield %in : i16
    }
  cf.br ^bb4(%c0, %arg6 : index, tensor<2xi16>)
^bb4(%4: index, %5: tensor<2xi16>):  // 2 preds: ^bb3, ^bb5
  cf.cond_br %arg5, ^bb5, ^bb6
^bb5:  // pred: ^bb4
  %inserted_slice_0 = tensor.insert_slice %arg3 into %5[0] [%4] [1] : tensor<?xi16> into tensor<2xi16>
  cf.br ^bb4(%4, %inserted_slice_0 : index, tensor<2xi16>)
^bb6:  // pred: ^bb4
  return %arg7, %reduced, %arg4 : tensor<2x2xi16>, tensor<i16>, tensor<2x2xi16>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.linalg.extract_slice_sinking } : !transform.any_op
    transform.yield
  }
}
