"""Every scalar op on edge values: as scalars, as lanes and in the JIT. One compilation covers a type."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from helpers.reference import compiled_outputs, differing, evaluate, result

from mlirguard.ir.bindings import context, ir
from mlirguard.ir.types import dtype_of
from mlirguard.reference import covered_ops

WIDTHS = {"i1": 1, "i4": 4, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
EIGHT_BITS = ["f8E5M2", "f8E4M3FN", "f8E4M3", "f8E3M4", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ"]
INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def dtype(name):
    return dtype_of(ir.Type.parse(name, context()))


def integer_edges(name):
    width = WIDTHS[name]
    top = 1 << (width - 1)
    wanted = {
        0,
        1,
        -1,
        2,
        -2,
        3,
        7,
        -7,
        width - 1,
        width,
        100,
        257,
        2049,
        (1 << 24) + 1,
        top - 1,
        -top,
        -top + 1,
    }
    return np.array(sorted(value for value in wanted if -top <= value < top)).astype(dtype(name))


def float_edges(name):
    info = ml_dtypes.finfo(dtype(name))
    limits = [float(x) for x in (info.max, info.smallest_normal, info.smallest_subnormal)]
    values = [
        0.0,
        1.0,
        0.5,
        1.5,
        2.5,
        0.1,
        1 / 3,
        1 + float(info.eps),
        0.5 - float(info.eps) / 4,
        3.0,
        127.9,
        300.0,
    ]
    with np.errstate(all="ignore"):
        return np.array([np.nan, *(sign * x for x in (*values, *limits, np.inf) for sign in (1, -1))]).astype(
            dtype(name)
        )


def integer_cases(t):
    """Each case is an op's text, the types of its results, and the units in the last place that it may be off."""
    for name in [
        "addi",
        "subi",
        "muli",
        "andi",
        "ori",
        "xori",
        "shli",
        "shrsi",
        "shrui",
        "maxsi",
        "minsi",
        "maxui",
        "minui",
    ]:
        yield f"arith.{name} %a, %b : {t}", [t], 0
    for name in ["divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui"]:
        if t != "i1":
            yield f"arith.{name} %a, %divisor : {t}", [t], 0
    for predicate in INTEGER_PREDICATES:
        yield f"arith.cmpi {predicate}, %a, %b : {t}", ["i1"], 0
    for name in ("absi", "ctlz", "cttz", "ctpop"):
        yield f"math.{name} %a : {t}", [t], 0
    if t == "index":
        yield from index_cases()
        return
    for name in ("mulsi_extended", "mului_extended"):
        yield f"arith.{name} %a, %b : {t}", [t, t], 0
    for name in ("addui_extended", "subui_extended"):
        yield f"arith.{name} %a, %b : {t}, i1", [t, "i1"], 0
    if t in ("i32", "i64"):
        yield f"math.ipowi %divisor, %b : {t}", [t], 0
    for name in ("index_cast", "index_castui"):
        yield f"arith.{name} %a : {t} to index", ["index"], 0
    for other in list(WIDTHS)[:-1]:
        for name in ("extsi", "extui") if WIDTHS[other] > WIDTHS[t] else ("trunci",) if other != t else ():
            yield f"arith.{name} %a : {t} to {other}", [other], 0
    for name, other in itertools.product(("sitofp", "uitofp"), FLOATS):
        yield f"arith.{name} %a : {t} to {other}", [other], 0
    for other in (name for name, width in FLOATS.items() if width == WIDTHS[t]):
        yield f"arith.bitcast %a : {t} to {other}", [other], 0


def index_cases():
    for name in [
        "add",
        "sub",
        "mul",
        "and",
        "or",
        "xor",
        "shl",
        "shrs",
        "shru",
        "maxs",
        "mins",
        "maxu",
        "minu",
    ]:
        yield f"index.{name} %a, %b", ["index"], 0
    for name in ["divs", "divu", "ceildivu", "rems", "remu"]:
        yield f"index.{name} %a, %divisor", ["index"], 0
    # MLIR's lowering of these two traps on the highest integer over -1, so they get another divisor.
    for name in ["floordivs", "ceildivs"]:
        yield f"index.{name} %a, %even", ["index"], 0
    for predicate in INTEGER_PREDICATES:
        yield f"index.cmp {predicate}(%a, %b)", ["i1"], 0
    for name in ("index.casts", "index.castu", "arith.index_cast"):
        yield f"{name} %a : index to i16", ["i16"], 0
    yield "index.sizeof", ["index"], 0
    yield "index.constant -5", ["index"], 0
    yield "index.bool.constant true", ["i1"], 0


