"""The named ops of linalg."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.hunt.programs.dialects.flow import gathered
from mlirguard.hunt.programs.dialects.linalg import combiner, operand, output, results_of, storage
from mlirguard.hunt.programs.dialects.tensor import destination
from mlirguard.hunt.programs.values import Type, Value, declared, joined, typed
from mlirguard.hunt.programs.writer import Writer, generates

# A letter for each dimension of each operand.
_CONTRACTIONS = {
    "matmul": "mk kn mn",
    "batch_matmul": "bmk bkn bmn",
    "batch_reduce_matmul": "bmk bkn mn",
    "matvec": "mk k m",
    "vecmat": "k kn n",
    "dot": "k k ",
}
# `H` and `W` are an image's sizes, `y` and `x` a window's, and `h` and `w` the result's.
_WINDOWS = {
    "conv_1d_nwc_wcf": "nWc xcf nwf",
    "conv_1d_ncw_fcw": "ncW fcx nfw",
    "conv_2d_nhwc_hwcf": "nHWc yxcf nhwf",
    "conv_2d_nhwc_fhwc": "nHWc fyxc nhwf",
    "conv_2d_nchw_fchw": "ncHW fcyx nfhw",
    "depthwise_conv_1d_nwc_wc": "nWc xc nwc",
    "depthwise_conv_2d_nhwc_hwc": "nHWc yxc nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nHWc yxcf nhwcf",
    "pooling_nwc_sum": "nWc x nwc",
    "pooling_nwc_max": "nWc x nwc",
    "pooling_ncw_max": "ncW x ncw",
    "pooling_nhwc_min": "nHWc yx nhwc",
    "pooling_nchw_sum": "ncHW yx nchw",
}


def _named(w: Writer, head: str, inputs: Sequence[Value], target: Value, tail: str | None = None) -> None:
    types = results_of([target])
    tail = f"-> {target.type}" * bool(types) if tail is None else tail
    w.ops(f"linalg.{head} ins({typed(inputs)}) outs({target.typed}) {tail}", types)


def _source(w: Writer) -> Value:
    kind = storage(w)
    found = w.existing(lambda v: v.type.kind == kind and 0 < v.type.rank < 4 and not v.type.dynamic)
    return found or w.fresh(Type(w.element(), kind, w.type(kind).shape))


def _like(w: Writer, source: Value, shape: Sequence[int], *others: Value) -> Value:
    """A destination with static sizes, since the named ops want the same sizes to be dynamic throughout."""
    type_ = source.type.shaped(shape)
    if type_.kind == "tensor":
        return destination(w, type_)
    taken = source.roots.union(*(other.roots for other in others))
    return w.existing(lambda value: value.type == type_ and not value.roots & taken) or w.argument(type_)


def _accumulating(w: Writer, head: str, letters: str, sizes: dict[str, int]) -> None:
    kind, wide = storage(w), w.element()
    narrow = {"i32": "i8", "f32": "f16"}.get(wide, wide) if w.chance(0.2) else wide
    *shapes, shape = ([sizes[letter] for letter in word] for word in letters.split(" "))
    inputs = [operand(w, kind, each, narrow) for each in shapes]
    if kind == "tensor" and w.chance(0.4):
        target = output(w, kind, shape)
        zero = w.constant(target.type.scalar, "0" + ".0" * target.type.is_float if w.chance(0.7) else None)
        _named(w, "fill", [zero], target)
    _named(w, head, inputs, operand(w, kind, shape, wide, inputs))


@generates("linalg")
def matmul(w: Writer) -> None:
    name = w.pick(["matmul"] * 3 + list(_CONTRACTIONS))
    cast = " {cast = #linalg.type_fn<cast_unsigned>}" * (name == "matmul" and w.chance(0.2))
    _accumulating(
        w, name + cast, _CONTRACTIONS[name], {letter: w.size() for letter in "mnk"} | {"b": w.number(1, 2)}
    )


@generates("linalg")
def window(w: Writer) -> None:
    name = w.pick(list(_WINDOWS))
    sizes = {letter: w.number(1, 2) for letter in "ncfyh"} | {letter: w.number(1, 3) for letter in "xw"}
    count = 2 if "H" in _WINDOWS[name] else 1
    strides, dilations = ([w.pick((1, 1, 2)) for _ in range(2)] for _ in range(2))
    for axis, (image, kernel, result) in enumerate((("H", "y", "h"), ("W", "x", "w"))):
        sizes[image] = (sizes[result] - 1) * strides[axis] + (sizes[kernel] - 1) * dilations[axis] + 1
    steps = {"strides": strides, "dilations": dilations}
    attributes = joined(
        f"{key} = dense<{each[-count:]}> : tensor<{count}xi64>" for key, each in steps.items()
    )
    _accumulating(w, f"{name} {{{attributes}}}", _WINDOWS[name], sizes)


@generates("linalg")
def fill(w: Writer) -> None:
    type_ = w.type(storage(w))
    _named(w, "fill", [w.value(type_.scalar)], output(w, type_.kind, type_.shape))


@generates("linalg")
def pointwise(w: Writer) -> None:
    source = _source(w)
    name = w.pick("copy add add sub mul max min" + " negf abs square div" * source.type.is_float)
    inputs = (
        [source] if name in ("copy", "negf", "abs", "square") else w.shuffled((source, w.value(source.type)))
    )
    _named(w, name, inputs, _like(w, source, source.type.shape, *inputs))


@generates("linalg")
def transpose(w: Writer) -> None:
    source = _source(w)
    order = w.shuffled(range(source.type.rank))
    target = _like(w, source, [source.type.shape[axis] for axis in order])
    _named(w, "transpose", [source], target, f"permutation = {order}")


@generates("linalg")
def broadcast(w: Writer) -> None:
    source = _source(w)
    axis, shape = w.number(0, source.type.rank), list(source.type.shape)
    shape.insert(axis, w.number(1, 3))
    _named(w, "broadcast", [source], _like(w, source, shape), f"dimensions = [{axis}]")


@generates("linalg")
def reduce(w: Writer) -> None:
    source = _source(w)
    type_ = source.type
    axes = sorted(w.shuffled(range(type_.rank))[: w.number(1, 2)])
    shape = [size for axis, size in enumerate(type_.shape) if axis not in axes]
    target = w.fresh(type_.shaped(shape))
    names = [w.new(type_.scalar) for _ in range(2)]
    with w.block(pure=True) as body:
        w.ops(f"linalg.yield {combiner(w, names[1], names[0]).typed}")
    _named(w, "reduce", [source], target, f"dimensions = {axes} ({declared(names)}) {{{body}}}")


@generates("linalg")
def map_(w: Writer) -> None:
    source = _source(w)
    inputs = [source, w.value(source.type)][: w.number(1, 2)]
    target = _like(w, source, source.type.shape, *inputs)
    names = [w.new(source.type.scalar) for _ in range(len(inputs) + 1)]
    with w.block(names[:-1], pure=True) as body:
        w.statements(w.number(0, 1))
        w.ops(f"linalg.yield {gathered(w, source.type.scalar).typed}")
    _named(w, "map", inputs, target, f"({declared(names)}) {{{body}}}")


@generates("linalg")
def softmax(w: Writer) -> None:
    source = operand(w, "tensor", [w.size(), w.size()], "f32")
    _named(w, f"softmax dimension({w.number(0, 1)})", [source], _like(w, source, source.type.shape))
