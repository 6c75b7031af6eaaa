"""The first wrong op is named, and a fault that depth hides is found, beside legal rewrites that pass."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

import mlirguard
from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.report import error_chart

WIDE, COLUMN, NARROW = "tensor<8x16xf32>", "tensor<8x1xf32>", "tensor<8x16xbf16>"
WEIGHT = "tensor<16x16xf32>"
MAPS = {COLUMN: "affine_map<(i, j) -> (i, 0)>"}
LAYERS = 3


class Model:
    """Layers of RMSNorm, a product and a softmax, on a residual stream in bf16.

    Each op is on a line of its own. `changes` give other bodies, by the ops' names, and `rewrite`
    a legal form of all layers.
    """

    def __init__(self, rewrite="", **changes):
        self.lines, self.types, self.changes = [], {"x": NARROW}, changes
        stream = "x"
        for layer in range(LAYERS):
            stream = self.layer(stream, layer, rewrite)
        self.text = "\n".join(
            [
                f"func.func @model(%x: {NARROW}, %w: {WEIGHT}) -> {NARROW} {{",
                *self.lines,
                f"return %{stream} : {NARROW} }}",
            ]
        )

    def layer(self, x, n, rewrite):
        op, reduce = self.op, self.reduce
        # The unrounded sum, where a pair of truncf and extf is folded.
        unrounded = f"sum{n - 1}" if rewrite == "unrounded" and n else None
        wide = unrounded or op(f"wide{n}", WIDE, "arith.extf %a : bf16 to f32", x)
        squares = reduce(f"squares{n}", 0, "arith.addf", op(f"square{n}", WIDE, "arith.mulf %a, %a", wide))
        padded = op(f"padded{n}", COLUMN, "arith.addf %a, #1.0e-5", squares)
        scale = op(f"scale{n}", COLUMN, "math.rsqrt %a", padded)
        if rewrite == "late scale":
            scores = op(f"scores{n}", WIDE, "arith.mulf %a, %b", self.product(f"raw{n}", wide), scale)
        else:
            scores = self.product(f"scores{n}", op(f"normed{n}", WIDE, "arith.mulf %a, %b", wide, scale))
        top = reduce(f"top{n}", 3 if rewrite == "other shift" else -100, "arith.maximumf", scores)
        power = op(
            f"power{n}", WIDE, "math.exp %a", op(f"shifted{n}", WIDE, "arith.subf %a, %b", scores, top)
        )
        total = reduce(f"total{n}", 0, "arith.addf", power)
        share = op(f"share{n}", WIDE, "arith.divf %a, %b", power, total)
        if rewrite == "unrounded":
            kept = op(f"kept{n}", WIDE, "arith.extf %a : bf16 to f32", x)
            return op(f"out{n}", NARROW, "arith.truncf %a : f32 to bf16", self.sum(n, kept, share))
        return op(f"out{n}", NARROW, "arith.truncf %a : f32 to bf16", self.sum(n, wide, share))

    def sum(self, n, stream, share):
        return self.op(f"sum{n}", WIDE, "arith.addf %a, %b", stream, share)

    def op(self, name, type_, body, *inputs, start=None):
        body = self.changes.get(name, body)
        constant = re.search(r"#([\d.e-]+)", body)
        before = f"%k = arith.constant {constant[1]} : f32" if constant else ""
        body = body.replace(constant[0], "%k") if constant else body
        types = [self.types[each] for each in inputs]
        is_whole = WIDE in (*types, type_)
        maps = [(is_whole and MAPS.get(t)) or "affine_map<(i, j) -> (i, j)>" for t in (*types, type_)]
        scalars = [t.split("x")[-1][:-1] for t in (*types, type_)]
        arguments = ", ".join(f"%{a}: {t}" for a, t in zip("ab"[: len(inputs)] + "o", scalars, strict=True))
        if start is None:
            start = f"empty_{name}"
            self.lines.append(f"%{start} = tensor.empty() : {type_}")
        inner = "reduction" if type_ == COLUMN and is_whole else "parallel"
        self.lines.append(
            f"%{name} = linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f'iterator_types = ["parallel", "{inner}"]}} '
            f"ins({', '.join('%' + each for each in inputs)} : {', '.join(types)}) outs(%{start} : {type_}) "
            f"{{ ^bb0({arguments}): {before} %r = {body}{'' if ':' in body else ' : f32'} "
            f"linalg.yield %r : {scalars[-1]} }} -> {type_}"
        )
        self.types[name] = type_
        return name

    def filled(self, name, type_, value):
        self.lines += [
            f"%value_{name} = arith.constant {value:.1f} : f32 %empty_{name} = tensor.empty() : {type_}",
            f"%start_{name} = linalg.fill ins(%value_{name} : f32) outs(%empty_{name} : {type_}) -> {type_}",
        ]
        return f"start_{name}"

    def reduce(self, name, value, combine, x):
        return self.op(name, COLUMN, f"{combine} %a, %o", x, start=self.filled(name, COLUMN, value))

    def product(self, name, x):
        start = self.filled(name, WIDE, 0)
        self.lines.append(
            f"%{name} = linalg.matmul ins(%{x}, %w : {WIDE}, {WEIGHT}) outs(%{start} : {WIDE}) -> {WIDE}"
        )
        self.types[name] = WIDE
        return name


SOURCE = Model().text
RANDOM = np.random.default_rng(0)
INPUTS = [RANDOM.normal(size=(8, 16)).astype(bfloat16), RANDOM.normal(size=(16, 16)).astype(np.float32)]
EPSILON = "arith.addf %a, #5.0e-2"
# For faults that the result shows. It spares measuring the noise.
GROSS = {"rtol": 0.02, "atol": 0.02}
TO_LLVM = (
    "default,convert-linalg-to-loops,convert-scf-to-cf,expand-strided-metadata,lower-affine,"
    "convert-math-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
)


@pytest.fixture
def check(tmp_path):
    def against(model, pipeline="default", **options):
        other = tmp_path / "other.mlir"
        other.write_text(compiled(model.text, pipeline))
        return mlirguard.check_text(SOURCE, against=other, inputs=INPUTS, **options).results[0]

    return against


def compiled(text, pipeline):
    steps = runner.steps_of(loading.load(pipeline).elements, None)
    return str(runner.run(Snapshot.of(parse(text)), steps, 60).module)


def name_at(location):
    return location.text.split()[0]


def notes_of(finding):
    return {note.message.split(":")[0]: note.location for note in finding.notes}


def test_a_wrong_result_points_at_the_first_wrong_op(check):
    (finding,) = check(Model(power1="math.cos %a"), "tiled", **GROSS).findings
    assert finding.message.startswith("result 0 differs")
    assert name_at(finding.location) == "%power1"
    assert name_at(notes_of(finding)["the result is made here"]) == "%out2"


def test_it_gives_the_python_line_and_the_module(tmp_path):
    other = tmp_path / "other.mlir"
    other.write_text(Model(power1="math.cos %a").text)
    source = re.sub(r"%power1 = .*", r'\g<0> loc("layers.1 (Attention)"("model.py":7:9))', SOURCE)
    (finding,) = mlirguard.check_text(source, against=other, inputs=INPUTS, **GROSS).findings
    assert str(finding.location) == "model.py:7:9"
    assert "in layers.1 (Attention)" in notes_of(finding)


def test_in_fused_ops_it_gives_the_first_and_the_last(check):
    (finding,) = check(Model(padded1="arith.addf %a, #90.0"), "fused", **GROSS).findings
    (first,) = [place for message, place in notes_of(finding).items() if message.startswith("no buffer")]
    assert (name_at(first), name_at(finding.location)) == ("%padded1", "%scores1")


def test_of_a_fault_in_every_layer_it_names_the_first(check):
    (finding,) = check(
        Model(**{f"padded{n}": "arith.addf %a, #90.0" for n in range(LAYERS)}), **GROSS
    ).findings
    assert name_at(finding.location) == "%padded0"


def test_a_legal_rewrite_before_the_fault_is_not_named(check):
    (finding,) = check(Model("other shift", sum2="arith.subf %a, %b")).findings
    assert finding.message.startswith("result 0 differs")
    assert name_at(finding.location) == "%sum2"


def test_a_wrong_epsilon_in_every_layer_fails_though_the_result_hides_it(check):
    (finding,) = check(Model(**{f"padded{n}": EPSILON for n in range(LAYERS)})).findings
    assert finding.message.startswith("%padded0 differs in 8 of 8 elements")
    assert name_at(finding.location) == "%padded0"


def test_results_that_drift_need_no_noise_if_each_op_is_right():
    wide, narrow = "tensor<64x64xf32>", "tensor<64x64xbf16>"
    layers = (
        f"%w{n} = arith.extf %x{n} : {narrow} to {wide}\n"
        f"%p{n} = linalg.matmul ins(%w{n}, %w : {wide}, {wide}) outs(%zero : {wide}) -> {wide}\n"
        f"%x{n + 1} = arith.truncf %p{n} : {wide} to {narrow}\n"
        for n in range(16)
    )
    text = (
        f"func.func @f(%x0: {narrow}, %w: {wide}) -> {narrow} {{\n"
        f"%zero = arith.constant dense<0.0> : {wide}\n{''.join(layers)} return %x16 : {narrow} }}"
    )
    x, w = np.random.default_rng(1).normal(size=(2, 64, 64))
    (result,) = mlirguard.check_text(text, inputs=[x.astype(bfloat16), (w / 8).astype(np.float32)]).results
    assert (result.verdict, result.metrics["rung"], result.metrics["steps_compared"]) == ("pass", 1, 48)


def test_a_given_tolerance_is_for_the_results_alone(check):
    assert check(Model(padded1=EPSILON), **GROSS).verdict == "pass"


@pytest.mark.parametrize("rewrite", ["other shift", "late scale", "unrounded"])
def test_legal_rewrites_pass_op_by_op(check, rewrite):
    result = check(Model(rewrite))
    assert result.verdict == "pass", result.findings
    assert result.metrics["steps_compared"] >= 7 * LAYERS


@pytest.fixture
def with_epsilon(tmp_path):
    """Check the source under a pipeline with a pass that changes the second layer's epsilon."""

    def check(epsilon, pipeline, **options):
        plugin = tmp_path / "epsilon.py"
        plugin.write_text(
            "import mlirguard\n"
            "from mlirguard.ir.bindings import ir, walk\n"
            "@mlirguard.python_pass('other-epsilon')\n"
            "def other_epsilon(module, run):\n"
            "    op = [op for op in walk(module.operation) if not len(op.regions) and 'E-6' in str(op)][1]\n"
            f"    op.attributes['value'] = ir.FloatAttr.get(op.result.type, {epsilon})\n"
        )
        return mlirguard.check_text(
            SOURCE, pipeline=pipeline, load=[plugin], inputs=INPUTS, **options
        ).findings

    return check