def float_cases(t):
    for name in ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"]:
        yield f"arith.{name} %a, %b : {t}", [t], 0
    for name in [
        "arith.negf",
        "arith.flush_denormals",
        "math.absf",
        "math.ceil",
        "math.floor",
        "math.round",
        "math.roundeven",
        "math.trunc",
        "math.sqrt",
    ]:
        yield f"{name} %a : {t}", [t], 0
    for predicate in [
        "false",
        "oeq",
        "ogt",
        "oge",
        "olt",
        "ole",
        "one",
        "ord",
        "ueq",
        "ugt",
        "uge",
        "ult",
        "ule",
        "une",
        "uno",
        "true",
    ]:
        yield f"arith.cmpf {predicate}, %a, %b : {t}", ["i1"], 0
    for name in ("isnan", "isinf", "isfinite", "isnormal"):
        yield f"math.{name} %a : {t}", ["i1"], 0
    for name in [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atanh",
        "cbrt",
        "cos",
        "cosh",
        "erf",
        "erfc",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log10",
        "log1p",
        "log2",
        "rsqrt",
        "sin",
        "sinh",
        "tan",
        "tanh",
    ]:
        yield f"math.{name} %a : {t}", [t], 3 if t in ("f32", "f64") else 1
    for name in ("atan2", "powf"):
        yield f"math.{name} %a, %b : {t}", [t], 1
    yield f"math.sincos %a : {t}", [t, t], 1
    yield f"math.copysign %a, %b : {t}", [t], 0
    yield f"math.fma %a, %b, %a : {t}", [t], 0 if t in ("f32", "f64") else 1
    yield f"math.fpowi %a, %three : {t}, i32", [t], 2
    yield f"math.clampf %a to [%half, %b] : {t}", [t], 0
    yield f"arith.select %less, %a, %b : {t}", [t], 0
    yield f"arith.bitcast %a : {t} to i{FLOATS[t]}", [f"i{FLOATS[t]}"], 0
    for other, width in FLOATS.items():
        if other != t:
            name = "extf" if width > FLOATS[t] else "truncf" if width < FLOATS[t] else "convertf"
            yield f"arith.{name} %a : {t} to {other}", [other], 0
    for name, other in itertools.product(("fptosi", "fptoui"), ("i1", "i8", "i32", "i64")):
        yield f"arith.{name} %a : {t} to {other}", [other], 0


def eight_bit_cases(t):
    for name in ["addf", "subf", "mulf", "divf", "maximumf", "minimumf"]:
        yield f"arith.{name} %a, %b : {t}", [t], 0
    yield f"arith.negf %a : {t}", [t], 0
    yield f"arith.cmpf olt, %a, %b : {t}", ["i1"], 0
    for other in ("f32", "bf16", "f16"):
        yield f"arith.extf %a : {t} to {other}", [other], 0


def complex_cases(t):
    part = t[8:-1]
    for name in ("add", "sub", "mul"):
        yield f"complex.{name} %a, %b : {t}", [t], 0
    for name in ("div", "pow", "atan2"):
        yield f"complex.{name} %a, %b : {t}", [t], 200
    for name in ("eq", "neq"):
        yield f"complex.{name} %a, %b : {t}", ["i1"], 0
    for name in [
        "neg",
        "conj",
        "cos",
        "sin",
        "exp",
        "expm1",
        "log",
        "log1p",
        "rsqrt",
        "sqrt",
        "sign",
        "tan",
        "tanh",
    ]:
        yield f"complex.{name} %a : {t}", [t], 20
    for name in ("re", "im", "abs", "angle"):
        yield f"complex.{name} %a : {t}", [part], 2
    yield f"complex.powi %a, %three : {t}, i32", [t], 40
    yield f"complex.create %half, %half : {t}", [t], 0
    yield f"complex.constant [1.5 : {part}, -2.0 : {part}] : {t}", [t], 0
    if part == "f32":
        yield f"complex.bitcast %a : {t} to i64", ["i64"], 0


