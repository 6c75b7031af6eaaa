"""Ops on whole tensors or buffers: linalg, and torch-mlir's tm_tensor."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body, terminator
from mlirguard.ops.entries import Facts, Role, at, enter, segment, shaped


def _outputs(op: Op) -> range:
    count = len(op.operands)
    return range(count - len(terminator(body(op)).operands), count)


def _read_by_the_body(op: Op) -> list[int]:
    arguments, outputs = body(op).arguments, _outputs(op)
    return [
        position
        for position in shaped(op)
        if position not in outputs
        or (position < len(arguments) and any(True for _ in arguments[position].uses))
    ]


def _parallel_dimensions(op: Op) -> list[int]:
    if "iterator_types" in op.attributes:
        return [loop for loop, kind in enumerate(op.attributes["iterator_types"]) if "parallel" in str(kind)]
    return sorted({loop for loops in indexing_maps(op)[-1].mentioned for loop in loops})


_STRUCTURED = Facts(
    Role.STRUCTURED, reads=_read_by_the_body, writes=_outputs, parallel_dimensions=_parallel_dimensions
)

enter("linalg", "generic map reduce", _STRUCTURED)
enter(
    "linalg",
    """broadcast transpose copy fill fill_rng_2d elementwise
    abs add ceil div div_unsigned erf exp floor log max min mul negf powf reciprocal round rsqrt select sqrt
    square sub tanh
    contract dot matmul matvec vecmat mmt4d quantized_matmul batch_matmul batch_matvec batch_vecmat
    batch_mmt4d batch_reduce_matmul quantized_batch_matmul
    conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf
    conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw
    conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q
    depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm depthwise_conv_2d_nchw_chw
    depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ndhwc_dhwcm
    pooling_nchw_max pooling_nchw_sum pooling_ncw_max pooling_ncw_sum pooling_ndhwc_max pooling_ndhwc_min
    pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned pooling_nhwc_min pooling_nhwc_min_unsigned
    pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned pooling_nwc_min pooling_nwc_min_unsigned
    pooling_nwc_sum""",
    replace(_STRUCTURED, hides_body=True),
)
enter("linalg", "index", Facts(Role.POSITION))
enter("linalg", "yield", Facts(Role.YIELD))
enter("linalg", "pack unpack", Facts(Role.REARRANGE, reads=at(0), writes=at(1)))
enter(
    "linalg",
    "softmax winograd_filter_transform winograd_input_transform winograd_output_transform",
    Facts(Role.COMPUTE, reads=at(0), writes=at(1)),
)

enter("tm_tensor", "attention scan scatter sort topk", Facts(Role.COMPUTE, reads=shaped, writes=segment(1)))
enter("tm_tensor", "yield", Facts(Role.YIELD))