def test_blame_finds_the_pass_behind_a_hidden_fault(with_epsilon):
    (finding,) = with_epsilon(0.05, "symbol-dce,other-epsilon,default")
    assert (finding.pass_name, finding.message.split()[0]) == ("other-epsilon", "%padded1")


def test_the_op_is_named_under_a_pipeline_that_goes_on_to_llvm(with_epsilon):
    (finding,) = with_epsilon(90.0, f"other-epsilon,{TO_LLVM}", **GROSS)
    assert name_at(finding.location) == "%padded1"


def test_the_errors_along_the_model_single_out_that_op(check):
    (finding,) = check(Model(power1="math.cos %a"), **GROSS).findings
    steps = finding.details["steps"]
    errors, marked = steps["errors"], steps["first_wrong"]
    assert errors[marked]["line"] == finding.location.line
    assert [n for n, error in enumerate(errors) if error["own"] > 1e-2] == [marked]
    assert max(error["total"] for error in errors[:marked]) < 1e-2 < errors[-1]["total"]
    errors[marked]["scope"] = "<b>"
    chart = error_chart.render(steps)
    assert chart.count("<rect") == len(errors) and chart.count('<rect class="wrong"') == 1
    assert f"first wrong: linalg.generic, line {finding.location.line}, in &lt;b&gt;" in chart
