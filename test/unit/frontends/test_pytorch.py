import runpy

import pytest
from helpers.product import EXAMPLES, cli_json, rules

import mlirguard

FOLDER = EXAMPLES / "torch"


@pytest.fixture(scope="module")
def torch():
    module = pytest.importorskip("torch")
    # Once here, and not in every worker.
    pytest.importorskip("torch._dynamo")
    pytest.importorskip("torch_mlir.fx")
    return module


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
