"""Kernels, and the host's calls to a GPU. Matrix, sparse and cluster ops have no entry."""

from __future__ import annotations

from mlirguard.ir.bindings import Op, Type, walk
from mlirguard.ir.structure import producer
from mlirguard.ops.entries import Facts, Positions, Role, Storage, enter, shaped


def is_workgroup_memory(memref: Type) -> bool:
    return str(memref.memory_space) in ("#gpu.address_space<workgroup>", "3 : i64", "3 : i32")


def subgroup_size(op: Op) -> int:
    """That of the GPU which the module around `op` is taken to run on: 32, unless it shuffles 64 lanes."""
    while op.parent is not None:
        op = op.parent
    widths = (producer(one.operands[2]) for one in walk(op) if one.name == "gpu.shuffle")
    return 64 if any(width and str(width.attributes.get("value")) == "64 : i32" for width in widths) else 32


def _tokens(op: Op) -> list[int]:
    return [i for i, operand in enumerate(op.operands) if str(operand.type) == "!gpu.async.token"]


def _memref(number: int) -> Positions:
    return lambda op: [shaped(op)[number]]


enter("gpu", "module", Facts(Role.DEVICE_CODE))
enter("gpu", "func", Facts(Role.FUNCTION, ends_stack_buffers=True))
enter("gpu", "return", Facts(Role.RETURN))
enter("gpu", "launch", Facts(Role.THREADS, awaits=_tokens, is_parallel=True, ends_stack_buffers=True))
enter("gpu", "launch_func", Facts(Role.LAUNCH, awaits=_tokens))
enter("gpu", "terminator yield", Facts(Role.YIELD))

enter("gpu", "alloc", Facts(Role.ALLOCATION, allocates=Storage.HEAP, is_on_device=True, awaits=_tokens))
enter("gpu", "dealloc", Facts(Role.FREE, frees=shaped, is_on_device=True, awaits=_tokens))
enter("gpu", "memcpy", Facts(Role.COMPUTE, reads=_memref(1), writes=_memref(0), awaits=_tokens))
enter("gpu", "memset", Facts(Role.COMPUTE, writes=_memref(0), awaits=_tokens))
enter("gpu", "wait", Facts(Role.WAIT, awaits=_tokens))
enter("gpu", "host_register host_unregister set_default_device", Facts(Role.HINT))

enter(
    "gpu",
    "thread_id block_id block_dim grid_dim global_id lane_id subgroup_id subgroup_size num_subgroups",
    Facts(Role.POSITION),
)
enter("gpu", "dynamic_shared_memory", Facts(Role.POSITION))
enter("gpu", "barrier", Facts(Role.WAIT))
enter("gpu", "shuffle rotate subgroup_broadcast subgroup_reduce all_reduce", Facts(Role.COMPUTE))
