"""Vectors."""

from mlirguard.ops.entries import Facts, Role, View, at, enter, to_results

enter("vector", "load", Facts(Role.LOAD, reads=at(0), indexed=0))
enter("vector", "store", Facts(Role.STORE, writes=at(1), indexed=1))
enter(
    "vector",
    "transfer_read maskedload expandload gather",
    Facts(Role.LOAD, reads=at(0), indexed=0, is_masked=True),
)
enter("vector", "transfer_write", Facts(Role.STORE, writes=at(1), indexed=1, is_masked=True))
enter(
    "vector", "maskedstore compressstore scatter", Facts(Role.STORE, writes=at(0), indexed=0, is_masked=True)
)
enter("vector", "type_cast", Facts(Role.VIEW, view=View.PART))

enter(
    "vector",
    """bitcast broadcast deinterleave extract extract_strided_slice from_elements insert insert_strided_slice
    interleave scalable.extract scalable.insert shape_cast shuffle to_elements transpose""",
    Facts(Role.REARRANGE),
)
enter("vector", "contract multi_reduction outerproduct reduction scan", Facts(Role.COMPUTE))
enter("vector", "fma", Facts(Role.SCALAR))
enter("vector", "constant_mask create_mask step vscale", Facts(Role.POSITION))
enter("vector", "mask", Facts(Role.SCOPE, leaves=to_results, is_masked=True))
enter("vector", "yield", Facts(Role.YIELD))
enter("vector", "print", Facts(Role.PRINT))
