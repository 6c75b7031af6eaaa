"""Faults that only a rare input shows, each beside a correct rewrite of the same source."""

import numpy as np
import pytest
from helpers.product import check, write

import mlirguard
from mlirguard import inputs
from mlirguard.ir.bindings import context, ir
from mlirguard.reference import Reference


def function(arguments, result, body):
    return f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}".replace("; ", "\n")


def of(type_, body, count=1):
    """`T` in the body stands for the type."""
    return function(", ".join(f"%{name}: T" for name in "xyz"[:count]), "T", body).replace("T", type_)


def judged(tmp_path, source, rewrite, **options):
    paths = write(tmp_path, "source.mlir", source), write(tmp_path, "rewrite.mlir", rewrite)
    (result,) = mlirguard.check(paths[0], against=paths[1], **options).results
    return result


def trials(source, compiled, **options):
    before, after = (ir.Module.parse(text, context()) for text in (source, compiled))
    made = inputs.generate_trials(
        before, "f", Reference(before, "f"), inputs.InputOptions(**options), inputs.Target(after)
    )
    return [trial for trial in made if trial.is_aimed]


def tiled_sum(step, start):
    """Each tile goes on from `start`."""
    return function(
        "%x: memref<?xi32>",
        "i32",
        f"""%c0 = arith.constant 0 : index; %c1 = arith.constant 1 : index; %zero = arith.constant 0 : i32
        %step = arith.constant {step} : index; %n = memref.dim %x, %c0 : memref<?xi32>
        %r = scf.for %t = %c0 to %n step %step iter_args(%sum = %zero) -> i32 {{
          %next = arith.addi %t, %step : index; %end = arith.minsi %next, %n : index
          %s = scf.for %i = %t to %end step %c1 iter_args(%a = {start}) -> i32 {{
            %e = memref.load %x[%i] : memref<?xi32>; %b = arith.addi %a, %e : i32; scf.yield %b : i32
          }}
          scf.yield %s : i32
        }}""",
    )


def counting(type_, bounds):
    return function(
        "%x: T, %y: T",
        "i64",
        f"""%c0 = arith.constant 0 : T; %c1 = arith.constant 1 : T; %one = arith.constant 1 : i64
        {bounds}
        %r = scf.for %i = %low to %high step %c1 iter_args(%a = %one) -> i64 : T {{
          %b = arith.addi %a, %one : i64; scf.yield %b : i64
        }}""",
    ).replace("T", type_)


def maximum(start, size=1000):
    return function(
        "%x: tensor<4x1000xf32>",
        "tensor<4xf32>",
        f"""%start = arith.constant dense<{start}> : tensor<4xf32>
        %rows = tensor.extract_slice %x[0, 0] [4, {size}] [1, 1] : tensor<4x1000xf32> to tensor<4x{size}xf32>
        %r = linalg.reduce {{arith.maximumf}} ins(%rows : tensor<4x{size}xf32>) outs(%start : tensor<4xf32>)
          dimensions = [1]""",
    )


def product(size):
    return function(
        "%x: tensor<1000xi64>",
        "tensor<i64>",
        f"""%one = arith.constant dense<1> : tensor<i64>
        %row = tensor.extract_slice %x[0] [{size}] [1] : tensor<1000xi64> to tensor<{size}xi64>
        %r = linalg.reduce {{arith.muli}} ins(%row : tensor<{size}xi64>) outs(%one : tensor<i64>)
          dimensions = [0]""",
    )


def length_through(type_):
    return function(
        "%x: tensor<?xi32>",
        "index",
        f"""%zero = arith.constant 0 : index; %size = tensor.dim %x, %zero : tensor<?xi32>
        %n = arith.index_cast %size : index to {type_}; %r = arith.index_cast %n : {type_} to index""",
    )


def capped(predicate):
    return of(
        "vector<2xf32>",
        f"""%k = arith.constant dense<4.0> : T; %cap = arith.constant dense<6000.0> : T
        %p = arith.mulf %x, %k : T; %c = arith.cmpf {predicate} : T
        %r = arith.select %c, %k, %cap : vector<2xi1>, T""",
    )


