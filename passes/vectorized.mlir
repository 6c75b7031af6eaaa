// Tiles each linalg.generic of up to four loops to 8 elements along its last parallel loop, and vectorizes
// the tile under a mask. A reduction advances one step at a time, so that no sum changes its order.
#p = #linalg.iterator_type<parallel>
#r = #linalg.iterator_type<reduction>
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op {transform.readonly}) {
    // An op that a step does not suit is left as it is.
    %p = transform.structured.match attributes {iterator_types = [#p]} in %module : (!op) -> !op
    transform.foreach %p : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_p failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %pp = transform.structured.match attributes {iterator_types = [#p, #p]} in %module : (!op) -> !op
    transform.foreach %pp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_pp failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %ppp = transform.structured.match attributes {iterator_types = [#p, #p, #p]} in %module : (!op) -> !op
    transform.foreach %ppp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_ppp failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %pppp = transform.structured.match attributes {iterator_types = [#p, #p, #p, #p]} in %module : (!op) -> !op
    transform.foreach %pppp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_pppp failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %pr = transform.structured.match attributes {iterator_types = [#p, #r]} in %module : (!op) -> !op
    transform.foreach %pr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_pr failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %ppr = transform.structured.match attributes {iterator_types = [#p, #p, #r]} in %module : (!op) -> !op
    transform.foreach %ppr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_ppr failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %pppr = transform.structured.match attributes {iterator_types = [#p, #p, #p, #r]} in %module : (!op) -> !op
    transform.foreach %pppr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        transform.include @vectorize_pppr failures(propagate) (%generic) : (!op) -> ()
      }
    }
    %functions = transform.structured.match ops{["func.func"]} in %module : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.vector.lower_masked_transfers
    } : !op
    transform.yield
  }

  transform.named_sequence @vectorize_p(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:1 = transform.structured.tile_using_for %generic tile_sizes [8] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile vector_sizes [8] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_pp(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:2 = transform.structured.tile_using_for %generic tile_sizes [1, 8] : (!op) -> (!op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [1, 8] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_ppp(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:3 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 8] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [1, 1, 8] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_pppp(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:4 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 1, 8] : (!op) -> (!op, !op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [1, 1, 1, 8] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_pr(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:2 = transform.structured.tile_using_for %generic tile_sizes [8, 1] : (!op) -> (!op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [8, 1] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_ppr(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:3 = transform.structured.tile_using_for %generic tile_sizes [1, 8, 1] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [1, 8, 1] : !op
    transform.yield
  }

  transform.named_sequence @vectorize_pppr(%generic: !op {transform.consumed}) {
    transform.include @require_plain_lanes failures(propagate) (%generic) : (!op) -> ()
    %tile, %loops:4 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 8, 1] : (!op) -> (!op, !op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [1, 1, 8, 1] : !op
    transform.yield
  }

  // The lanes under a mask are still computed, on padding, so an integer division would be by zero. And a
  // vector of i1 is stored as bits, where a buffer of i1 has a byte an element.
  transform.named_sequence @require_plain_lanes(%generic: !op {transform.readonly}) {
    %divisions = transform.structured.match ops {["arith.divsi", "arith.divui", "arith.remsi", "arith.remui",
      "arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"]} in %generic : (!op) -> !op
    %count = transform.num_associations %divisions : (!op) -> !transform.param<i64>
    %none = transform.param.constant 0 : i64 -> !transform.param<i64>
    transform.match.param.cmpi eq %count, %none : !transform.param<i64>
    %operands = transform.get_operand %generic[all] : (!op) -> !transform.any_value
    transform.foreach %operands : !transform.any_value {
    ^bb0(%operand: !transform.any_value):
      %bits = transform.match.structured.elemental_bitwidth %operand : (!transform.any_value) -> !transform.param<i64>
      %one = transform.param.constant 1 : i64 -> !transform.param<i64>
      transform.match.param.cmpi ne %bits, %one : !transform.param<i64>
    }
    transform.yield
  }
}