def prelude(t):
    if t in WIDTHS:
        # A divisor that is neither 0, nor -1 under the lowest integer.
        return f"""
          %zero = arith.constant 0 : {t}
          %one = arith.constant 1 : {t}
          %minus = arith.constant -1 : {t}
          %lowest = arith.constant {-(1 << (WIDTHS[t] - 1))} : {t}
          %p = arith.cmpi eq, %b, %zero : {t}
          %q = arith.cmpi eq, %b, %minus : {t}
          %r = arith.cmpi eq, %a, %lowest : {t}
          %overflows = arith.andi %q, %r : i1
          %bad = arith.ori %p, %overflows : i1
          %divisor = arith.select %bad, %one, %b : {t}
          %odd = arith.ori %b, %one : {t}
          %even = arith.addi %odd, %odd : {t}"""
    if t in EIGHT_BITS:
        return ""
    part = t[8:-1] if t.startswith("complex") else t
    less = f"%less = arith.cmpf olt, %a, %b : {t}" if part == t else ""
    return f"%three = arith.constant 3 : i32\n%half = arith.constant 0.5 : {part}\n{less}"


def check(t, cases, edges):
    a, b = (x.ravel() for x in np.meshgrid(edges, edges))
    cases, count = list(cases), a.size
    columns = [
        (f"%r{i}#{k}", u, text, ulps)
        for i, (text, types, ulps) in enumerate(cases)
        for k, u in enumerate(types)
    ]
    body = prelude(t) + "".join(f"\n%r{i}:{len(types)} = {text}" for i, (text, types, _) in enumerate(cases))
    memrefs = [f"memref<{count}x{u}>" for _, u, _, _ in columns]
    outs = ", ".join(f"%o{i}: {memref}" for i, memref in enumerate(memrefs))
    head = f"func.func @f(%x: memref<{count}x{t}>, %y: memref<{count}x{t}>, {outs}) {{"
    stores = "\n".join(
        f"memref.store {column[0]}, %o{i}[%i] : {memrefs[i]}" for i, column in enumerate(columns)
    )
    loop = f"""{head}
      affine.for %i = 0 to {count} {{
        %a = memref.load %x[%i] : memref<{count}x{t}>
        %b = memref.load %y[%i] : memref<{count}x{t}>
        {body}
        {stores}
        vector.print punctuation <no_punctuation>
      }}
      return }}"""
    lanes = f"""#m = affine_map<(i) -> (i)>
      {head}
      linalg.generic {{indexing_maps = [{", ".join(["#m"] * (len(columns) + 2))}], iterator_types = ["parallel"]}}
          ins(%x, %y : memref<{count}x{t}>, memref<{count}x{t}>)
          outs({", ".join(f"%o{i}" for i in range(len(columns)))} : {", ".join(memrefs)}) {{
        ^bb0(%a: {t}, %b: {t}, {", ".join(f"%u{i}: {column[1]}" for i, column in enumerate(columns))}):
        {body}
        linalg.yield {", ".join(column[0] for column in columns)} : {", ".join(column[1] for column in columns)}
      }}
      return }}"""
    arguments = [a, b, *[np.zeros(count)] * len(columns)]
    runs = (
        evaluate(lanes, *arguments).outputs,
        evaluate(loop, *arguments).outputs,
        compiled_outputs(loop, *arguments),
    )
    wrong = []
    for (_, _, text, ulps), in_lanes, scalar, compiled in zip(
        columns, *(run[2:] for run in runs), strict=True
    ):
        assert in_lanes.undefined is None or not in_lanes.undefined.all(), text
        assert np.array_equal(in_lanes.undefined, scalar.undefined), text
        for engine, other in (("scalars", scalar), ("jit", compiled)):
            if len(where := np.flatnonzero(differing(in_lanes, other.array, ulps))):
                i = where[0]
                wrong.append(
                    f"{text} on {a[i]}, {b[i]}: {in_lanes.array[i]}, {engine} {other.array[i]} ({len(where)})"
                )
    assert not wrong, "\n".join(wrong)
    # The other kinds of arithmetic take the same ops, and give floats the promised types.
    wide = evaluate(lanes, *arguments, wide=True, jitter=1).outputs
    moved = evaluate(lanes, *arguments, jitter=1).outputs
    assert {output.array.dtype.itemsize for output in wide if output.array.dtype.kind not in "biu"} <= {8, 16}
    assert [output.array.dtype for output in moved] == [output.array.dtype for output in runs[0]]


