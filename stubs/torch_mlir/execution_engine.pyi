from collections.abc import Sequence
from ctypes import c_void_p

from torch_mlir.ir import Module

class ExecutionEngine:
    _CAPIPtr: object
    def __init__(
        self,
        module: Module,
        opt_level: int = 2,
        shared_libs: Sequence[str] = ...,
        enable_object_dump: bool = True,
        enable_pic: bool = False,
    ) -> None: ...
    def initialize(self) -> None: ...
    def raw_lookup(self, func_name: str) -> int: ...
    def raw_register_runtime(self, name: str, callback: c_void_p) -> None: ...
