// Spreads the first dimension of each linalg op over scf.forall in tiles of 2, with its first operand.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    // An op that a step does not suit is left as it is.
    %consumers = transform.structured.match interface{LinalgOp} in %module : (!transform.any_op) -> !transform.any_op
    transform.foreach %consumers : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.sequence %op : !transform.any_op failures(suppress) {
      ^bb0(%consumer: !transform.any_op):
        transform.include @tile_with_producer failures(propagate) (%consumer) : (!transform.any_op) -> ()
      }
    }
    %others = transform.structured.match interface{LinalgOp} in %module : (!transform.any_op) -> !transform.any_op
    transform.foreach %others : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.sequence %op : !transform.any_op failures(suppress) {
      ^bb0(%other: !transform.any_op):
        transform.include @tile_alone failures(propagate) (%other) : (!transform.any_op) -> ()
      }
    }
    // A fused producer writes a slice of an empty tensor: make that a small tensor inside the loop.
    %functions = transform.structured.match ops{["func.func"]} in %module : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield
  }

  transform.named_sequence @tile_with_producer(%op: !transform.any_op {transform.consumed}) {
    transform.include @require_tileable failures(propagate) (%op) : (!transform.any_op) -> ()
    %producer = transform.get_producer_of_operand %op[0] : (!transform.any_op) -> !transform.any_op
    transform.include @require_tileable failures(propagate) (%producer) : (!transform.any_op) -> ()
    // With one consumer, the producer is not computed twice.
    %consumer = transform.get_consumers_of_result %producer[0] : (!transform.any_op) -> !transform.any_op
    %count = transform.num_associations %consumer : (!transform.any_op) -> !transform.param<i64>
    %one = transform.param.constant 1 : i64 -> !transform.param<i64>
    transform.match.param.cmpi eq %count, %one : !transform.param<i64>
    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fused, %filled = transform.structured.fuse_into_containing_op %producer into %loop
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }

  transform.named_sequence @tile_alone(%op: !transform.any_op {transform.consumed}) {
    transform.include @require_tileable failures(propagate) (%op) : (!transform.any_op) -> ()
    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }

  // On tensors, not in an scf.forall yet, and with a parallel first dimension, so that no sum changes its order.
  transform.named_sequence @require_tileable(%op: !transform.any_op {transform.readonly}) {
    transform.match.structured %op : !transform.any_op {
    ^bb0(%structured: !transform.any_op):
      transform.match.structured.dim %structured[0] {parallel} : !transform.any_op
      transform.match.structured.yield
    }
    %result = transform.get_result %op[0] : (!transform.any_op) -> !transform.any_value
    %parent = transform.get_parent_op %op : (!transform.any_op) -> !transform.any_op
    transform.match.operation_name %parent ["func.func", "scf.for", "scf.if", "scf.while"] : !transform.any_op
    transform.yield
  }
}
