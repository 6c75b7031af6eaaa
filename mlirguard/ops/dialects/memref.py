"""Buffers."""

from __future__ import annotations

from mlirguard.ir.bindings import Op
from mlirguard.ops.entries import Facts, Role, Storage, Targets, View, at, enter, shaped, to_results


def _each_to_its_result(op: Op) -> Targets:
    return [list(op.results)]


enter("memref", "alloc", Facts(Role.ALLOCATION, allocates=Storage.HEAP))
enter("memref", "alloca", Facts(Role.ALLOCATION, allocates=Storage.STACK))
enter("memref", "realloc", Facts(Role.ALLOCATION, reads=at(0), frees=at(0), allocates=Storage.HEAP))
enter("memref", "dealloc", Facts(Role.FREE, frees=at(0)))
enter("memref", "global", Facts(Role.VARIABLE))
enter("memref", "get_global", Facts(Role.GLOBAL, symbol="name"))

enter("memref", "cast assume_alignment memory_space_cast", Facts(Role.VIEW, view=View.WHOLE))
enter("memref", "collapse_shape expand_shape transpose", Facts(Role.VIEW, view=View.RESHAPED))
enter("memref", "reshape", Facts(Role.VIEW, view=View.PART, reads=at(1)))
enter("memref", "subview view reinterpret_cast extract_strided_metadata", Facts(Role.VIEW, view=View.PART))
enter("memref", "distinct_objects", Facts(Role.REPACK, enters=_each_to_its_result))
enter("memref", "dim rank", Facts(Role.SHAPE_QUERY))
enter("memref", "extract_aligned_pointer_as_index", Facts(Role.ADDRESS))

enter("memref", "load", Facts(Role.LOAD, reads=at(0), indexed=0))
enter("memref", "store", Facts(Role.STORE, writes=at(1), indexed=1))
enter("memref", "atomic_rmw", Facts(Role.ATOMIC, reads=at(1), writes=at(1), indexed=1))
enter("memref", "generic_atomic_rmw", Facts(Role.ATOMIC, reads=at(0), writes=at(0), indexed=0))
enter("memref", "copy", Facts(Role.COPY, reads=at(0), writes=at(1)))
enter("memref", "prefetch", Facts(Role.HINT))
enter(
    "memref", "dma_start", Facts(Role.COPY, reads=at(0), writes=lambda op: shaped(op)[1:], is_deferred=True)
)
enter("memref", "dma_wait", Facts(Role.WAIT, reads=at(0)))

enter("memref", "alloca_scope", Facts(Role.SCOPE, leaves=to_results, ends_stack_buffers=True))
enter("memref", "alloca_scope.return atomic_yield", Facts(Role.YIELD))
