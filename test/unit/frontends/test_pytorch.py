import runpy

import pytest
from helpers.product import EXAMPLES, cli, cli_json, rules

import mlirguard

FOLDER = EXAMPLES / "torch"


def made(file, factory):
    return runpy.run_path(str(FOLDER / file))[factory]()


@pytest.mark.parametrize(
    ("factory", "pipeline", "rule", "line"),
    [
        ("norm_sum_conv", "default, clear-whole-vectors", "out-of-bounds", "self.norm(x).sum"),
        ("finite_columns", "default, reuse-input-strides", "out-of-bounds", "torch.isfinite"),
        ("multiply_and_sum", "strided, assume-contiguous", "layout", "matrices * vectors"),
    ],
)
def test_each_report_passes_and_its_faulty_lowering_is_caught(torch, factory, pipeline, rule, line):
    model, args = made("reports.py", factory)
    mlirguard.assert_passes(mlirguard.check_torch(model, args))
    (finding,) = mlirguard.check_torch(
        model, args, pipeline=pipeline, load=[FOLDER / "faulty_passes.py"]
    ).findings
    assert (finding.rule, finding.pass_name) == (rule, pipeline.split()[-1])
    assert line in finding.location.text


def test_the_examples_strides_are_held_against_a_contiguous_signature(torch):
    (finding,) = mlirguard.check_torch(*made("reports.py", "multiply_and_sum"), pipeline="default").findings
    assert finding.rule == "layout"
    assert "[12, 1, 3]" in finding.message and "[12, 4, 1]" in finding.message


def test_a_fault_of_the_front_end_is_told_apart(torch):
    mlirguard.assert_passes(mlirguard.check_torch(*made("dynamic_linear.py", "static_sizes")))
    (result,) = cli_json("check", "dynamic_linear.py:two_dynamic_sizes", cwd=FOLDER)["results"]
    (finding,) = result["findings"]
    assert finding["pass"] is None
    assert "front end's" in finding["notes"][-1]["message"]
    assert (finding["location"]["file"], finding["location"]["text"].strip()) == (
        "dynamic_linear.py",
        "return self.linear(tokens)",
    )


def test_a_buffer_outside_the_state_dict_in_bf16(torch):
    class Shift(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("by", torch.arange(4).bfloat16(), persistent=False)

        def forward(self, x):
            return {"shifted": x + self.by, "positive": x > 0}

    (result,) = mlirguard.check_torch(Shift(), [torch.linspace(-1, 1, 4).bfloat16()]).results
    assert (result.verdict, rules(result), result.reasons) == ("pass", [], [])


def test_what_is_no_model_is_an_error(torch):
    assert mlirguard.check_torch(len, []).verdict == "error"


def applying(torch, body):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.arange(4.0))

        def forward(self, *args, **kwargs):
            return body(self, *args, **kwargs)

    return Model()


class Cache:
    def __init__(self, keys):
        self.layers, self.length = [{"keys": keys}], 3


def test_plain_and_keyword_arguments_and_every_kind_of_output(torch):
    def body(_, x, axis, mask, *, scale, bias):
        return x, 7, None, Cache(x * scale), x.sum(axis) + bias

    x = torch.arange(12.0).reshape(3, 4)
    report = mlirguard.check_torch(applying(torch, body), (x, 0, None), kwargs={"scale": 0.5, "bias": x[0]})
    mlirguard.assert_passes(report)
    assert report.results[0].metrics["values_compared"] >= 12 + 1 + 12 + 4


def test_updates_in_place_are_checked_and_leave_the_model_alone(torch):
    def body(model, cache, row):
        cache[1] = row
        return cache @ model.total.add_(row)

    model, cache = applying(torch, body), torch.zeros(2, 4)
    mlirguard.assert_passes(mlirguard.check_torch(model, (cache, torch.ones(4))))
    assert model.total.tolist() == [0, 1, 2, 3] and not cache.any()


def test_a_layer_with_buffers_that_is_used_twice(torch):
    norm = torch.nn.BatchNorm1d(4)
    x = torch.arange(12.0).reshape(3, 4)
    mlirguard.assert_passes(mlirguard.check_torch(torch.nn.Sequential(norm, norm), [x]))


def test_a_type_as_an_argument(torch):
    model = applying(torch, lambda _, type_, x: x.to(type_))
    mlirguard.assert_passes(mlirguard.check_torch(model, (torch.int8, torch.arange(4.0))))


def test_random_numbers_are_not_held_against_eager(torch):
    report = mlirguard.check_torch(applying(torch, lambda _, x: x + torch.rand_like(x)), [torch.ones(4, 4)])
    mlirguard.assert_passes(report)
    assert any("random" in assumption for assumption in report.results[0].assumptions)


@pytest.mark.parametrize("training", [False, True])
def test_a_model_may_seed_the_generator_and_restore_it(torch, training):
    def body(_, x):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return torch.nn.functional.rrelu(x, training=training)

    report = mlirguard.check_torch(applying(torch, body), [-torch.ones(4, 4)])
    mlirguard.assert_passes(report)
    assert any("random" in assumption for assumption in report.results[0].assumptions) == training