@pytest.mark.parametrize("t", WIDTHS)
def test_integer_ops(t):
    check(t, integer_cases(t), integer_edges(t))


@pytest.mark.parametrize("t", FLOATS)
def test_float_ops(t):
    check(t, float_cases(t), float_edges(t))


@pytest.mark.parametrize("t", EIGHT_BITS)
def test_eight_bit_float_ops(t):
    check(t, eight_bit_cases(t), float_edges(t))


@pytest.mark.parametrize("t", ["complex<f32>", "complex<f64>"])
def test_complex_ops(t):
    parts = [0.0, 0.25, -1.5, 3.0]
    check(
        t,
        complex_cases(t),
        np.array([complex(x, y) for x in parts for y in parts] + [np.inf, np.nan], dtype(t)),
    )


def test_every_scalar_op_has_a_case():
    cases = [
        *integer_cases("i32"),
        *integer_cases("index"),
        *float_cases("f32"),
        *float_cases("f16"),
        *complex_cases("complex<f32>"),
    ]
    scalar = {name for name in covered_ops() if name.startswith(("arith.", "math.", "index.", "complex."))}
    tested_below = {"arith.constant", "arith.scaling_extf", "arith.scaling_truncf"}
    assert scalar - {text.split()[0] for text, _, _ in cases} == tested_below


def unary(text, source, target):
    return f"func.func @f(%a: {source}) -> {target} {{ %r = {text} : {source} to {target}\n return %r : {target} }}"


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        ("to_nearest_even", [1.0, -1.0, np.inf]),
        ("downward", [1.0, -1 - 2**-10, 65504]),
        ("upward", [1 + 2**-10, -1.0, np.inf]),
        ("toward_zero", [1.0, -1.0, 65504]),
        ("to_nearest_away", [1 + 2**-10, -1 - 2**-10, np.inf]),
    ],
)
def test_rounding_modes(mode, wanted):
    text = unary(f"arith.truncf %a {mode}", "vector<3xf32>", "vector<3xf16>")
    assert result(text, [1 + 2**-11, -1 - 2**-11, 1e6]).tolist() == wanted


def test_f64_is_rounded_to_bf16_once():
    assert result(unary("arith.truncf %a", "f64", "bf16"), 1 + 2**-8 + 2**-40) == 1 + 2**-7
    assert result(unary("arith.truncf %a", "f64", "bf16"), 1 + 2**-8) == 1


@pytest.mark.parametrize("op", ["math.fma", "llvm.intr.fma"])
def test_fma_is_rounded_once(op):
    text = f"""func.func @f(%a: f32, %c: f32) -> f32 {{
      %r = "{op}"(%a, %a, %c) : (f32, f32, f32) -> f32
      return %r : f32
    }}"""
    # The product is a tie between two f32, which only the tiny addend breaks.
    assert result(text, 1 + 2**-12, 2.0**-80) == np.float32(1 + 2**-11 + 2**-23)
    assert result(text, 1 + 2**-12, 0) == np.float32(1 + 2**-11)


def test_fma_is_rounded_once_among_the_subnormals():
    text = """func.func @f(%a: f32, %b: f32, %c: f32) -> f32 {
      %r = math.fma %a, %b, %c : f32
      return %r : f32 }"""
    root, odd = 2.0**-75, 2.0**-127 + 2.0**-149
    assert result(text, root * (1 + 2**-23), root * (1 - 2**-23), odd) == odd
    assert result(text, root, root, odd) == odd + 2.0**-149


def test_scaling_uses_only_the_exponent_of_the_scale():
    text = """func.func @f(%a: f8E5M2, %s: f32) -> (f32, f8E5M2) {
      %r = arith.scaling_extf %a, %s : f8E5M2, f32 to f32
      %t = arith.scaling_truncf %r, %s : f32, f32 to f8E5M2
      return %r, %t : f32, f8E5M2 }"""
    assert [float(output.array) for output in evaluate(text, 1.5, 5.0).outputs] == [6.0, 1.5]
