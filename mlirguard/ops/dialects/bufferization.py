"""Between tensors and buffers."""

from mlirguard.ops.entries import Facts, Role, Storage, View, at, enter, segment

enter("bufferization", "clone", Facts(Role.ALLOCATION, reads=at(0), allocates=Storage.HEAP))
enter("bufferization", "dealloc", Facts(Role.FREE, frees=segment(0)))
enter("bufferization", "to_tensor to_buffer", Facts(Role.VIEW, view=View.WHOLE))
enter("bufferization", "alloc_tensor", Facts(Role.EMPTY, reads=segment(1)))
# It ends a tensor, which has no buffer yet.
enter("bufferization", "dealloc_tensor", Facts(Role.COMPUTE, writes=at(0), ends_tensor=True))
enter("bufferization", "materialize_in_destination", Facts(Role.COPY, reads=at(0), writes=at(1)))
