"""TOSA's products, convolutions, pools, resizing and Fourier transforms."""

from __future__ import annotations

import functools

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.dialects.frontends import whole
from mlirguard.reference.dialects.frontends.tosa import fitting, ignores_nan, limits, number, scaled
from mlirguard.reference.dialects.frontends.whole import is_integer, mixed, narrowed, padded, specifies
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, data_of, poisoned
from mlirguard.reference.values.types import decode_type


def _centered(x: Datum, zero: Datum) -> Array:
    return number(x) - number(zero).reshape(()) if is_integer(x) else number(x)


def _edges(op: Instruction, name: str = "pad") -> list[list[int]]:
    """For the axes between the batch and the channels."""
    pairs: list[list[int]] = np.reshape(op.attribute(name), (-1, 2)).tolist()
    return pairs


@specifies("tosa.matmul")
def matmul(op: Instruction, a: Datum, b: Datum, a_zero: Datum, b_zero: Datum) -> Datum:
    total = whole.summed(op, np.matmul, _centered(a, a_zero), _centered(b, b_zero))
    return mixed(narrowed(op, fitting(total, op.type)), a, b)


@specifies("tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d")
def convolution(op: Instruction, x: Datum, weight: Datum, bias: Datum, x_zero: Datum, zero: Datum) -> Datum:
    values, kernel, strides = _centered(x, x_zero), _centered(weight, zero), op.attribute("stride")
    dilations, gaps = op.attribute("dilation", [1, 1]), [0] * len(strides)
    if "transpose" in op.name:
        edges = (np.array(_edges(op, "out_pad")) + np.array(kernel.shape[1:3])[:, None] - 1).tolist()
        kernel, gaps, strides = kernel[:, ::-1, ::-1], [stride - 1 for stride in strides], [1, 1]
    else:
        edges = _edges(op)
    values = padded(values, [(0, 0), *edges, (0, 0)], 0, [0, *gaps, 0])
    if "depthwise" in op.name:
        values, kernel = values[..., None], kernel[..., None, :]
    else:
        values, kernel = values[..., None, :], np.moveaxis(kernel, 0, -1)[..., None, :, :]
    product = functools.partial(whole.convolved, strides=strides, dilations=dilations)
    total = number(whole.summed(op, product, values, kernel, decode_type(op.attribute("acc_type"))))
    result = narrowed(op, fitting(total + number(bias), op.type))
    # The error allowed grows with the largest input, unless `local_bound` is set, so an infinity lifts it.
    # Whether padding is skipped or multiplied, which an infinite weight shows, is also left to the target.
    is_bounded = np.isfinite(kernel).all() and (op.attribute("local_bound") or np.isfinite(values).all())
    return mixed(poisoned(result, np.bool_(not is_bounded)), x, weight, bias)


def _open_where_not_finite(value: Datum) -> Datum:
    return poisoned(value, ~np.isfinite(data_of(value)))


def _pooled(op: Instruction, x: Array, fill: Datum) -> Array:
    """What the windows hold, along a new first axis."""
    kernel, strides = ([1, *op.attribute(name), 1] for name in ("kernel", "stride"))
    each = whole.windows(padded(x, [(0, 0), *_edges(op), (0, 0)], fill), kernel, strides, [1] * 4)
    return np.stack([part for _, part in each])


@specifies("tosa.max_pool2d")
def max_pool(op: Instruction, x: Datum) -> Datum:
    lowest = limits(op.type)[0] if is_integer(x) else np.nan if ignores_nan(op) else -np.inf
    largest = (np.fmax if ignores_nan(op) else np.maximum).reduce(_pooled(op, number(x), lowest))
    return mixed(narrowed(op, largest), x)


@specifies("tosa.avg_pool2d")
def average_pool(op: Instruction, x: Datum, input_zero: Datum, output_zero: Datum) -> Datum:
    """Padding is not counted. Integers are divided by reciprocal_scale."""
    terms, accumulator = _pooled(op, _centered(x, input_zero), 0), decode_type(op.attribute("acc_type"))
    total = number(whole.summed(op, lambda a, _: a.sum(0), terms, terms, accumulator))
    count = _pooled(op, np.ones((1, *x.shape[1:3], 1), np.int64), 0).sum(0)
    if not is_integer(x):
        return mixed(narrowed(op, total / count), x)
    bits = np.frexp(count - 1)[1].astype(np.int64)
    mean = scaled(total, (((1 << 30) + 1) << bits) // np.maximum(count, 1), 30 + bits)
    return mixed(narrowed(op, np.clip(data_of(mean) + number(output_zero), *limits(op.type))), x, mean)


@specifies("tosa.resize")
def resize(op: Instruction, x: Datum, scale: Array, offset: Array, border: Array) -> Datum:
    result = number(x)
    for axis, (units, step), start, end in zip((1, 2), scale.reshape(2, 2), offset, border, strict=True):
        size = x.shape[axis]
        at, rest = np.divmod(np.arange(((size - 1) * units - start + end) // step + 1) * step + start, units)
        low, high = (result.take(np.clip(place, 0, size - 1), axis) for place in (at, at + 1))
        rest = rest.reshape(-1, *[1] * (3 - axis))
        if op.keyword("mode") == "NEAREST_NEIGHBOR":
            result = np.where(2 * rest >= units, high, low)
        elif is_integer(x):
            result = low * (units - rest) + high * rest
        else:
            # With an infinite neighbour of weight 0, the formula's NaN is not demanded.
            result = low * (1 - rest / units) + high * (rest / units)
    value = mixed(narrowed(op, result), x)
    return value if is_integer(x) or op.keyword("mode") != "BILINEAR" else _open_where_not_finite(value)


@specifies("tosa.rfft2d", "tosa.fft2d")
def fft(op: Instruction, real: Datum, imaginary: Datum = None) -> Datum:
    if imaginary is None:
        spectrum = np.fft.rfft2(number(real))
    else:
        values = number(real) + 1j * number(imaginary)
        spectrum = np.fft.ifft2(values, norm="forward") if op.attribute("inverse") else np.fft.fft2(values)
    error = abs(spectrum).max((1, 2), keepdims=True) * np.finfo(np.float32).eps * max(real.shape[1:])
    inputs = [each for each in (real, imaginary) if each is not None]
    parts = (narrowed(op, part, error=np.nan_to_num(error)) for part in (spectrum.real, spectrum.imag))
    return tuple(mixed(_open_where_not_finite(part), *inputs) for part in parts)
