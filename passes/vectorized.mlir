// Tiles each linalg.generic of up to four loops to 8 elements along its last parallel loop, and vectorizes
// the tile under a mask. A reduction advances one step at a time, so that no sum changes its order.
#p = #linalg.iterator_type<parallel>
#r = #linalg.iterator_type<reduction>
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op {transform.readonly}) {
    %p = transform.structured.match attributes {iterator_types = [#p]} in %module : (!op) -> !op
    transform.foreach %p : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:1 = transform.structured.tile_using_for %generic tile_sizes [8] : (!op) -> (!op, !op)
        transform.structured.vectorize %tile vector_sizes [8] : !op
      }
    }
    %pp = transform.structured.match attributes {iterator_types = [#p, #p]} in %module : (!op) -> !op
    transform.foreach %pp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:2 = transform.structured.tile_using_for %generic tile_sizes [1, 8] : (!op) -> (!op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [1, 8] : !op
      }
    }
    %ppp = transform.structured.match attributes {iterator_types = [#p, #p, #p]} in %module : (!op) -> !op
    transform.foreach %ppp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:3 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 8] : (!op) -> (!op, !op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [1, 1, 8] : !op
      }
    }
    %pppp = transform.structured.match attributes {iterator_types = [#p, #p, #p, #p]} in %module : (!op) -> !op
    transform.foreach %pppp : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:4 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 1, 8] : (!op) -> (!op, !op, !op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [1, 1, 1, 8] : !op
      }
    }
    %pr = transform.structured.match attributes {iterator_types = [#p, #r]} in %module : (!op) -> !op
    transform.foreach %pr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:2 = transform.structured.tile_using_for %generic tile_sizes [8, 1] : (!op) -> (!op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [8, 1] : !op
      }
    }
    %ppr = transform.structured.match attributes {iterator_types = [#p, #p, #r]} in %module : (!op) -> !op
    transform.foreach %ppr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:3 = transform.structured.tile_using_for %generic tile_sizes [1, 8, 1] : (!op) -> (!op, !op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [1, 8, 1] : !op
      }
    }
    %pppr = transform.structured.match attributes {iterator_types = [#p, #p, #p, #r]} in %module : (!op) -> !op
    transform.foreach %pppr : !op {
    ^bb0(%each: !op):
      transform.sequence %each : !op failures(suppress) {
      ^bb0(%generic: !op):
        %tile, %loops:4 = transform.structured.tile_using_for %generic tile_sizes [1, 1, 8, 1] : (!op) -> (!op, !op, !op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [1, 1, 8, 1] : !op
      }
    }
    %functions = transform.structured.match ops{["func.func"]} in %module : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.vector.lower_masked_transfers
    } : !op
    transform.yield
  }
}