def but_for_one_pattern(wrong):
    return of(
        "f16",
        f"""%bits = arith.bitcast %x : f16 to i16; %k = arith.constant 77 : i16; %n = arith.constant 12345 : i16
        %p = arith.muli %bits, %k : i16; %c = arith.cmpi eq, %p, %n : i16; %m = arith.negf %x : f16
        %r = arith.select %c, {wrong}, %m : f16""",
    )


def lanes_below(limit):
    """`limit` makes the i64 `%n` of `%w`."""
    return function(
        "%x: index",
        "vector<4xi1>",
        f"""%w = arith.index_cast %x : index to i64; {limit}
        %i = arith.index_cast %n : i64 to index; %r = vector.create_mask %i : vector<4xi1>""",
    )


def window(start):
    return function(
        "%m: memref<9xi32>, %x: index, %pad: i32",
        "vector<4xi32>",
        f"{start}; %r = vector.transfer_read %m[%i], %pad : memref<9xi32>, vector<4xi32>",
    )


def to_bf16(bias="%even", nan="%quiet"):
    """By adding `bias` to the bits."""
    body = f"""%bits = arith.bitcast %x : vector<4xf32> to I; %k = arith.constant dense<16> : I
        %one = arith.constant dense<1> : I; %half = arith.constant dense<32767> : I
        %high = arith.shrui %bits, %k : I; %odd = arith.andi %high, %one : I
        %even = arith.addi %half, %odd : I; %sum = arith.addi %bits, {bias} : I
        %rounded = arith.shrui %sum, %k : I; %quiet = arith.constant dense<32704> : I
        %c = arith.cmpf uno, %x, %x : vector<4xf32>; %s = arith.select %c, {nan}, %rounded : vector<4xi1>, I
        %t = arith.trunci %s : I to vector<4xi16>; %r = arith.bitcast %t : vector<4xi16> to vector<4xbf16>"""
    return function("%x: vector<4xf32>", "vector<4xbf16>", body.replace("I", "vector<4xi32>"))


TRUNCF = function(
    "%x: vector<4xf32>", "vector<4xbf16>", "%r = arith.truncf %x : vector<4xf32> to vector<4xbf16>"
)
CAPPED = "%k = arith.constant 4 : i64; %c = arith.minsi %w, %k : i64; "
IN_32_BITS = "%t = arith.trunci %c : i64 to i32; %n = arith.extsi %t : i32 to i64"
LOWEST = "0xFF800000"
AS_GIVEN = "%low = arith.addi %x, %c0 : T; %high = arith.addi %y, %c0 : T"
FROM_ZERO = "%low = arith.addi %c0, %c0 : T; %high = arith.subi %y, %x : T"
CLAMPED = "%low = arith.addi %x, %c0 : T; %high = arith.maxsi %y, %x : T"
PRODUCT = "%p = arith.muli %x, %y : T; %low = arith.addi %c0, %c0 : T; "
BOTH_POSITIVE = PRODUCT + "%m = arith.maxsi %x, %c0 : T; %high = arith.muli %m, %y : T"
ROUND = "%half = arith.constant 0.5 : T; %h = math.copysign %half, %x : T; "
AWAY = """%t = math.trunc %x : T; %d = arith.subf %x, %t : T; %w = arith.addf %d, %d : T
    %u = math.trunc %w : T; %s = arith.addf %t, %u : T; %c = arith.cmpf oeq, %t, %x : T
    %r = arith.select %c, %x, %s : T"""
NARROWED = "%n = arith.index_cast %x : T to {0}; %r = arith.index_cast %n : {0} to T"

