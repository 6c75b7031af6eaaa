"""Tensors."""

from mlirguard.ops.entries import Facts, Role, View, at, enter, shaped

enter("tensor", "empty", Facts(Role.EMPTY))
enter("tensor", "dim rank", Facts(Role.SHAPE_QUERY))
enter("tensor", "cast", Facts(Role.VIEW, view=View.WHOLE))
enter("tensor", "collapse_shape expand_shape", Facts(Role.VIEW, view=View.RESHAPED))
enter("tensor", "reshape", Facts(Role.VIEW, view=View.RESHAPED, reads=at(1)))
enter("tensor", "extract_slice", Facts(Role.VIEW, view=View.PART))
enter("tensor", "extract", Facts(Role.LOAD, reads=at(0), indexed=0))
enter("tensor", "insert", Facts(Role.STORE, writes=at(1), indexed=1))
enter("tensor", "insert_slice parallel_insert_slice", Facts(Role.REARRANGE, reads=at(0), writes=at(1)))
enter("tensor", "scatter", Facts(Role.REARRANGE, reads=at(0, 2), writes=at(1)))
enter("tensor", "bitcast concat from_elements gather generate pad splat", Facts(Role.REARRANGE, reads=shaped))
enter("tensor", "yield", Facts(Role.YIELD))