@pytest.mark.parametrize(("in_eager", "found"), [(1, []), (2, ["mismatch"])])
def test_a_model_may_only_return_its_input(torch, in_eager, found):
    model = applying(torch, lambda _, x: x if torch.compiler.is_exporting() else x * in_eager)
    (result,) = mlirguard.check_torch(model, [torch.ones(3)]).results
    assert (rules(result), result.reasons) == (found, [])


def test_an_op_with_an_effect_is_no_fault_of_the_model(torch):
    (result,) = mlirguard.check_torch(applying(torch, lambda _, x: x.inverse()), [torch.eye(2)]).results
    assert result.verdict == "unknown" and "torch-mlir cannot export" in result.reasons[0]


def test_a_model_of_stock_layers_has_places_too(torch):
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool3d(2))
    report = mlirguard.check_torch(model, [torch.arange(54.0).reshape(2, 3, 3, 3)])
    mlirguard.assert_passes(report)
    assert any("pooling.py" in assumption for assumption in report.results[0].assumptions)


def test_a_scatter_into_rank_0(torch):
    model = applying(torch, lambda _, x, index, update: x.scatter_reduce(0, index, update, "amax"))
    mlirguard.assert_passes(mlirguard.check_torch(model, [*map(torch.tensor, (1.0, 0, 3.0))]))


def test_what_only_strict_tracing_takes(torch):
    model = applying(torch, lambda _, x, index, value: x.scatter(1, index, float(value)))
    args = (torch.zeros(2, 3), torch.tensor([[0], [2]]), torch.tensor(2.5, dtype=torch.float64))
    mlirguard.assert_passes(mlirguard.check_torch(model, args))


@pytest.mark.parametrize(("eager_only", "found"), [(0.0, []), (0.05, ["mismatch"])])
def test_eager_is_judged_by_its_own_rounding(torch, eager_only, found):
    def body(_, x):
        normed = torch.nn.functional.layer_norm(x, (384,))
        return normed if torch.compiler.is_exporting() else normed + eager_only

    x = torch.randn(4, 384, generator=torch.Generator().manual_seed(0)) + 300
    assert rules(mlirguard.check_torch(applying(torch, body), [x]).results[0]) == found


@pytest.mark.parametrize(("eager_only", "found"), [(0.0, []), (0.05, ["mismatch"])])
def test_a_comparison_may_hang_on_eagers_rounding(torch, eager_only, found):
    def body(_, x):
        normed = torch.nn.functional.layer_norm(x, (384,))
        return torch.nn.functional.silu(normed) > 0.3 + eager_only * (not torch.compiler.is_exporting())

    x = torch.randn(32, 384, generator=torch.Generator().manual_seed(0)).bfloat16()
    (result,) = mlirguard.check_torch(applying(torch, body), [x]).results
    assert rules(result) == found and (found or "measured rounding" in str(result.assumptions))


@pytest.mark.parametrize(("in_eager", "found"), [(True, []), (False, ["mismatch"])])
def test_equal_elements_may_come_in_any_order(torch, in_eager, found):
    def body(_, x):
        return x.topk(3, largest=torch.compiler.is_exporting() or in_eager).indices, x.argsort()

    x = torch.randint(3, (4, 20), generator=torch.Generator().manual_seed(0))
    assert rules(mlirguard.check_torch(applying(torch, body), [x]).results[0]) == found


@pytest.mark.parametrize(("in_eager", "found"), [(1, []), (1e4, ["mismatch"])])
def test_eager_may_overflow_on_the_way_to_a_result_that_fits(torch, in_eager, found):
    def body(_, x, signs):
        loss = torch.nn.functional.soft_margin_loss(x, signs, reduction="none")
        return loss if torch.compiler.is_exporting() else loss * in_eager

    args = torch.tensor([[20.0, 30.0], [-1.0, -1.0]]).half().unbind()
    (result,) = mlirguard.check_torch(applying(torch, body), [each.clone() for each in args]).results
    assert (rules(result), result.reasons) == (found, [])


def test_a_type_that_numpy_lacks_is_no_fault_of_the_model(torch):
    (result,) = mlirguard.check_torch(applying(torch, lambda _, x: x.chalf()), [torch.ones(2)]).results
    assert result.verdict == "unknown" and "complex32" in result.reasons[0]


def test_a_padded_transformer_is_not_held_against_its_fast_path(torch):
    torch.manual_seed(0)
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 1).eval()
    padding = {"src_key_padding_mask": torch.tensor([[False, False, True]])}
    mlirguard.assert_passes(mlirguard.check_torch(model, [torch.randn(1, 3, 4)], kwargs=padding))


def test_reduce_takes_a_model(torch, tmp_path):
    flags = ["--load", FOLDER / "faulty_passes.py", "--pipeline", "default, clear-whole-vectors"]
    small = tmp_path / "small.mlir"
    done = cli("reduce", f"{FOLDER}/reports.py:norm_sum_conv", *flags, "-o", small, "--budget", 0)
    assert done.returncode == 0 and list(tmp_path.iterdir()) == [small]
    assert cli_json("check", small, *flags)["results"][0]["findings"][0]["rule"] == "out-of-bounds"