# The kind of input, the source, a wrong rewrite and a right one.
CASES = {
    "a second tile": ("sizes", tiled_sum(1, "%sum"), tiled_sum(128, "%zero"), tiled_sum(128, "%sum")),
    "two negative extents": (
        "sizes",
        counting("index", BOTH_POSITIVE),
        counting("index", PRODUCT + "%high = arith.muli %x, %y : T"),
        counting("index", BOTH_POSITIVE.replace("%m, %y", "%y, %m")),
    ),
    "a span that overflows": ("extreme", *(counting("i8", each) for each in (AS_GIVEN, FROM_ZERO, CLAMPED))),
    "a negative row": ("rows", maximum(LOWEST), maximum("0.0"), maximum(LOWEST)),
    "the last of a row": ("rows", maximum(LOWEST), maximum(LOWEST, 999), maximum(LOWEST)),
    "the last of many factors": ("rows", product(1000), product(999), product(1000)),
    "a size in a narrow type": ("sizes", *map(length_through, ("i64", "i8", "i64"))),
    "a bound behind a product": (
        "threshold",
        *map(capped, ("ogt, %p, %cap", "oge, %p, %cap", "olt, %cap, %p")),
    ),
    "just below a tie": (
        "extreme",
        of("f32", "%r = math.round %x : T"),
        of("f32", ROUND + "%s = arith.addf %x, %h : T; %r = math.trunc %s : T"),
        of("f32", AWAY),
    ),
    "a large index": (
        "extreme",
        of("index", "%r = arith.maxsi %x, %x : T"),
        *(of("index", NARROWED.format(type_)) for type_ in ("i32", "i64")),
    ),
    "a negative count whose low half is positive": (
        "extreme",
        lanes_below("%n = arith.maxsi %w, %w : i64"),
        lanes_below(CAPPED + IN_32_BITS),
        lanes_below(CAPPED + "%n = arith.maxsi %c, %c : i64"),
    ),
    "a transfer that starts past the end": (
        "sizes",
        window("%i = arith.maxsi %x, %x : index"),
        window("%k = arith.constant 256 : index; %i = arith.remsi %x, %k : index"),
        window("%k = arith.constant 256 : index; %i = arith.minsi %x, %k : index"),
    ),
    "a tie of a conversion": ("extreme", TRUNCF, to_bf16(bias="%half"), to_bf16()),
    "the payload of a NaN": ("extreme", TRUNCF, to_bf16(nan="%rounded"), to_bf16()),
    "one f16 value": (
        "exhaustive",
        of("f16", "%r = arith.negf %x : T"),
        *map(but_for_one_pattern, ("%x", "%m")),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rare_input_shows_the_fault_and_spares_its_twin(tmp_path, name):
    kind, source, wrong, right = CASES[name]
    (finding,) = judged(tmp_path, source, wrong).findings
    assert (finding.rule, finding.input_kind) == ("mismatch", kind)
    assert judged(tmp_path, source, right).verdict == "pass"


def test_a_skipped_kind_is_not_tried(tmp_path):
    result = judged(tmp_path, maximum(LOWEST), maximum("-3.0e38"), skip_inputs=["special"])
    assert result.verdict == "pass" and "rows" in result.input_kinds
    assert judged(tmp_path, maximum(LOWEST), maximum("-3.0e38")).verdict == "fail"
    assert not any("rows" in t.kinds for t in trials(maximum(LOWEST), maximum("0.0"), skipped=["rows"]))


def test_an_unchanged_program_gets_no_more_runs():
    assert not trials(maximum(LOWEST), maximum(LOWEST))
    assert trials(maximum(LOWEST), maximum("0.0"))


def test_sizes_lie_at_the_edges_of_a_tile():
    sizes = {len(trial.arguments[0]) for trial in trials(tiled_sum(1, "%sum"), tiled_sum(48, "%sum"))}
    assert {0, 47, 48, 49, 97} <= sizes


def test_the_users_range_and_shape_hold():
    made = trials(tiled_sum(1, "%sum"), tiled_sum(48, "%zero"), shapes={0: (9,)}, ranges={0: (-4, 5)})
    values = np.stack([trial.arguments[0] for trial in made])
    assert values.shape[1] == 9 and values.min() >= -4 and values.max() <= 5


def test_a_short_mask_has_every_pattern():
    select = "%r = arith.select %m, %x, %y : vector<4xi1>, vector<4xi32>"
    source = function("%m: vector<4xi1>, %x: vector<4xi32>, %y: vector<4xi32>", "vector<4xi32>", select)
    made = trials(source, source.replace("%x, %y :", "%y, %x :"))
    assert len({trial.arguments[0].tobytes() for trial in made}) == 16


# The flag, a source in which `F` stands for it, and a rewrite that only the flag allows.
ALLOWED = [
    ("nsz", "%k = arith.constant 0.0 : T; %r = arith.addf %x, %k F : T", "%r = math.copysign %x, %x : T"),
    (
        "reassoc,nsz",
        "%s = arith.addf %x, %y F : T; %r = arith.subf %s, %y F : T",
        "%r = math.copysign %x, %x : T",
    ),
    ("fast", "%r = arith.subf %x, %x F : T", "%r = arith.constant 0.0 : T"),
    (
        "afn",
        "%r = math.log1p %x F : T",
        "%k = arith.constant 1.0 : T; %s = arith.addf %x, %k : T; %r = math.log %s : T",
    ),
]


@pytest.mark.parametrize(("flag", "source", "rewrite"), ALLOWED)
def test_a_flag_allows_what_fails_without_it(tmp_path, flag, source, rewrite):
    for flags, verdict in ((f"fastmath<{flag}>", "pass"), ("", "fail")):
        assert (
            judged(tmp_path, of("f32", source.replace("F", flags), 2), of("f32", rewrite, 2)).verdict
            == verdict
        )


def test_a_flushed_result_differs_only_under_exact(tmp_path):
    source = of("f32", "%r = arith.negf %x : T")
    flushed = of(
        "f32",
        """%least = arith.constant 0x00800000 : T; %zero = arith.constant 0.0 : T; %size = math.absf %x : T
        %c = arith.cmpf olt, %size, %least : T; %n = arith.negf %x : T; %z = math.copysign %zero, %n : T
        %r = arith.select %c, %z, %n : T""",
    )
    assert judged(tmp_path, source, flushed).verdict == "pass"
    assert judged(tmp_path, source, flushed, exact=True).verdict == "fail"


def test_one_more_rounding_may_overflow_but_a_lost_cap_may_not(tmp_path):
    def narrowed(body):
        return function("%x: f64", "f16", f"{body}; %r = arith.truncf %y : f32 to f16")

    twice = narrowed("%y = arith.truncf %x : f64 to f32")
    assert (
        judged(tmp_path, function("%x: f64", "f16", "%r = arith.truncf %x : f64 to f16"), twice).verdict
        == "pass"
    )
    cap = "%n = arith.truncf %x : f64 to f32; %k = arith.constant {} : f32; %y = arith.minimumf %n, %k : f32"
    assert judged(tmp_path, narrowed(cap.format(65504.0)), narrowed(cap.format(65536.0))).verdict == "fail"


def test_a_fault_of_stock_lowering_counts_only_where_it_is_on_trial():
    source = of("complex<f32>", "%a = complex.neg %x : T; %b = complex.neg %a : T; %r = complex.sin %b : T")
    spared = check(source, pipeline="canonicalize")
    assert spared.verdict == "pass" and any("stock lowering is wrong" in note for note in spared.notes)
    (finding,) = check(source, pipeline="canonicalize,convert-complex-to-standard").findings
    assert finding.pass_name == "convert-complex-to-standard"


def test_a_narrow_sum_of_squares_gets_inputs_on_which_it_is_exact():
    source = function(
        "%x: tensor<4096xbf16>, %start: tensor<bf16>",
        "tensor<bf16>",
        """%r = linalg.reduce ins(%x : tensor<4096xbf16>) outs(%start : tensor<bf16>) dimensions = [0]
        (%e: bf16, %sum: bf16) {
          %p = arith.mulf %e, %e : bf16; %s = arith.addf %sum, %p : bf16; linalg.yield %s : bf16
        }""",
    )
    module = ir.Module.parse(source, context())
    exact = next(
        t for t in inputs.generate_trials(module, "f", Reference(module, "f")) if t.kinds == ("exact",)
    )
    terms, start = (argument.astype(float) for argument in exact.arguments)
    assert float(exact.expected.outputs[0].array) == (terms**2).sum() + start


def test_nnan_leaves_infinity_in():
    source = of("f32", "%r = arith.negf %x fastmath<nnan> : T")
    values = np.array([t.arguments[0] for t in trials(source, of("f32", "%r = math.absf %x : T"))])
    assert np.isinf(values).any() and not np.isnan(values).any()
