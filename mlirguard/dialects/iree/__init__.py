"""IREE's dialects, as of iree-base-compiler 3.14, from its input down to vectors and buffers."""

from . import (
    attention,
    codegen,
    flow,
    hal,
    linalg_ext,
    shapes,
    tensor_ext,
    util,
    variables,
    winograd,
    workgroups,
)

__all__ = [
    "attention",
    "codegen",
    "flow",
    "hal",
    "linalg_ext",
    "shapes",
    "tensor_ext",
    "util",
    "variables",
    "winograd",
    "workgroups",
]
